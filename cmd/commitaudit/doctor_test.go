package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/commitaudit/commitaudit/internal/doctor"
	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/loopback"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// emitted is a request with one span. Its attributes are "key=value", after those of a stock attempt; "key=" removes one.
func emitted(service, scope string, changes ...string) string {
	values := map[string]string{
		schema.AttrSystem: "kafka", schema.AttrOperation: "process", schema.AttrGroup: "billing",
		schema.AttrTopic: "orders", schema.AttrPartition: "0", schema.AttrOffset: "0",
	}
	for _, change := range changes {
		key, value, _ := strings.Cut(change, "=")
		values[key] = value
	}
	var attributes []object
	for key, value := range values {
		if value != "" {
			attributes = append(attributes, text(key, value))
		}
	}
	line, _ := json.Marshal(object{"resourceSpans": []object{{
		"resource": object{"attributes": []object{text(schema.AttrService, service)}},
		"scopeSpans": []object{{"scope": object{"name": scope}, "spans": []object{{
			"traceId": traceID(noon), "spanId": "0000000000000001", "attributes": attributes,
			"startTimeUnixNano": fmt.Sprint(noon.UnixNano()), "endTimeUnixNano": fmt.Sprint(noon.UnixNano()),
		}}}},
	}}})
	return string(line) + "\n"
}

func instrumented(service string) string {
	return emitted(service, "app", schema.AttrOperation+"=receive", schema.AttrSeq+"=1") +
		emitted(service, "app", schema.AttrOutcome+"=ok", schema.AttrSeq+"=2") +
		emitted(service, "app", schema.AttrOperation+"=settle", schema.AttrSeq+"=3")
}

const javaAgent, kafkaJS = "io.opentelemetry.kafka-clients-0.11", "@opentelemetry/instrumentation-kafkajs"

// diagnosis gives a line for each check and service, and holds the exit code against them.
func (u user) diagnosis(args ...string) string {
	u.t.Helper()
	var lines strings.Builder
	cmd := u.command(slices.Concat([]string{"doctor", "--format", "json"}, args)...)
	stdout, stderr, _ := rig.Try(cmd)
	var report doctor.Report
	require.NoError(u.t, json.Unmarshal([]byte(stdout), &report), stderr)
	for _, c := range report.Checks {
		fmt.Fprintf(&lines, "\n%s %s: %s %s", c.Status, c.Subject, c.Detail, c.Next)
	}
	for _, s := range report.Services {
		fmt.Fprintf(&lines, "\n%s %s lacks %v gives %v: %s %s", s.Status, s.Name, s.Lacks, s.Verdicts, s.Detail, s.Next)
	}
	healthy := !strings.Contains(lines.String(), "\nfix ")
	assert.Equal(u.t, healthy, report.Healthy, "healthy")
	assert.Equal(u.t, map[bool]int{true: 0, false: exitFindings}[healthy], cmd.ProcessState.ExitCode(), "exit code")
	return lines.String()
}

func (u user) awaitDiagnosis(want string, args ...string) (lines string) {
	u.t.Helper()
	eventually(u.t, want, func() bool { lines = u.diagnosis(args...); return strings.Contains(lines, want) })
	return lines
}

func (s *service) postLines(requests string) {
	s.t.Helper()
	for line := range strings.Lines(requests) {
		must.Succeed(s.t, s.Post(s.t.Context(), []byte(line)))
	}
}

func TestDoctorSaysWhatEachServiceInAFileLacks(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_DATA=data")
	web := emitted("web\x1b[2J", "http", schema.AttrSystem+"=") + emitted("web\x1b[2J", "app", schema.AttrOperation+"=send")
	u.write("all", instrumented("exact")+web+emitted("java", javaAgent)+
		emitted("receiver", "app", schema.AttrOperation+"=receive", schema.AttrGroup+"=")+
		emitted("blind", "app", schema.AttrOffset+"=")+
		emitted("broken", "app", schema.AttrPartition+"="))
	rig.Contains(t, u.diagnosis("all"),
		"\nok exact lacks [] gives [early_commit lost duplicate]",
		"\nfix java lacks [outcome commits seq] gives [duplicate]: No span shows a commit", "Start serve with --brokers.",
		"\nfix receiver lacks [group commits seq] gives []: No span shows a record being processed",
		"\nfix blind lacks [offset commits] gives []",
		"\nfix broken lacks [partition commits] gives []: Spans rejected as malformed: 1. The first: messaging.destination.partition.id is missing",
		"\nnote web")
	table, _ := u.exits(exitFindings, "doctor", "all")
	rig.Contains(t, strings.Join(strings.Fields(table), " "), "Java agent, kafka-clients 0 1 0 0 0 0 0 -", `Service web\x1b[2J`, "app 0 0 0 0 1 0 0 - - 0 0 0 0 0 1 0 -")

	assert.Contains(t, u.ok("doctor", u.write("good", instrumented("exact")+web)), "Nothing to fix.")
	assert.Contains(t, u.diagnosis(u.write("web", web)), "\nfix Spans: There are spans, but none is a Kafka consumer's")
	assert.Contains(t, u.diagnosis(u.write("empty", "")), "\nfix Spans: The files hold no spans")
	u.fails("bad:1: ", "doctor", u.write("bad", "{"))
	u.fails("no CSV", "doctor", "good", "--format", "csv")
	assert.False(t, u.has("data"), "a folder was made")
}

func TestDoctorFollowsANewcomer(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_DATA=data")
	rig.Contains(t, u.diagnosis(), "\nok ClickHouse", "\nfix Analysis: No analysis is running", "\nfix Spans: No span has arrived")
	s := u.serve()
	rig.Contains(t, u.diagnosis(), "\nok Analysis", "\nfix Spans: No span has arrived")

	status, _, err := s.Request(t.Context(), s.Endpoint()+"/v1/traces", "text/plain", nil)
	must.Succeed(t, err)
	assert.Equal(t, http.StatusUnsupportedMediaType, status, "answer")
	s.postLines(emitted("shop", "app", schema.AttrOffset+"=-1"))
	rig.Contains(t, u.awaitDiagnosis("\nfix shop"), `messaging.kafka.offset is "-1"`, "\nnote Requests: Refused as unreadable: 1", `"text/plain"`)

	s.postLines(instrumented("shop"))
	s.Stop()
	// What arrived just before the stop is counted, and the old fault ages out.
	table, _ := u.exits(exitFindings, "doctor")
	rig.Contains(t, strings.Join(strings.Fields(table), " "), "app 1 1 1 0 0 0 1 ", "s ago", "fix Analysis")
	s = u.serve()
	s.postLines(instrumented("shop"))
	assert.NotContains(t, u.awaitDiagnosis("\nok shop lacks []", "--recent", "0s"), "\nfix")

	// Empty polls do not push the last records out of view.
	s.postLines(emitted("shop", "idle", schema.AttrOperation+"=receive", schema.AttrOffset+"="))
	eventually(t, "the empty poll", func() bool { return strings.Contains(u.ok("doctor", "--recent", "0s"), "idle") })
}

func TestDoctorChecksTheUsersClickHouse(t *testing.T) {
	u := newUser(t)
	server, err := engine.Open(t.Context(), engine.Options{Dir: t.TempDir()})
	must.Succeed(t, err)
	defer server.Close()
	changed := func(change func(*url.URL)) string {
		dsn := must.Get(url.Parse(server.DSN()))
		change(dsn)
		return u.diagnosis("--clickhouse", dsn.String())
	}
	assert.Contains(t, changed(func(dsn *url.URL) { dsn.Host = loopback.Reserve() }), "\nfix ClickHouse: Cannot connect")
	assert.Contains(t, changed(func(dsn *url.URL) { dsn.Path = "/absent" }), "\nfix ClickHouse: The database does not exist")
	if lines := changed(func(dsn *url.URL) { dsn.User = url.UserPassword("writer", "hunter2") }); !strings.Contains(lines, "Authentication failed") || strings.Contains(lines, "hunter2") {
		t.Error(lines)
	}
	u.fails("bad ClickHouse DSN", "doctor", "--clickhouse", "clickhouse://a:b c@%")

	// Twice, since the first must not have set the store up.
	assert.Contains(t, u.diagnosis("--clickhouse", server.DSN()), "\nfix ClickHouse: The database holds no commitaudit store")
	rig.Contains(t, u.diagnosis("--clickhouse", server.ReadOnlyDSN()), "holds no commitaudit store",
		"\nfix Account: This account lacks INSERT, ", "CREATE TABLE, DROP TABLE", ", and has the readonly setting")
	u.ok("import", u.write("spans", sound("g")), "--clickhouse", server.DSN())
	// The server takes a moment to notice that the import has let go of its lock.
	u.awaitDiagnosis("\nnote Analysis: No analysis is running, so only imported files", "--clickhouse", server.DSN())
	u.serve("--clickhouse", server.DSN())
	assert.Contains(t, u.awaitDiagnosis("\nok Analysis", "--clickhouse", server.ReadOnlyDSN()), "\nnote Account: This account lacks INSERT,")
}

// kafkaWithGroup has the topic orders, on which the group billing has committed.
func kafkaWithGroup(t *testing.T, options []kfake.Opt, login ...kgo.Opt) (string, *kadm.Client) {
	cluster := kfake.MustCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"), kfake.AllowAutoTopicCreation())...)
	t.Cleanup(cluster.Close)
	admin, offsets := kadm.NewClient(kafkatest.Client(t, cluster.ListenAddrs(), login...)), kadm.Offsets{}
	offsets.AddOffset("orders", 0, 0, -1)
	must.Succeed(t, admin.CommitAllOffsets(t.Context(), "billing", offsets))
	return cluster.ListenAddrs()[0], admin
}

func TestDoctorHoldsGroupsAgainstTheBroker(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_CLICKHOUSE=" + enginetest.DSN(t))
	brokers, admin := kafkaWithGroup(t, nil)
	spans := emitted("java", javaAgent) + emitted("billing", kafkaJS, schema.AttrGroup+"=") +
		emitted("typo", javaAgent, schema.AttrTopic+"=oders") + emitted("node", kafkaJS, schema.AttrGroup+"=")
	mismatches := []string{
		"\nok Cluster default",
		"\nfix node lacks [group outcome commits seq] gives [duplicate]: Its spans name no group, so service.name \"node\" stands in, " +
			`but the groups of cluster default on topic "orders" are: "billing". Name its group under services in the configuration file, set OTEL_SERVICE_NAME`,
		`shows no group on topic "oders"`,
	}
	rig.Contains(t, u.diagnosis(u.write("spans", spans), "--brokers", brokers), append(mismatches, "\nfix java")...)
	topics, err := admin.ListTopics(t.Context())
	must.Succeed(t, err)
	assert.Equal(t, "[orders]", fmt.Sprint(topics.Names()), "topics")
	assert.Contains(t, u.diagnosis("spans", "--brokers", loopback.Reserve()), "\nfix Cluster default: Cannot ")

	// What serve has stored of the broker is enough.
	u.serve("--brokers", brokers, "--sample-interval", "200ms").postLines(spans)
	u.awaitDiagnosis("\nfix node")
	rig.Contains(t, u.awaitDiagnosis("\nok java lacks [outcome commits seq] gives [early_commit duplicate]"),
		append(mismatches, "\nok billing lacks [group outcome commits seq] gives [early_commit lost duplicate]")...)
}

func TestDoctorNamesMissingACLs(t *testing.T) {
	u := newUser(t).with("KAFKA_PASSWORD=secret")
	describe := func(kind kmsg.ACLResourceType, name string) kfake.ACL {
		return kfake.ACL{Resource: kind, Name: name, Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: kmsg.ACLOperationDescribe, Allow: true}
	}
	brokers, _ := kafkaWithGroup(t, []kfake.Opt{
		kfake.EnableSASL(), kfake.EnableACLs(), kfake.Superuser("PLAIN", "admin", "secret"),
		kfake.User("PLAIN", "audit", "secret", describe(kmsg.ACLResourceTypeGroup, "billing"), describe(kmsg.ACLResourceTypeTopic, "orders")),
	}, kgo.SASL(plain.Auth{User: "admin", Pass: "secret"}.AsMechanism()))
	as := func(name string) string {
		return u.write(name+".yaml", fmt.Sprintf("clusters:\n  - brokers: [%q]\n    sasl: {mechanism: plain, username: %s, password-env: KAFKA_PASSWORD}\n", brokers, name))
	}
	u.write("spans", instrumented("shop")+emitted("shop", "app", schema.AttrGroup+"=hidden", schema.AttrTopic+"=private"))
	rig.Contains(t, u.diagnosis("spans", "--config", as("audit")),
		`Allow Read on Topic "orders".`, `Allow DescribeConfigs on Topic "orders".`, `Allow Describe on Group "hidden".`, `Allow Describe on Topic "private".`,
		"\nnote Cluster default: The watcher cannot see every commit")
	assert.Contains(t, u.ok("doctor", "spans", "--config", as("admin")), "refuses none")
	assert.Contains(t, u.diagnosis("spans", "--config", as("nobody")), "\nfix Cluster default: Cannot ")
}

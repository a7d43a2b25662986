package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/internal/kafkaauth"
	"github.com/commitaudit/commitaudit/internal/secrets"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

const day = 24 * time.Hour

func load(t testing.TB, content string) (*File, error) {
	path := filepath.Join(t.TempDir(), "audit.yaml")
	must.Succeed(t, os.WriteFile(path, []byte(content), 0o600))
	return Load(path)
}

func mustLoad(t testing.TB, content string) *File {
	t.Helper()
	f, err := load(t, content)
	must.Succeed(t, err)
	return f
}

const policies = `
grace: 2m
clusters:
  - {name: east, id: MkU3OEVB}
groups:
  - match: "*"
    idempotent_sink: true
    grace: 90s
  - &billing
    match: [billing.*, 007]
    idempotent-sink: false
    at-most-once: yes
    dead-letter-topic: billing.dlt
    isolation: READ-COMMITTED
    reset_policy: none
    sink-memory: 1w2d
  - <<: *billing
    cluster: east
    external-checkpoints: true
    stall-after: 1h
    sink-memory: 1d
  - match: rerun
    replays:
      - {topic: orders, partition: 0, start: 9223372036854775807, end: 9223372036854775808}
  - match: rerun
    replays:
      - {topic: "ord*", start: "10", from: 2026-12-24, until: 2026-12-24T18:00:00Z}
topics:
  - {match: "cdc.*", source-history: 3d}
  - {match: cdc.users, cluster: MkU3OEVB, source_history: 12h}
`

func TestPolicy(t *testing.T) {
	anyone := schema.Policy{IdempotentSink: true, Grace: 90 * time.Second}
	billing := schema.Policy{
		AtMostOnce: true, DeadLetterTopic: "billing.dlt", Isolation: "read_committed", ResetPolicy: "none",
		Grace: 90 * time.Second, SinkMemory: 9 * day, SourceHistory: 3 * day,
	}
	east := billing
	east.ExternalCheckpoints, east.StallAfter, east.SinkMemory, east.SourceHistory = true, time.Hour, day, 12*time.Hour
	eve := time.Date(2026, 12, 24, 0, 0, 0, 0, time.UTC)
	both, second := anyone, anyone
	both.Replays = []schema.Replay{
		{Offsets: schema.Range{Start: 1<<63 - 1, End: 1 << 63}},
		{Offsets: schema.Range{Start: 10, End: 1 << 63}, From: eve, Until: eve.Add(18 * time.Hour)},
	}
	second.Replays = both.Replays[1:]
	for _, content := range []string{policies, "\uFEFF" + strings.ReplaceAll(policies[1:], "\n", "\r\n")} {
		f := mustLoad(t, content)
		for _, c := range []struct {
			cluster, group, topic string
			partition             int32
			want                  schema.Policy
		}{
			{"default", "billingX", "orders", 0, anyone},
			{"default", "billing.eu/a.b", "cdc.users", 0, billing},
			{"default", "007", "cdc.a", 0, billing},
			{"east", "billing.eu", "cdc.users", 0, east},
			{"MkU3OEVB", "billing.eu", "cdc.users", 0, east},
			{"default", "rerun", "orders", 0, both},
			{"default", "rerun", "orders", 1, second},
			{"default", "rerun", "users", 0, anyone},
		} {
			stream := schema.Stream{Cluster: c.cluster, Group: c.group, Topic: c.topic, Partition: c.partition}
			assert.Equal(t, c.want, f.Policy(stream), fmt.Sprint(stream))
		}
	}
}

func TestNoFileDeclaresNothing(t *testing.T) {
	for _, f := range []*File{{}, mustLoad(t, ""), mustLoad(t, "groups:\nclusters: []\ngrace: 1s")} {
		assert.Equal(t, schema.Policy{}, f.Policy(schema.Stream{Group: "g"}), "policy")
		assert.Empty(t, f.Clusters(), "clusters")
		assert.Equal(t, "x default", f.ClusterName("x")+" "+f.ClusterName(""), "names")
	}
}

func TestClusters(t *testing.T) {
	clusters := mustLoad(t, `
clusters:
  - brokers: a:9092, b:9092
    tls: false
  - name: east
    id: MkU3OEVB
    brokers: [c:9093]
    include_groups: ["shop.*", "{till,bank}-?"]
    exclude-groups: "*.test"
    exclude-topics: [_*]
    read-budget: 4MiB/s
    tls: {ca-file: ca, cert-file: cert, key-file: key, server-name: kafka}
    sasl: {mechanism: oauthbearer, token-url: "https://id.test/t", client-id: me, client-secret-env: S, scopes: kafka, extensions: {logical_Cluster: lkc}}
  - {name: west, tls: true, include-topics: orders, sasl: {mechanism: aws-msk-iam, profile: audit}}
`).Clusters()
	assert.Equal(t, Cluster{Name: "default", Brokers: []string{"a:9092", "b:9092"}}, clusters[0], "first")
	east, west := clusters[1], clusters[2]
	assert.Equal(t, "MkU3OEVB[c:9093] 4194304", fmt.Sprint(east.ID, east.Brokers, east.ReadBudget), "east")
	assert.Equal(t, []secrets.TLS{{CAFile: "ca", CertFile: "cert", KeyFile: "key", ServerName: "kafka"}, {}}, []secrets.TLS{*east.tls, *west.tls}, "tls")
	assert.Equal(t, kafkaauth.SASL{
		Mechanism: "OAUTHBEARER", TokenURL: "https://id.test/t", ClientID: "me", ClientSecret: secrets.Secret{Env: "S"},
		Scopes: []string{"kafka"}, Extensions: map[string]string{"logical_Cluster": "lkc"},
	}, *east.sasl, "sasl")
	assert.Equal(t, "AWS_MSK_IAM audit", west.sasl.Mechanism+" "+west.sasl.Profile, "iam")
	for names, want := range map[string]string{
		"shop.eu/1 orders": "true true true", "till-1 users": "true true false", "till-12 orders": "true false true",
		"shop.a.test orders": "true false true", "shop.eu _schemas": "true false false",
	} {
		group, topic, _ := strings.Cut(names, " ")
		assert.Equal(t, want, fmt.Sprint(clusters[0].Watches(group, topic), east.Watches(group, topic), west.Watches(group, topic)), names)
	}
}

func TestClientOptionsLogIn(t *testing.T) {
	kafka := kfake.MustCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "audit", "s3cret"))
	defer kafka.Close()
	cluster := mustLoad(t, "clusters:\n- sasl: {mechanism: scram-sha-512, username: audit, password-env: AUDIT_TEST_PASSWORD}").Clusters()[0]
	_, err := cluster.ClientOptions()
	assert.Equal(t, `cluster "default": sasl: password-env: the variable AUDIT_TEST_PASSWORD is unset or empty`, fmt.Sprint(err), "unset")
	t.Setenv("AUDIT_TEST_PASSWORD", "s3cret")
	options, err := cluster.ClientOptions()
	must.Succeed(t, err)
	client := must.Get(kgo.NewClient(append(options, kgo.SeedBrokers(kafka.ListenAddrs()...))...))
	defer client.Close()
	assert.NoError(t, client.Ping(t.Context()), "ping")
}

func TestErrorsNameFileLineAndKey(t *testing.T) {
	const group, replay, sasl = "groups:\n- match: a\n  ", "groups:\n- match: a\n  replays:\n  - topic: t\n    ", "clusters:\n- sasl:\n    "
	for content, want := range map[string]string{
		"groups: [":                           ": yaml: line 1",
		"groups: a":                           ":1: groups: want a list",
		"groups:\n- a":                        ":2: groups: want keys and values",
		"topics:\n- cluster: a":               ":2: topics: match is missing",
		"topics:\n- match: []":                ":2: topics.match: the list is empty",
		"topics:\n- match:\n  - a\n  - '[a'":  `:4: topics.match: "[a" is not a pattern`,
		group + "replay:\n  - topic: t":       ":3: groups.replay: unknown key",
		group + "match: b":                    `:2: groups: yaml: unmarshal errors: line 3: mapping key "match" already defined`,
		group + "grace: 5":                    `:3: groups.grace: "5" is not a duration`,
		group + "grace: 0s":                   `:3: groups.grace: "0s" is not a duration above zero`,
		group + "grace:":                      ":3: groups.grace: has no value",
		group + "grace: [1s]":                 ":3: groups.grace: want a single value",
		group + "at_most_once: 2":             `:3: groups.at_most_once: "2" is not true or false`,
		group + "isolation: strict":           `:3: groups.isolation: "strict" is not one of`,
		replay + "end: 9223372036854775809":   ":5: groups.replays.end: ",
		replay + "start: -1":                  ":5: groups.replays.start: ",
		replay + "partition: 2147483648":      ":5: groups.replays.partition: ",
		replay + "end: 0":                     ":4: groups.replays: end must be above start",
		replay + "from: today":                ":5: groups.replays.from: ",
		"clusters:\n- {}\n- id: b":            `:3: clusters: "default" is already`,
		"clusters:\n- id: b\n- name: b":       `:3: clusters: "b" is already`,
		"clusters:\n- read-budget: fast":      ":2: clusters.read-budget: ",
		"clusters:\n- tls:":                   ":2: clusters.tls: has no value",
		"clusters:\n- tls: {cert-file: a}":    ":2: clusters.tls: cert-file and key-file go together",
		"clusters:\n- sasl: hunter2":          ":2: clusters.sasl: want keys and values",
		sasl + "password: hunter2":            ":3: clusters.sasl.password: unknown key",
		sasl + "mechanism: gssapi":            `:3: clusters.sasl.mechanism: "gssapi" is not one of`,
		sasl + "mechanism: plain":             ":3: clusters.sasl: username is missing",
		group + "cluster: b\nclusters:\n- {}": `:3: groups.cluster: "b" is not listed`,

		group + "stall-after: 1s\n  stall_after: 2s":       ":4: groups.stall_after: is given twice",
		replay + "from: 2026-01-02\n    until: 2026-01-01": ":4: groups.replays: until must be after from",
	} {
		_, err := load(t, content)
		assert.ErrorContains(t, err, "audit.yaml"+want, content)
		assert.NotContains(t, fmt.Sprint(err), "hunter2", content)
	}
}

func TestPolicyAllocatesNothing(t *testing.T) {
	f := mustLoad(t, policies)
	stream := schema.Stream{Cluster: "east", Group: "billing.eu", Topic: "cdc.users"}
	assert.Zero(t, testing.AllocsPerRun(100, func() { f.Policy(stream) }), "allocations")
}

func BenchmarkPolicyOf100Rules(b *testing.B) {
	content := "groups:\n"
	for i := range 100 {
		content += fmt.Sprintf("- {match: team-%d.*, grace: 1m}\n", i)
	}
	f := mustLoad(b, content)
	for b.Loop() {
		f.Policy(schema.Stream{Cluster: "default", Group: "team-50.billing", Topic: "orders"})
	}
}

func TestDocumentedExamplesLoad(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/configuration.md")
	alerts, alertsErr := os.ReadFile("../../docs/guides/alerts.md")
	examples := strings.Split(string(page)+string(alerts), "```yaml\n")[1:]
	require.NoError(t, errors.Join(err, alertsErr))
	require.NotEmpty(t, examples)
	for _, example := range examples {
		example, _, _ = strings.Cut(example, "```")
		if f := mustLoad(t, example); len(f.clusters)+len(f.groups)+len(f.services)+len(f.Receivers()) == 0 {
			t.Errorf("declares nothing:\n%s", example)
		}
	}
}

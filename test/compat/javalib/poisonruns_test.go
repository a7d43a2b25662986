//go:build compat

package javalib

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
	"github.com/commitaudit/commitaudit/test/simulator"
)

// incident is one poisoning on Kafka.
type incident struct {
	*testing.T
	poisoning
	poisonLedger
	brokers []string
	admin   *kadm.Client
	audit   *rig.Tap
	// output is the file for what the programs print.
	output string
}

func TestPoisonings(t *testing.T) {
	brokers := kafkatest.Brokers(t)
	for _, p := range poisonings {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			in := &incident{T: t, poisoning: p, brokers: brokers, audit: rig.NewTap(t, nil), output: filepath.Join(dir, "output")}
			in.prepare()
			in.play()
			in.Done, in.Dead = in.committedIn("-done"), in.committedIn("-dlt")
			for _, line := range regexp.MustCompile(`(?m)^attempt (\d)$`).FindAllStringSubmatch(in.printed(), -1) {
				in.Attempts = append(in.Attempts, uint64(line[1][0]-'0'))
			}
			in.save(dir)
			if *update {
				in.save("testdata")
			}
			p.judge(t, dir)
			if p.mode == "retry-topics" {
				t.Run("trace", func(t *testing.T) { in.trace(t, dir) })
			}
		})
	}
}

func (in *incident) prepare() {
	client := kafkatest.Client(in, in.brokers)
	in.admin, in.Group, in.Topic = kadm.NewClient(client), kafkatest.Name("billing"), kafkatest.CreateTopic(in, client, 1, nil)
	for _, suffix := range []string{"-done", "-dlt"} {
		configs := map[string]string{}
		if suffix == "-dlt" && in.mishap == "refused" {
			configs["max.message.bytes"] = "100"
		}
		kafkatest.CreateNamedTopic(in, client, in.Topic+suffix, 1, configs)
	}
	var records []*kgo.Record
	for order := range orders {
		records = append(records, &kgo.Record{Topic: in.Topic, Key: fmt.Append(nil, "customer-", order), Value: fmt.Append(nil, order)})
	}
	records[flaky].Key = records[flaky+1].Key
	must.Succeed(in, client.ProduceSync(in.Context(), records...).FirstErr())
	in.Cleanup(func() {
		if in.Failed() {
			in.Log(regexp.MustCompile(`(?m)^\t.*\n`).ReplaceAllString(in.printed(), ""))
		}
	})
}

func (in *incident) play() {
	switch in.mishap {
	case "kill":
		first, _ := in.start("mishap=kill")
		kafkatest.Eventually(in, "the worst moment", func() bool { return strings.Contains(in.printed(), "worst moment") })
		// Spans that die with their process are the case of unanswered-kill.
		in.awaitSpan(map[string][2]string{
			"commit-first":  {schema.AttrCommitOffset, fmt.Sprint(poison + 1)},
			"publish-first": {schema.AttrOutcome, "dead_lettered"},
			"transactional": {schema.AttrOperation, schema.OperationReceive},
		}[in.mode])
		in.kill(first)
	case "unanswered", "unanswered-kill":
		proxy := newDeafProxy(in.T, in.brokers[0])
		first, _ := in.start("mishap="+in.mishap, "producer.brokers="+proxy.address)
		kafkatest.Eventually(in, "the commit's answer", proxy.swallowed.Load)
		if in.mishap == "unanswered" {
			must.Succeed(in, first.Wait())
		} else {
			in.awaitSpan([2]string{schema.AttrOperation, schema.OperationReceive})
			in.kill(first)
		}
	}
	last, stop := in.start(fmt.Sprint("flaky=", in.mode == "retry-topics"), "mishap="+map[bool]string{true: "abort"}[in.mishap == "abort"])
	in.awaitCommit("", orders)
	if in.mode == "retry-topics" {
		in.awaitCommit("-retry-0", 2)
		in.awaitCommit("-retry-1", 1)
		in.awaitCommit("-dlt", 1)
	}
	stop()
	if err := last.Wait(); err != nil || strings.Contains(in.printed(), "commitaudit: ") {
		in.Fatalf("the program failed (%v), or the library warned", err)
	}
}

// start also returns a function that closes the program's input.
func (in *incident) start(properties ...string) (*exec.Cmd, func()) {
	properties = append(properties, "brokers="+in.brokers[0], "topic="+in.Topic, "group="+in.Group, "mode="+in.mode, fmt.Sprint("records=", orders),
		"consumer.commitaudit.hash.keys=true", "consumer.isolation.level=read_committed")
	if in.program == "DeadLetters" {
		// A static member takes over from its killed self at once.
		properties = append(properties, "consumer.group.instance.id=only")
	}
	program := java(in.Context(), in.T, in.program, properties)
	program.Env = append(program.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+in.audit.URL)
	output, err := os.OpenFile(in.output, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	must.Succeed(in, err)
	defer func() { _ = output.Close() }()
	program.Stdout, program.Stderr = output, output
	input, err := program.StdinPipe()
	must.Succeed(in, err)
	must.Succeed(in, program.Start())
	return program, func() { _ = input.Close() }
}

func (in *incident) kill(program *exec.Cmd) {
	must.Succeed(in, program.Process.Kill())
	_ = program.Wait()
}

func (in *incident) printed() string { return string(read(in.T, in.output)) }

func (in *incident) awaitSpan(attribute [2]string) {
	kafkatest.Eventually(in, fmt.Sprint("a span with ", attribute), func() bool {
		return slices.ContainsFunc(in.audit.Spans(), func(span ptrace.Span) bool { return rig.Attribute(span, attribute[0]) == attribute[1] })
	})
}

// awaitCommit takes the suffix that Spring gives to both a retry topic and its group.
func (in *incident) awaitCommit(suffix string, offset int64) {
	kafkatest.Eventually(in, fmt.Sprint("the commit of ", offset, " on orders", suffix), func() bool {
		commits, err := in.admin.FetchOffsets(in.Context(), in.Group+suffix)
		return err == nil && commits[in.Topic+suffix][0].At >= offset
	})
}

func (in *incident) committedIn(suffix string) (entries []entry) {
	for _, record := range kafkatest.Committed(in, in.brokers, in.Topic+suffix) {
		order, err := strconv.ParseUint(string(record.Value), 10, 64)
		must.Succeed(in, err)
		entries = append(entries, entry{uint64(record.Offset), order})
	}
	return entries
}

func (in *incident) save(dir string) {
	spans, ledger := in.files(dir)
	text, err := json.Marshal(in.poisonLedger)
	must.Succeed(in, err)
	must.Succeed(in, os.WriteFile(ledger, append(text, '\n'), 0o600))
	must.Succeed(in, os.WriteFile(spans, simulator.JSONLines(in.audit.Requests()...), 0o600))
}

// trace requires the poison's story, asked for at its source, to lead through both retry topics to the dead letter.
func (in *incident) trace(t *testing.T, dir string) {
	spans, _ := in.files(dir)
	data := "--data=" + filepath.Join(dir, "store")
	rig.Run(t, "import", data, spans)
	story := rig.Run(t, "trace", data, in.Group, in.Topic, "0", fmt.Sprint(poison))
	assert.Regexp(t, `(?s)-retry-0.*-retry-1.*-dlt`, story, "the story leaves out a copy")
	t.Log(story)
}

//go:build compat

package stock

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

var update = flag.Bool("update", false, "write the captured traffic to testdata")

func TestMain(m *testing.M) { rig.Main(m, 4) }

const grace = 3 * time.Second

func TestLive(t *testing.T) {
	data := t.TempDir()
	serve := rig.NewServe(t, "--data", data, "--brokers", kafkatest.Brokers(t)[0], "--sample-interval", "200ms", "--grace", grace.String(), "--skew", skew.String())
	t.Cleanup(serve.Start().Stop)
	findings := func(t *testing.T, group string) (audit render.Audit) {
		rig.Decode(t, &audit, "findings", "--group", group, "--data", data)
		return audit
	}
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			s.produce(t)
			tap := rig.NewTap(t, serve)
			var c capture
			for run := range max(s.runs, 1) {
				c.ledger = append(c.ledger, s.consume(t, tap.URL, run)...)
			}
			c.requests = anonymous(t, bytes.Join(tap.Requests(), nil))
			_, traced := s.decode(t, c)

			committed, err := kadm.NewClient(kafkatest.Client(t, kafkatest.Brokers(t))).FetchOffsets(t.Context(), s.name)
			must.Succeed(t, err)
			last, _ := committed.Lookup(s.topic(), 0)
			kafkatest.Eventually(t, "serve to see every span and the last commit", func() bool {
				time.Sleep(time.Second)
				streams := findings(t, s.name).Coverage.Streams
				return len(streams) == 1 && streams[0].Delivered == traced.Len() &&
					streams[0].Position != nil && int64(streams[0].Position.Committed) == last.At
			})
			// A record without a span waits out one grace before the log is read, and another before its verdict.
			time.Sleep(4 * grace)

			c.export = withoutHost(t, rig.Run(t, "export", "--group", s.name, "--data", data))
			if *update {
				s.save(t, c)
			}
			s.judge(t, c.ledger, traced, findings(t, s.name).Findings)
			t.Run("exported", func(t *testing.T) { s.replay(t, c) })
		})
	}
}

func (s *scenario) produce(t *testing.T) {
	t.Helper()
	// kafkajs cannot read Snappy, which is the default here.
	client := kafkatest.Client(t, kafkatest.Brokers(t), kgo.ProducerBatchCompression(kgo.NoCompression()))
	_, err := kadm.NewClient(client).CreateTopics(t.Context(), 1, 1, nil, s.topic(), s.topic()+"-dlt")
	must.Succeed(t, err)
	records := make([]*kgo.Record, s.records)
	for i := range records {
		r := &kgo.Record{Topic: s.topic(), Key: []byte(strconv.Itoa(i)), Value: []byte("order")}
		if s.isTombstone(uint64(i)) {
			r.Value = nil
		}
		if s.sampleEvery > 0 {
			sampled := 1 - min(i%s.sampleEvery, 1)
			r.Headers = []kgo.RecordHeader{{Key: "traceparent", Value: fmt.Appendf(nil, "00-%032x-%016x-%02x", i+1, i+1, sampled)}}
		}
		records[i] = r
	}
	must.Succeed(t, client.ProduceSync(t.Context(), records...).FirstErr())
}

func (s *scenario) consume(t *testing.T, endpoint string, run int) ledger {
	t.Helper()
	p := programs[s.program]
	cmd := commandIn(t, p.built(t), p.run)
	cmd.Env = slices.Concat(os.Environ(), []string{
		"BROKERS=" + kafkatest.Brokers(t)[0], "GROUP=" + s.name, "TOPIC=" + s.topic(), fmt.Sprint("RECORDS=", s.records), "MODE=sound", "WORK_MS=5",
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", "OTEL_METRICS_EXPORTER=none", "OTEL_LOGS_EXPORTER=none",
		"OTEL_SERVICE_NAME=" + s.name, fmt.Sprint("OTEL_RESOURCE_ATTRIBUTES=service.instance.id=worker-", run+1),
	}, s.env)
	var output strings.Builder
	cmd.Stdout = &output
	require.Zero(t, rig.Start(t, cmd).Wait(), "the exit code of %s, which printed:\n%s", p.run, &output)
	return readLedger(output.String())
}

// anonymous drops what describes the machine: most of the resource, and stack traces.
func anonymous(t *testing.T, requests []byte) []byte {
	t.Helper()
	var data tracepb.TracesData
	must.Succeed(t, proto.Unmarshal(requests, &data))
	for _, resource := range data.ResourceSpans {
		resource.Resource.Attributes = slices.DeleteFunc(resource.Resource.Attributes, func(kv *commonpb.KeyValue) bool {
			return !strings.HasPrefix(kv.Key, "service.") && !strings.HasPrefix(kv.Key, "telemetry.")
		})
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				span.Events = nil
			}
		}
	}
	requests, err := proto.Marshal(&data)
	must.Succeed(t, err)
	return requests
}

// withoutHost drops the host's name from an export, as anonymous does from requests.
func withoutHost(t *testing.T, export string) []byte {
	t.Helper()
	host, err := os.Hostname()
	must.Succeed(t, err)
	return []byte(strings.NewReplacer(
		`,{"key":"host.name","value":{"stringValue":"`+host+`"}}`, "", `,\"host\":\"`+host+`\"`, "").Replace(export))
}

func (s *scenario) save(t *testing.T, c capture) {
	t.Helper()
	for name, content := range map[string][]byte{"ledger.txt": []byte(c.ledger.String()), "requests.pb": c.requests, "export.jsonl": c.export} {
		must.Succeed(t, os.MkdirAll(filepath.Dir(s.file(name)), 0o750))
		must.Succeed(t, os.WriteFile(s.file(name), content, 0o600))
	}
}

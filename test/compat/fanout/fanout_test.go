//go:build compat

// Package fanout tests the configuration of docs/guides/collector.md on the real Collector.
package fanout

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/loopback"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/otelcol"
	"github.com/commitaudit/commitaudit/test/rig"
	"github.com/commitaudit/commitaudit/test/simulator"
)

// The overrides are merged into the page's configuration.
const overrides = `
receivers: {otlp: {protocols: {grpc: {endpoint: "127.0.0.1:0"}, http: {endpoint: %q}}}}
exporters: {otlp_http/backend: {endpoint: %q}, otlp_http/commitaudit: {endpoint: %q}}
extensions: {file_storage/commitaudit: {directory: %q}}
service: {telemetry: {metrics: {level: none}}}
`

func TestMain(m *testing.M) { rig.Main(m, 1) }

func TestTheFanOutLosesNothing(t *testing.T) {
	dir := t.TempDir()
	must.Succeed(t, otelcol.Build(t.Context(), dir))
	histories, requests, needed, total := traffic(t)

	data := filepath.Join(dir, "data")
	serve, collectorAddress := rig.NewServe(t, "--data", data, "--grace", "1s"), loopback.Reserve()
	backend := newTap(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: serve.OTLPHTTP})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	audited := newTap(t, proxy)

	page, err := os.ReadFile("../../../docs/guides/collector.md")
	must.Succeed(t, err)
	_, config, _ := strings.Cut(string(page), "```yaml\n")
	config, _, _ = strings.Cut(config, "```")
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "page.yaml"), []byte(config), 0o600))
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "here.yaml"),
		fmt.Appendf(nil, overrides, collectorAddress, backend.URL, audited.URL, filepath.Join(dir, "queue")), 0o600))
	startCollector := func() *rig.Process {
		collector := rig.Start(t, exec.Command(filepath.Join(dir, "otelcol"), "--config", filepath.Join(dir, "page.yaml"), "--config", filepath.Join(dir, "here.yaml")))
		collector.AwaitLog("Everything is ready")
		return collector
	}

	third := len(requests) / 3
	serve.Start()
	collector := startCollector()
	send(t, collectorAddress, requests[:third])
	serve.Stop()
	send(t, collectorAddress, requests[third:2*third])
	collector.Kill()
	startCollector()
	send(t, collectorAddress, requests[2*third:])
	serve.Start()

	rig.Await(t, "every span to reach commitaudit", func() string {
		missing := audited.lacks(needed)
		return rig.Unless(missing == 0, missing, "are missing")
	})
	assert.Equal(t, len(needed), audited.count(), "the filter let other spans through")
	if sampled := backend.count(); sampled < total/20 || sampled > total/5 {
		t.Errorf("the backend got %d of %d spans, want about a tenth", sampled, total)
	}
	var result struct{ Findings []schema.Finding }
	rig.Await(t, "the verdicts", func() (diffs string) {
		result.Findings = nil
		rig.Decode(t, &result, "findings", "--data", data)
		for _, history := range histories {
			diffs += history.Diff(result.Findings)
		}
		return diffs
	})
	assert.NotEmpty(t, result.Findings, "the histories hold no fault")
	t.Logf("of %d spans, the backend got %d and commitaudit %d, which gave %d findings", total, backend.count(), audited.count(), len(result.Findings))
}

// traffic is simulated consumers' requests, each with spans of other kinds. It says which spans commitaudit needs.
func traffic(t *testing.T) (histories []simulator.History, requests [][]byte, needed map[pcommon.SpanID]bool, total int) {
	others := []struct {
		needed     bool
		attributes map[string]any
	}{
		{false, map[string]any{"http.request.method": "GET"}},
		{false, map[string]any{schema.AttrSystem: "rabbitmq", schema.AttrOperation: "process"}},
		{true, map[string]any{schema.AttrSystem: "Kafka", schema.AttrOperation: "send"}},
		{true, map[string]any{schema.AttrSeq: 0}},
	}
	random, all := rand.NewChaCha8([32]byte{}), map[pcommon.SpanID]bool{}
	needed = map[pcommon.SpanID]bool{}
	for seed := range uint64(60) {
		history := simulator.Generate(seed)
		histories = append(histories, history)
		for _, request := range history.Requests(0) {
			traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(request.Proto())
			must.Succeed(t, err)
			for span := range spansOf(traces) {
				needed[span.SpanID()], all[span.SpanID()] = true, true
				// The span contract lets these go without a system.
				if _, own := span.Attributes().Get(schema.AttrOffsets); own && seed%2 == 0 {
					span.Attributes().Remove(schema.AttrSystem)
				}
			}
			spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
			for _, other := range others {
				var id [24]byte
				_, _ = random.Read(id[:]) // It never fails.
				span := spans.AppendEmpty()
				span.SetTraceID(pcommon.TraceID(id[:16]))
				span.SetSpanID(pcommon.SpanID(id[16:]))
				must.Succeed(t, span.Attributes().FromRaw(other.attributes))
				all[span.SpanID()] = true
				if other.needed {
					needed[span.SpanID()] = true
				}
			}
			body, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
			must.Succeed(t, err)
			requests = append(requests, body)
		}
	}
	return histories, requests, needed, len(all)
}

func spansOf(traces ptrace.Traces) func(func(ptrace.Span) bool) {
	return func(yield func(ptrace.Span) bool) {
		for _, resource := range traces.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					if !yield(span) {
						return
					}
				}
			}
		}
	}
}

// send tries each request once, so that nothing but the Collector can make up for a loss.
func send(t *testing.T, address string, requests [][]byte) {
	for _, body := range requests {
		response, err := http.Post("http://"+address+"/v1/traces", "application/x-protobuf", bytes.NewReader(body))
		must.Succeed(t, err)
		response.Body.Close()
		require.Equal(t, http.StatusOK, response.StatusCode, "the Collector's answer")
	}
}

// tap notes the spans that the handler behind it has acknowledged.
type tap struct {
	*httptest.Server
	mu    sync.Mutex
	spans map[pcommon.SpanID]bool
}

func newTap(t *testing.T, behind http.Handler) *tap {
	tap := &tap{spans: map[pcommon.SpanID]bool{}}
	tap.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // The Collector was killed.
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		answer := httptest.NewRecorder()
		behind.ServeHTTP(answer, r)
		w.WriteHeader(answer.Code)
		if answer.Code != http.StatusOK {
			return
		}
		traces, err := gunzipTraces(body)
		if !assert.NoError(t, err) {
			return
		}
		tap.mu.Lock()
		defer tap.mu.Unlock()
		for span := range spansOf(traces) {
			tap.spans[span.SpanID()] = true
		}
	}))
	t.Cleanup(tap.Close)
	return tap
}

func gunzipTraces(body []byte) (ptrace.Traces, error) {
	reader, err := gzip.NewReader(bytes.NewReader(body))
	if err == nil {
		body, err = io.ReadAll(reader)
	}
	if err != nil {
		return ptrace.Traces{}, err
	}
	return new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
}

func (t *tap) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.spans)
}

func (t *tap) lacks(wanted map[pcommon.SpanID]bool) (missing int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id := range wanted {
		if !t.spans[id] {
			missing++
		}
	}
	return missing
}

package recorder

import (
	"cmp"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/otel/attribute"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/commitaudit/commitaudit/exporters/internal/spantest"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			_ = os.Unsetenv(name)
		}
	}
	m.Run()
}

func setenv(t *testing.T, variables string) {
	for variable := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("OTEL_"+name, value)
	}
}

func TestDestination(t *testing.T) {
	for _, c := range []struct {
		variables string
		options   Options
		want      string
	}{
		{"", Options{}, "{http/protobuf http://127.0.0.1:4318/v1/traces}"},
		{"EXPORTER_OTLP_PROTOCOL=grpc", Options{}, "{grpc http://127.0.0.1:4317}"},
		{"EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_TRACES_PROTOCOL=http/json", Options{}, "{http/json http://127.0.0.1:4318/v1/traces}"},
		{"EXPORTER_OTLP_ENDPOINT=https://a.test", Options{}, "{http/protobuf }"},
		{"EXPORTER_OTLP_TRACES_ENDPOINT=https://a.test", Options{Endpoint: "http://b.test/"}, "{http/protobuf http://b.test/v1/traces}"},
		{"EXPORTER_OTLP_PROTOCOL=grpc", Options{Endpoint: "http://b.test/in", Protocol: "http/protobuf"}, "{http/protobuf http://b.test/in}"},
		{"EXPORTER_OTLP_PROTOCOL=thrift", Options{}, `"thrift" is none of`},
		{"EXPORTER_OTLP_ENDPOINT=a.test:4318", Options{}, "must be a URL"},
		{"", Options{Endpoint: "a.test:4318"}, "must be a URL"},
	} {
		t.Run(c.variables+c.options.Endpoint, func(t *testing.T) {
			setenv(t, c.variables)
			d, err := findDestination(c.options)
			assert.Contains(t, fmt.Sprint(d, err), c.want)
			assert.Equal(t, strings.HasPrefix(c.want, "{"), err == nil, "%s: error %v", c.want, err)
		})
	}
}

// receiver is an OTLP server over the official message types.
type receiver struct {
	collectorpb.UnimplementedTraceServiceServer
	refusals int
	// httpCode and grpcError replace the default answers to a refused request.
	httpCode  int
	grpcError error
	response  collectorpb.ExportTraceServiceResponse

	mu      sync.Mutex
	spans   []*tracepb.Span
	token   string
	largest int
}

func (s *receiver) keep(request *collectorpb.ExportTraceServiceRequest, token string) (accepted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusals--
	if s.refusals >= 0 {
		return false
	}
	s.spans = append(s.spans, request.ResourceSpans[0].ScopeSpans[0].Spans...)
	s.token, s.largest = token, max(s.largest, proto.Size(request))
	return true
}

func (s *receiver) Export(ctx context.Context, request *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	if !s.keep(request, strings.Join(metadata.ValueFromIncomingContext(ctx, "token"), "")) {
		return nil, cmp.Or(s.grpcError, io.ErrClosedPipe)
	}
	return &s.response, nil
}

func (s *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request collectorpb.ExportTraceServiceRequest
	body, _ := io.ReadAll(r.Body)
	if r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &request) != nil || !s.keep(&request, r.Header.Get("token")) {
		http.Error(w, "traces export: failed to send to upstream: 400 Bad Request", cmp.Or(s.httpCode, http.StatusServiceUnavailable))
		return
	}
	w.Header().Set("Content-Type", "application/x-protobuf")
	body, _ = proto.Marshal(&s.response)
	_, _ = w.Write(body)
}

func (s *receiver) serveHTTP(t *testing.T) string {
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	return server.URL
}

func (s *receiver) serveGRPC(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	server := grpc.NewServer()
	collectorpb.RegisterTraceServiceServer(server, s)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return "http://" + listener.Addr().String()
}

func TestOTLP(t *testing.T) {
	for name, connect := range map[string]func(*testing.T, *receiver) Options{
		"http by option": func(t *testing.T, s *receiver) Options { return Options{Endpoint: s.serveHTTP(t)} },
		"grpc by option": func(t *testing.T, s *receiver) Options { return Options{Endpoint: s.serveGRPC(t), Protocol: "grpc"} },
		"http by variable": func(t *testing.T, s *receiver) Options {
			setenv(t, "EXPORTER_OTLP_ENDPOINT="+s.serveHTTP(t))
			return Options{}
		},
		"grpc by variable": func(t *testing.T, s *receiver) Options {
			setenv(t, "EXPORTER_OTLP_TRACES_PROTOCOL=grpc EXPORTER_OTLP_TRACES_ENDPOINT="+s.serveGRPC(t))
			return Options{}
		},
		"https by variable": func(t *testing.T, s *receiver) Options {
			server := httptest.NewTLSServer(s)
			t.Cleanup(server.Close)
			file := filepath.Join(t.TempDir(), "ca.pem")
			must.Succeed(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
			t.Setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", file)
			setenv(t, "EXPORTER_OTLP_TRACES_ENDPOINT="+server.URL+"/v1/traces")
			return Options{}
		},
	} {
		t.Run(name, func(t *testing.T) {
			setenv(t, "EXPORTER_OTLP_HEADERS=token=t0")
			// One refusal, which is retried, then a partial success, which must not be.
			server := &receiver{refusals: 1}
			server.response.PartialSuccess = &collectorpb.ExportTracePartialSuccess{RejectedSpans: 1}
			var log errorLog
			options := connect(t, server)
			options.OnError = log.add
			r := start(t, options)
			r.Done(untraced, Partition{Topic: "bad\xff"}, 1, schema.OK)
			must.Succeed(t, r.Close())
			server.mu.Lock()
			defer server.mu.Unlock()
			if len(server.spans) != 2 || server.spans[0].Name != "process bad\uFFFD" || server.token != "t0" || log.count("exporting evidence") != 1 {
				t.Errorf("token %q, spans %v, reports %v", server.token, server.spans, log.errors)
			}
		})
	}
}

func TestRequestsStayUnderOneMiB(t *testing.T) {
	server := &receiver{refusals: 2}
	r := start(t, Options{Endpoint: server.serveHTTP(t), OnError: func(error) {}})
	for i := range int64(100_000) {
		r.Done(untraced, orders, 1<<62+2*i, schema.OK)
	}
	for i := range int64(5000) {
		commit(r, orders, 1<<62+i)
	}
	must.Succeed(t, r.Close())
	server.mu.Lock()
	defer server.mu.Unlock()
	assert.GreaterOrEqual(t, len(server.spans), 5000)
	assert.Less(t, server.largest, 1<<20, "bytes in a request")
}

func TestSamplerAndLimitVariablesHaveNoSay(t *testing.T) {
	setenv(t, "TRACES_SAMPLER=always_off SPAN_ATTRIBUTE_COUNT_LIMIT=1 ATTRIBUTE_COUNT_LIMIT=1 SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT=1 ATTRIBUTE_VALUE_LENGTH_LIMIT=1")
	r, collector := collecting(t, Options{Cluster: "east"})
	r.Done(untraced, Partition{"orders", 12}, 7, schema.DeadLettered)
	must.Succeed(t, r.Close())
	collector.CheckComplete(t)
	set := attribute.NewSet(collector.Spans()[0].Attributes()...)
	want := attribute.NewSet(
		attribute.String("messaging.system", "kafka"), attribute.String("messaging.operation.type", "process"),
		attribute.String("messaging.consumer.group.name", "billing"), attribute.String("messaging.kafka.cluster.id", "east"),
		attribute.String("messaging.destination.name", "orders"), attribute.String("messaging.destination.partition.id", "12"),
		attribute.Int64Slice("commitaudit.offsets", []int64{7, 8}), attribute.String("commitaudit.outcome", "dead_lettered"),
		attribute.Int("commitaudit.seq", 1))
	assert.Equal(t, want.ToSlice(), set.ToSlice())
}

func TestResource(t *testing.T) {
	host, _ := os.Hostname()
	const variables = "SERVICE_NAME=shop RESOURCE_ATTRIBUTES=service.instance.id=pod-1,commitaudit.run.id=fixed"
	runs := map[string]bool{"": true, "fixed": true}
	for _, c := range []struct {
		variables         string
		options           Options
		service, instance string
	}{
		{"", Options{}, "billing", fmt.Sprint(host, "-", os.Getpid())},
		{variables, Options{}, "shop", "pod-1"},
		{variables, Options{Service: "till", Instance: "worker-1"}, "till", "worker-1"},
	} {
		t.Run(c.service, func(t *testing.T) {
			setenv(t, c.variables)
			var collector spantest.Collector
			c.options.Exporter = &collector
			must.Succeed(t, start(t, c.options).Close())
			got := map[string]string{}
			for _, a := range collector.Spans()[0].Resource().Attributes() {
				got[string(a.Key)] = fmt.Sprint(a.Value.AsInterface())
			}
			run := got[schema.AttrRun]
			want := map[string]string{
				"service.name": c.service, "service.instance.id": c.instance, "host.name": host, "process.pid": fmt.Sprint(os.Getpid()),
				"commitaudit.run.id": run, "commitaudit.isolation.level": "read_committed", "commitaudit.reset.policy": "earliest",
			}
			assert.Equal(t, fmt.Sprint(want), fmt.Sprint(got))
			assert.NotContains(t, runs, run)
			runs[run] = true
		})
	}
}

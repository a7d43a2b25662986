package otlp

import (
	"bytes"
	"math/rand/v2"
	"net/http"
	"strconv"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/commitaudit/commitaudit/test/must"
)

// mixedRequest turns nine spans in ten into a web server's.
func mixedRequest(spans int) *tracepb.TracesData {
	request := javaAgentRequest(spans)
	for i, s := range request.ResourceSpans[0].ScopeSpans[0].Spans {
		if i%10 != 0 {
			s.Kind, s.Attributes = tracepb.Span_SPAN_KIND_SERVER, withAttributes(nil,
				"http.request.method", "GET", "http.route", "/orders/{id}", "url.path", "/orders/"+strconv.Itoa(rand.Int()), "url.scheme", "https",
				"http.response.status_code", 200, "server.address", "shop.example", "server.port", 443, "client.address", "192.0.2.7",
				"network.protocol.version", "1.1", "thread.id", 41, "thread.name", "http-nio-8080-exec-1")
		}
	}
	return request
}

func collectorJSON(request *tracepb.TracesData) []byte {
	return must.Get(new(ptrace.JSONMarshaler).MarshalTraces(must.Get(new(ptrace.ProtoUnmarshaler).UnmarshalTraces(asProto(request)))))
}

func perSpan(b *testing.B, name string, spans int, work func() error) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if err := work(); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*spans), "ns/span")
	})
}

// The official decoders only build span objects. Ours also turn the spans into evidence.
func BenchmarkDecode(b *testing.B) {
	wire, small, mixed := asProto(javaAgentRequest(500)), asProto(javaAgentRequest(10)), asProto(mixedRequest(500))
	text := collectorJSON(javaAgentRequest(500))
	perSpan(b, "protobuf/commitaudit", 500, func() error { _, _, err := DecodeProto(wire); return err })
	perSpan(b, "protobuf/generated", 500, func() error { return proto.Unmarshal(wire, traces()) })
	perSpan(b, "protobuf/pdata", 500, func() error { _, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(wire); return err })
	perSpan(b, "small/commitaudit", 10, func() error { _, _, err := DecodeProto(small); return err })
	perSpan(b, "mixed/commitaudit", 500, func() error { _, _, err := DecodeProto(mixed); return err })
	perSpan(b, "json/commitaudit", 500, func() error { _, _, err := decodeJSON(text); return err })
	perSpan(b, "json/pdata", 500, func() error { _, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(text); return err })
}

func BenchmarkReadFile(b *testing.B) {
	for _, spans := range []int{2000, 20_000} {
		for shape, perLine := range map[string]int{"one a line": 1, "one document": spans} {
			file := bytes.Repeat(append(collectorJSON(javaAgentRequest(perLine)), '\n'), spans/perLine)
			perSpan(b, shape+"/"+strconv.Itoa(spans), spans, func() error { _, _, err := readAll(file); return err })
		}
	}
}

// The time covers the client and the loopback socket too. The sink discards.
func BenchmarkReceiver(b *testing.B) {
	body, small := asProto(javaAgentRequest(500)), asProto(javaAgentRequest(10))
	compressed := gzipped(body)
	s := serve(b, discard)
	post := func(encoding string, body []byte) func() error {
		return func() error {
			return ensure(s.send(http.MethodPost, tracesPath, protobufType, encoding, bytes.NewReader(body)).code == http.StatusOK, "not acknowledged")
		}
	}
	perSpan(b, "http", 500, post("", body))
	perSpan(b, "gzip", 500, post("gzip", compressed))
	perSpan(b, "small", 10, post("", small))
	perSpan(b, "grpc", 500, func() error { _, err := s.export(body, grpc.WaitForReady(true)); return err })
}

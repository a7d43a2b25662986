package otlp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	coltracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

type sinkFunc func(context.Context, schema.Batch) error

func (f sinkFunc) Append(ctx context.Context, batch schema.Batch) error { return f(ctx, batch) }

type logBuffer struct {
	sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) count(part string) int {
	l.Lock()
	defer l.Unlock()
	return strings.Count(l.text.String(), part)
}

// servers is one receiver on two loopback ports.
type servers struct {
	*Receiver
	logs             logBuffer
	url, grpcAddress string
	conn             *grpc.ClientConn
}

func serve(t testing.TB, sink sinkFunc, adjust ...func(*Receiver)) *servers {
	s := &servers{}
	s.Receiver = NewReceiver(sink, slog.New(slog.NewTextHandler(&s.logs, nil)))
	for _, f := range adjust {
		f(s.Receiver)
	}
	httpServer, grpcServer, listener := httptest.NewServer(s.HTTP()), s.GRPC(), must.Get(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = grpcServer.Serve(listener) }()
	s.url, s.grpcAddress = httpServer.URL, listener.Addr().String()
	s.conn = must.Get(grpc.NewClient(s.grpcAddress, grpc.WithTransportCredentials(insecure.NewCredentials())))
	t.Cleanup(func() {
		s.conn.Close()
		grpcServer.Stop()
		httpServer.Close()
	})
	return s
}

type answer struct {
	code   int
	header http.Header
	body   []byte
}

func (s *servers) send(method, path, mediaType, encoding string, body io.Reader) answer {
	request := must.Get(http.NewRequest(method, s.url+path, body))
	request.Header.Set("Content-Type", mediaType)
	request.Header.Set("Content-Encoding", encoding)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer{body: []byte(err.Error())}
	}
	defer response.Body.Close()
	return answer{response.StatusCode, response.Header, must.Get(io.ReadAll(response.Body))}
}

func (s *servers) post(mediaType string, body []byte) answer {
	return s.send(http.MethodPost, tracesPath, mediaType, "", bytes.NewReader(body))
}

func (a answer) into(t *testing.T, message proto.Message) {
	t.Helper()
	unmarshal := proto.Unmarshal
	if a.header.Get("Content-Type") == jsonType {
		unmarshal = protojson.Unmarshal
	}
	require.NoError(t, unmarshal(a.body, message), "reading the answer")
}

// export sends any bytes as a gRPC request.
func (s *servers) export(body []byte, options ...grpc.CallOption) (*coltracepb.ExportTraceServiceResponse, error) {
	request := &coltracepb.ExportTraceServiceRequest{}
	request.ProtoReflect().SetUnknown(body)
	return coltracepb.NewTraceServiceClient(s.conn).Export(context.Background(), request, options...)
}

func neverCalled(t *testing.T) sinkFunc {
	return func(context.Context, schema.Batch) error {
		t.Error("the sink was called")
		return nil
	}
}

func TestOfficialExportersRetryUntilStored(t *testing.T) {
	spans := tracetest.SpanStubs{{
		SpanContext: trace.NewSpanContext(trace.SpanContextConfig{TraceID: testTraceID, SpanID: testSpanID}),
		SpanKind:    trace.SpanKindConsumer, StartTime: time.Unix(0, 100), EndTime: time.Unix(0, 200),
		Resource: resource.NewSchemaless(attribute.String(schema.AttrService, "shop"), attribute.String(schema.AttrInstance, "worker-1")),
		Attributes: []attribute.KeyValue{
			attribute.String(schema.AttrSystem, "kafka"), attribute.String(schema.AttrOperation, "process"),
			attribute.String(schema.AttrGroup, "billing"), attribute.String(schema.AttrTopic, "orders"),
			attribute.String(schema.AttrPartition, "3"), attribute.Int64Slice(schema.AttrOffsets, []int64{7, 8}),
		},
	}}.Snapshots()
	overHTTP := func(compression otlptracehttp.Compression) func(*servers) otlptrace.Client {
		return func(s *servers) otlptrace.Client {
			return otlptracehttp.NewClient(otlptracehttp.WithEndpointURL(s.url+tracesPath), otlptracehttp.WithCompression(compression),
				otlptracehttp.WithRetry(otlptracehttp.RetryConfig{Enabled: true, InitialInterval: 1, MaxInterval: 1, MaxElapsedTime: time.Minute}))
		}
	}
	overGRPC := func(options ...otlptracegrpc.Option) func(*servers) otlptrace.Client {
		return func(s *servers) otlptrace.Client {
			return otlptracegrpc.NewClient(append(options, otlptracegrpc.WithEndpointURL("http://"+s.grpcAddress),
				otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig{Enabled: true, InitialInterval: 1, MaxInterval: 1, MaxElapsedTime: time.Minute}))...)
		}
	}
	for name, client := range map[string]func(*servers) otlptrace.Client{
		"HTTP": overHTTP(otlptracehttp.NoCompression), "HTTP gzip": overHTTP(otlptracehttp.GzipCompression),
		"gRPC": overGRPC(), "gRPC gzip": overGRPC(otlptracegrpc.WithCompressor("gzip")),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var calls atomic.Int32
			stored := make(chan schema.Batch, 8)
			s := serve(t, func(_ context.Context, batch schema.Batch) error {
				if calls.Add(1) == 1 {
					return errors.New("disk full")
				}
				stored <- batch
				return nil
			})
			exporter := must.Get(otlptrace.New(t.Context(), client(s)))
			require.NoError(t, exporter.ExportSpans(t.Context(), spans))
			require.NoError(t, exporter.Shutdown(t.Context()))
			require.Len(t, stored, 1, "batches stored")
			require.Equal(t, []schema.Chunk{{Stream: testStream, Instance: testWorker, Events: []schema.Event{stockAttempt}}}, (<-stored).Chunks)
			require.Equal(t, Tally{Spans: 1, Evidence: 1}, withoutCensus(s.Tally()))
		})
	}
}

func TestPartialSuccess(t *testing.T) {
	s := serve(t, discard)
	request := fromWorker(attempt(), attempt(schema.AttrOffset, -1))
	responses := []*coltracepb.ExportTraceServiceResponse{must.Get(s.export(asProto(request)))}
	for mediaType, body := range map[string][]byte{protobufType: asProto(request), jsonType: asJSON(request)} {
		a := s.send(http.MethodPost, tracesPath, mediaType+"; charset=utf-8", "gzip", bytes.NewReader(gzipped(body)))
		require.Equal(t, http.StatusOK, a.code)
		require.Equal(t, mediaType, a.header.Get("Content-Type"))
		responses = append(responses, &coltracepb.ExportTraceServiceResponse{})
		a.into(t, responses[len(responses)-1])
	}
	for _, response := range responses {
		assert.EqualValues(t, 1, response.GetPartialSuccess().GetRejectedSpans())
		assert.Contains(t, response.GetPartialSuccess().GetErrorMessage(), "offset is -1")
	}
	require.Equal(t, Tally{Spans: 6, Evidence: 3, Rejected: 3}, counts(s.Tally()))
	require.Equal(t, 1, s.logs.count("offset is -1"), "log lines")
}

func TestRequestsWithoutEvidenceSkipTheSink(t *testing.T) {
	s := serve(t, neverCalled(t))
	for _, body := range [][]byte{nil, asProto(fromWorker(poll()))} {
		require.Equal(t, http.StatusOK, s.post(protobufType, body).code, "HTTP")
		require.Nil(t, must.Get(s.export(body)).GetPartialSuccess(), "gRPC partial success")
	}
	for _, body := range []string{"", "{}", `{"future":1}`} {
		require.Equal(t, "{}", string(s.post(jsonType, []byte(body)).body), "JSON answer")
	}
}

func TestFinalRefusals(t *testing.T) {
	s := serve(t, neverCalled(t))
	good := asProto(fromWorker(attempt()))
	huge := make([]byte, maxRequestBytes+1)
	encoded := func(encoding string, body []byte) answer {
		return s.send(http.MethodPost, tracesPath, protobufType, encoding, bytes.NewReader(body))
	}
	for _, c := range []struct {
		answer answer
		code   int
		cause  string
	}{
		{s.send(http.MethodPost, "/v1/logs", protobufType, "", nil), 404, "/v1/traces"},
		{s.send(http.MethodGet, tracesPath, "", "", nil), 405, "POST"},
		{s.post("text/plain", good), 415, `"text/plain"`},
		{encoded("br", good), 415, `"br"`},
		{encoded("gzip", good), 400, "gzip"},
		{encoded("gzip", gzipped(good)[:40]), 400, "unexpected EOF"},
		{encoded("gzip", gzipped(huge)), 413, "64 MiB"},
		{s.post(protobufType, good[:40]), 400, "not a protobuf OTLP trace request"},
		{s.post(jsonType, []byte(goodLine[:40])), 400, "truncated JSON"},
		{s.post(jsonType, []byte(goodLine+"\n"+goodLine)), 400, "more data follows"},
	} {
		var reason statuspb.Status
		c.answer.into(t, &reason)
		assert.Equal(t, c.code, c.answer.code, c.cause)
		assert.Contains(t, reason.Message, c.cause)
	}

	// Over a socket, the refusal would race with the upload.
	recorder, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, tracesPath, bytes.NewReader(huge))
	request.Header.Set("Content-Type", protobufType)
	s.HTTP().ServeHTTP(recorder, request)
	require.Equal(t, http.StatusRequestEntityTooLarge, recorder.Code, "declared too large")

	_, err := s.export(good[:40])
	require.Equal(t, codes.InvalidArgument, status.Code(err), "broken gRPC request")
	for _, options := range [][]grpc.CallOption{nil, {grpc.UseCompressor("gzip")}} {
		_, err = s.export(huge, options...)
		require.Equal(t, codes.ResourceExhausted, status.Code(err), "huge gRPC request")
		require.Empty(t, status.Convert(err).Details(), "its details")
	}
	require.NoError(t, s.inFlight.Acquire(t.Context(), maxInFlightBytes), "bytes are released")
	require.Equal(t, [...]int64{6, 2}, [...]int64{s.Refusals()[Malformed], s.Refusals()[Unsupported]})
}

func expectRetryable(t *testing.T, s *servers, body []byte, cause string) {
	t.Helper()
	a := s.post(protobufType, body)
	require.Equal(t, http.StatusServiceUnavailable, a.code, "HTTP code")
	require.Equal(t, "1", a.header.Get("Retry-After"))
	var reason statuspb.Status
	a.into(t, &reason)
	require.Equal(t, cause+": retry later", reason.Message, "HTTP message")

	_, err := s.export(body)
	require.Equal(t, codes.Unavailable, status.Code(err), "gRPC code")
	require.Equal(t, reason.Message, status.Convert(err).Message(), "gRPC message")
	require.Equal(t, time.Second, status.Convert(err).Details()[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration())
}

func TestSinkErrorIsLoggedAndNotEchoed(t *testing.T) {
	s := serve(t, func(context.Context, schema.Batch) error { return errors.New("password hunter2") })
	expectRetryable(t, s, asProto(fromWorker(attempt())), "the spans could not be stored")
	require.Equal(t, 1, s.logs.count("hunter2"), "log lines")
	require.Equal(t, Tally{}, withoutCensus(s.Tally()))
}

func TestBytesStayInFlightUntilStored(t *testing.T) {
	body := asProto(fromWorker(attempt()))
	entered, stored := make(chan struct{}), make(chan struct{})
	s := serve(t, func(context.Context, schema.Batch) error {
		entered <- struct{}{}
		<-stored
		return nil
	})
	acknowledged := make(chan bool, 2)
	go func() { acknowledged <- s.post(protobufType, body).code == http.StatusOK }()
	go func() { _, err := s.export(body); acknowledged <- err == nil }()
	<-entered
	<-entered
	spare := int64(maxInFlightBytes - 2*(streamBytes+eventBytes))
	require.True(t, s.inFlight.TryAcquire(spare), "all but the evidence is released")
	expectRetryable(t, s, body, "too many spans are in flight")
	require.EqualValues(t, 2, s.Refusals()[Busy])
	require.Empty(t, acknowledged, "answers before the sink returned")
	close(stored)
	for range 2 {
		require.True(t, <-acknowledged)
	}
	require.NoError(t, s.inFlight.Acquire(t.Context(), maxInFlightBytes-spare), "bytes are released")
}

func TestStalledSendersAreCutOff(t *testing.T) {
	s := serve(t, neverCalled(t), func(r *Receiver) { r.readTimeout = 50 * time.Millisecond })
	stalled, writer := io.Pipe()
	defer writer.Close()
	require.Equal(t, http.StatusServiceUnavailable, s.send(http.MethodPost, tracesPath, protobufType, "", stalled).code)

	silent := must.Get(s.conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, exportMethod))
	require.Equal(t, codes.Canceled, status.Code(silent.RecvMsg(&coltracepb.ExportTraceServiceResponse{})), "gRPC")
	require.NoError(t, s.grpcReaders.Acquire(t.Context(), maxGRPCReaders), "readers are released")
}

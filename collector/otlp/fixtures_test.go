package otlp

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

var (
	testTraceID = [16]byte{0xab, 15: 1}
	testSpanID  = [8]byte{0xcd, 7: 2}
	testStream  = schema.Stream{Cluster: "default", Group: "billing", Topic: "orders", Partition: 3}
	testWorker  = schema.Instance{Service: "shop", Name: "worker-1"}
)

func anyValue(v any) *commonpb.AnyValue {
	switch v := v.(type) {
	case string:
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: v}}
	case int:
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: int64(v)}}
	case float64:
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_DoubleValue{DoubleValue: v}}
	case bool:
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_BoolValue{BoolValue: v}}
	case []byte:
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_BytesValue{BytesValue: v}}
	case []any:
		array := &commonpb.ArrayValue{}
		for _, element := range v {
			array.Values = append(array.Values, anyValue(element))
		}
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_ArrayValue{ArrayValue: array}}
	}
	panic(fmt.Sprintf("no AnyValue for %T", v))
}

// withAttributes applies keys and values in turn. A nil value removes its key.
func withAttributes(list []*commonpb.KeyValue, pairs ...any) []*commonpb.KeyValue {
	for pair := range slices.Chunk(pairs, 2) {
		name := pair[0].(string)
		list = slices.DeleteFunc(list, func(kv *commonpb.KeyValue) bool { return kv.Key == name })
		if pair[1] != nil {
			list = append(list, &commonpb.KeyValue{Key: name, Value: anyValue(pair[1])})
		}
	}
	return list
}

// consumerSpan is on testStream from time 100 to 200, and names no offset of its own.
func consumerSpan(operation any, pairs ...any) *tracepb.Span {
	base := withAttributes(nil, schema.AttrSystem, "kafka", schema.AttrOperation, operation,
		schema.AttrGroup, "billing", schema.AttrTopic, "orders", schema.AttrPartition, "3")
	return &tracepb.Span{
		TraceId: testTraceID[:], SpanId: testSpanID[:], Name: "orders", Kind: tracepb.Span_SPAN_KIND_CLIENT,
		StartTimeUnixNano: 100, EndTimeUnixNano: 200, Attributes: withAttributes(base, pairs...),
	}
}

// attempt is a stock process span of offset 7.
func attempt(pairs ...any) *tracepb.Span {
	return consumerSpan("process", append([]any{schema.AttrOffset, 7}, pairs...)...)
}

func edited(s *tracepb.Span, edit func(*tracepb.Span)) *tracepb.Span {
	edit(s)
	return s
}

func timed(s *tracepb.Span, start, end uint64) *tracepb.Span {
	s.StartTimeUnixNano, s.EndTimeUnixNano = start, end
	return s
}

func resourceOf(pairs []any, scope string, spans ...*tracepb.Span) *tracepb.ResourceSpans {
	return &tracepb.ResourceSpans{
		Resource:   &resourcepb.Resource{Attributes: withAttributes(nil, pairs...)},
		ScopeSpans: []*tracepb.ScopeSpans{{Scope: &commonpb.InstrumentationScope{Name: scope}, Spans: spans}},
	}
}

var workerAttributes = []any{schema.AttrService, "shop", schema.AttrInstance, "worker-1"}

// traces has the same encodings as an ExportTraceServiceRequest.
func traces(resources ...*tracepb.ResourceSpans) *tracepb.TracesData {
	return &tracepb.TracesData{ResourceSpans: resources}
}

func fromWorker(spans ...*tracepb.Span) *tracepb.TracesData {
	return traces(resourceOf(workerAttributes, "app", spans...))
}

func asProto(request proto.Message) []byte { return must.Get(proto.Marshal(request)) }

var base64ID = regexp.MustCompile(`"(traceId|spanId|parentSpanId)": *"([^"]*)"`)

// asJSON is protojson's output with the hex ids that OTLP asks for.
func asJSON(request proto.Message) []byte {
	return base64ID.ReplaceAllFunc(must.Get(protojson.Marshal(request)), func(match []byte) []byte {
		parts := base64ID.FindSubmatch(match)
		id := must.Get(base64.StdEncoding.DecodeString(string(parts[2])))
		return fmt.Appendf(nil, `"%s":"%s"`, parts[1], hex.EncodeToString(id))
	})
}

func decodeJSON(body []byte) (schema.Batch, Tally, error) { return decodeJSONWithin(body, nil) }

// decodeBoth decodes a request as protobuf and as JSON, which must agree to the letter.
func decodeBoth(t *testing.T, request *tracepb.TracesData) (schema.Batch, Tally) {
	t.Helper()
	batch, tally, err := DecodeProto(asProto(request))
	jsonBatch, jsonTally, jsonErr := decodeJSON(asJSON(request))
	require.NoError(t, err)
	require.NoError(t, jsonErr)
	require.Equal(t, batch, jsonBatch, "JSON batch")
	require.Equal(t, tally, jsonTally, "JSON tally")
	return batch, tally
}

func readAll(content []byte) ([]schema.Batch, Tally, error) {
	var batches []schema.Batch
	tally, err := ReadFile("spans.jsonl", bytes.NewReader(content), func(b schema.Batch) error {
		if !b.Empty() {
			batches = append(batches, b)
		}
		return nil
	})
	return batches, tally, err
}

// withoutCensus leaves out what has tests of its own.
func withoutCensus(t Tally) Tally {
	t.Census = nil
	return t
}

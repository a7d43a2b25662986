package simulator

import (
	"encoding/base64"
	"fmt"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

// JSON encodes r as one line of OTLP JSON, without a line ending.
//
// protojson will not do: it writes ids in base64, where OTLP wants hex. Every
// string here is the simulator's own plain ASCII, so none needs escaping.
func (r Request) JSON() []byte {
	return append(appendList([]byte(`{"resourceSpans":`), r.traces().GetResourceSpans(), appendResource), '}')
}

func appendList[T any](b []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	b = append(b, '[')
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendItem(b, item)
	}
	return append(b, ']')
}

func appendResource(b []byte, r *tracepb.ResourceSpans) []byte {
	scope := r.GetScopeSpans()[0]
	b = appendList(append(b, `{"resource":{"attributes":`...), r.GetResource().GetAttributes(), appendAttribute)
	b = fmt.Appendf(b, `},"scopeSpans":[{"scope":{"name":"%s"},"spans":`, scope.GetScope().GetName())
	return append(appendList(b, scope.GetSpans(), appendSpan), "}]}"...)
}

func appendSpan(b []byte, s *tracepb.Span) []byte {
	b = fmt.Appendf(b, `{"traceId":"%x","spanId":"%x","name":"%s","kind":%d,"startTimeUnixNano":"%d","endTimeUnixNano":"%d",`,
		s.GetTraceId(), s.GetSpanId(), s.GetName(), s.GetKind(), s.GetStartTimeUnixNano(), s.GetEndTimeUnixNano())
	if status := s.GetStatus(); status != nil {
		b = fmt.Appendf(b, `"status":{"code":%d},`, status.GetCode())
	}
	return append(appendList(append(b, `"attributes":`...), s.GetAttributes(), appendAttribute), '}')
}

func appendAttribute(b []byte, a *commonpb.KeyValue) []byte {
	return append(appendValue(fmt.Appendf(b, `{"key":"%s","value":`, a.GetKey()), a.GetValue()), '}')
}

func appendValue(b []byte, v *commonpb.AnyValue) []byte {
	switch v.GetValue().(type) {
	case *commonpb.AnyValue_IntValue:
		return fmt.Appendf(b, `{"intValue":"%d"}`, v.GetIntValue())
	case *commonpb.AnyValue_BoolValue:
		return fmt.Appendf(b, `{"boolValue":%t}`, v.GetBoolValue())
	case *commonpb.AnyValue_BytesValue:
		return fmt.Appendf(b, `{"bytesValue":"%s"}`, base64.StdEncoding.EncodeToString(v.GetBytesValue()))
	case *commonpb.AnyValue_ArrayValue:
		return append(appendList(append(b, `{"arrayValue":{"values":`...), v.GetArrayValue().GetValues(), appendValue), "}}"...)
	default:
		return fmt.Appendf(b, `{"stringValue":"%s"}`, v.GetStringValue())
	}
}

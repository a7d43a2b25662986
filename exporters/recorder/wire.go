package recorder

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/commitaudit/commitaudit/schema"
)

// The SDK's exporter allocates twice for each number of an array, which sparse offsets would pay
// for every record. So for protobuf the offsets pass through it as bytes, which are the array's encoding.

func plainPairs(offsets schema.Ranges) attribute.KeyValue {
	flat := make([]int64, 0, 2*len(offsets))
	for _, r := range offsets {
		flat = append(flat, int64(r.Start), int64(r.End))
	}
	return attribute.Int64Slice(schema.AttrOffsets, flat)
}

func encodedPairs(offsets schema.Ranges) attribute.KeyValue {
	// The tags of ArrayValue.values and AnyValue.int_value.
	const element, intValue = 1<<3 | byte(protowire.BytesType), 3<<3 | byte(protowire.VarintType)
	encoded := make([]byte, 0, 2*len(offsets)*(3+protowire.SizeVarint(offsets.Hull().End)))
	for _, r := range offsets {
		for _, n := range [...]uint64{r.Start, r.End} {
			encoded = protowire.AppendVarint(append(encoded, element, byte(1+protowire.SizeVarint(n)), intValue), n)
		}
	}
	return attribute.ByteSlice(schema.AttrOffsets, encoded)
}

// arrayRestorer makes arrays of encodedPairs again. Protobuf writes a message's unknown fields as they are.
type arrayRestorer struct{ otlptrace.Client }

func (c arrayRestorer) UploadTraces(ctx context.Context, request []*tracepb.ResourceSpans) error {
	for _, resource := range request {
		for _, scope := range resource.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				restoreArray(s.GetAttributes())
			}
		}
	}
	return c.Client.UploadTraces(ctx, request)
}

func restoreArray(attributes []*commonpb.KeyValue) {
	for _, a := range attributes {
		if a.GetKey() == schema.AttrOffsets {
			array := &commonpb.ArrayValue{}
			array.ProtoReflect().SetUnknown(a.GetValue().GetBytesValue())
			a.Value.Value = &commonpb.AnyValue_ArrayValue{ArrayValue: array}
		}
	}
}

package simulator

import (
	"encoding/binary"
	"strconv"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// Step is a span that a test writes by hand. Its time is also its id.
type Step struct {
	At        time.Time
	Partition int
	// Operation is a poll or an attempt that succeeds, on the Records, or a commit of their end.
	Operation string
	Records   schema.Range
}

// Script encodes steps as a request of the group's only instance.
func Script(group, topic string, steps ...Step) []byte {
	scope := &tracepb.ScopeSpans{Scope: &commonpb.InstrumentationScope{Name: "commitaudit"}}
	for _, s := range steps {
		at := uint64(s.At.UnixNano())
		id := binary.BigEndian.AppendUint64(nil, at)
		scope.Spans = append(scope.Spans, &tracepb.Span{
			TraceId: binary.BigEndian.AppendUint64(id[:8:8], uint64(schema.Hash(group))), SpanId: id, Name: s.Operation,
			Kind: tracepb.Span_SPAN_KIND_CONSUMER, StartTimeUnixNano: at, EndTimeUnixNano: at + 1000,
			Attributes: append(s.attributes(), text(schema.AttrSystem, schema.SystemKafka), text(schema.AttrOperation, s.Operation),
				text(schema.AttrGroup, group), text(schema.AttrTopic, topic), text(schema.AttrPartition, strconv.Itoa(s.Partition))),
		})
	}
	resource := &resourcepb.Resource{Attributes: []*commonpb.KeyValue{text(schema.AttrService, group), text(schema.AttrInstance, group+"-1")}}
	return must.Get(proto.Marshal(&tracepb.TracesData{ResourceSpans: []*tracepb.ResourceSpans{{Resource: resource, ScopeSpans: []*tracepb.ScopeSpans{scope}}}}))
}

func (s Step) attributes() []*commonpb.KeyValue {
	switch {
	case s.Operation == schema.OperationSettle:
		return []*commonpb.KeyValue{number(schema.AttrCommitOffset, s.Records.End)}
	case s.Operation == schema.OperationReceive:
		return []*commonpb.KeyValue{offsets(schema.SetOf(s.Records))}
	case s.Records.Len() == 1:
		return []*commonpb.KeyValue{number(schema.AttrOffset, s.Records.Start), text(schema.AttrOutcome, "ok")}
	}
	return []*commonpb.KeyValue{offsets(schema.SetOf(s.Records)), text(schema.AttrOutcome, "ok")}
}

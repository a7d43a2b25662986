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

// epoch is when every history begins.
var epoch = time.Date(2025, time.June, 2, 9, 0, 0, 0, time.UTC)

// Proto encodes r as an ExportTraceServiceRequest.
func (r Request) Proto() []byte {
	// TracesData has the same wire form.
	return must.Get(proto.Marshal(r.traces()))
}

func (r Request) traces() *tracepb.TracesData {
	data := &tracepb.TracesData{}
	for _, own := range byProcess(r.spans) {
		p := own[0].process
		resource := []*commonpb.KeyValue{
			text(schema.AttrService, r.group+"-service"), text(schema.AttrInstance, p.name), text(schema.AttrHost, p.name+"-host"),
		}
		if p.runID != "" {
			resource = append(resource, text(schema.AttrRun, p.runID))
		}
		scope := &tracepb.ScopeSpans{Scope: &commonpb.InstrumentationScope{Name: "commitaudit"}}
		for _, s := range own {
			scope.Spans = append(scope.Spans, r.encode(s))
		}
		data.ResourceSpans = append(data.ResourceSpans, &tracepb.ResourceSpans{
			Resource: &resourcepb.Resource{Attributes: resource}, ScopeSpans: []*tracepb.ScopeSpans{scope},
		})
	}
	return data
}

func (r Request) encode(s *span) *tracepb.Span {
	// An odd factor scatters the ids and keeps them distinct.
	id := (r.seed<<20 + uint64(s.index) + 1) * 0x9e3779b97f4a7c15
	group := r.group
	if s.delivery != nil {
		group = s.delivery.tenure.partition.stream.Group
	}
	out := &tracepb.Span{
		TraceId:           binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, id), r.seed),
		SpanId:            binary.BigEndian.AppendUint64(nil, id),
		Name:              s.name(),
		Kind:              tracepb.Span_SPAN_KIND_CLIENT,
		StartTimeUnixNano: uint64(s.process.clock(s.start()).UnixNano()),
		EndTimeUnixNano:   uint64(s.process.clock(s.ended).UnixNano()),
		Attributes:        append(s.attributes(), text(schema.AttrSystem, schema.SystemKafka), text(schema.AttrGroup, group)),
	}
	if s.op == schema.OpProcess {
		out.Kind = tracepb.Span_SPAN_KIND_CONSUMER
	}
	if s.outcome == schema.Failed {
		out.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR}
	}
	return out
}

// clock is what p's clock shows at a true time.
func (p *process) clock(at time.Duration) time.Time { return epoch.Add(at + p.skew) }

func (s *span) name() string {
	if s.op == opClose {
		return schema.EventClose
	}
	return s.op.String()
}

func (s *span) attributes() []*commonpb.KeyValue {
	p := s.process
	all := make([]*commonpb.KeyValue, 0, 8)
	if p.numbersSpans {
		all = append(all, number(schema.AttrSeq, s.seq))
	}
	if s.op == opClose {
		return append(all, text(schema.AttrEvent, schema.EventClose))
	}
	stream := s.delivery.tenure.partition.stream
	all = append(all, text(schema.AttrTopic, stream.Topic), text(schema.AttrPartition, strconv.Itoa(int(stream.Partition))))
	switch s.op {
	case schema.OpPoll:
		return append(all, text(schema.AttrOperation, schema.OperationReceive), offsets(rangesOf(s.records)))
	case schema.OpProcess:
		all = append(all, text(schema.AttrOperation, schema.OperationProcess), text(schema.AttrOutcome, s.outcome.String()))
		if s.message != nil {
			return append(all, s.ties()...)
		}
		if len(s.records) == 1 && p.unitSize == 1 {
			return append(all, number(schema.AttrOffset, s.records[0]))
		}
		return append(all, offsets(rangesOf(s.records)))
	case schema.OpCommit:
		all = append(all, text(schema.AttrOperation, schema.OperationSettle))
		if !p.usesStatus || s.outcome == schema.RolledBack || s.outcome == schema.Unknown {
			all = append(all, text(schema.AttrOutcome, s.outcome.String()))
		}
		if p.namesLastRecord && s.offset > 0 {
			return append(all, number(schema.AttrOffset, s.offset-1))
		}
		return append(all, number(schema.AttrCommitOffset, s.offset))
	default:
		return append(all, text(schema.AttrEvent, schema.EventRelease), number(schema.AttrPosition, s.offset))
	}
}

func text(key, value string) *commonpb.KeyValue {
	return &commonpb.KeyValue{Key: key, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: value}}}
}

func number(key string, value uint64) *commonpb.KeyValue {
	return &commonpb.KeyValue{Key: key, Value: intValue(value)}
}

func intValue(value uint64) *commonpb.AnyValue {
	return &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: int64(value)}}
}

func offsets(records schema.Ranges) *commonpb.KeyValue {
	pairs := &commonpb.ArrayValue{}
	for _, r := range records {
		pairs.Values = append(pairs.Values, intValue(r.Start), intValue(r.End))
	}
	return &commonpb.KeyValue{Key: schema.AttrOffsets, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_ArrayValue{ArrayValue: pairs}}}
}

package recorder

import (
	"context"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/commitaudit/commitaudit/schema"
)

const scope = "github.com/commitaudit/commitaudit/exporters/recorder"

// opClose marks the one span that is about no partition.
const opClose schema.Op = 0

// span is the compact form in which evidence waits to be exported.
type span struct {
	op         schema.Op
	outcome    schema.Outcome
	partition  Partition
	offsets    schema.Ranges
	position   uint64 // of a commit or a release
	start, end int64
	seq        int64
	parent     *trace.SpanContext
}

// size is roughly the memory that s takes in the queue.
func (s *span) size() int { return 192 + len(s.partition.Topic) + 16*len(s.offsets) }

// encoder builds SDK spans with a TracerProvider of its own, so the application's
// sampler and span limits have no say. It is that provider's only SpanProcessor.
type encoder struct {
	tracer trace.Tracer
	common []attribute.KeyValue
	ended  []sdktrace.ReadOnlySpan
}

func newEncoder(instance *resource.Resource, group, cluster string) *encoder {
	e := &encoder{common: []attribute.KeyValue{
		attribute.String(schema.AttrSystem, schema.SystemKafka),
		text(schema.AttrGroup, group),
	}}
	if cluster != "" {
		e.common = append(e.common, text(schema.AttrCluster, cluster))
	}
	e.tracer = sdktrace.NewTracerProvider(
		sdktrace.WithResource(instance),
		sdktrace.WithSampler(sdktrace.AlwaysSample()),
		sdktrace.WithRawSpanLimits(sdktrace.SpanLimits{AttributeValueLengthLimit: -1, AttributeValueDepthLimit: -1, AttributeCountLimit: -1}),
		sdktrace.WithSpanProcessor(e),
	).Tracer(scope)
	return e
}

func (e *encoder) encode(spans []span) []sdktrace.ReadOnlySpan {
	e.ended = make([]sdktrace.ReadOnlySpan, 0, len(spans))
	for i := range spans {
		s := &spans[i]
		ctx := context.Background()
		if s.parent != nil {
			ctx = trace.ContextWithSpanContext(ctx, *s.parent)
		}
		name, kind, attributes := describe(s)
		_, started := e.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithTimestamp(time.Unix(0, s.start)),
			trace.WithAttributes(append(attributes, e.common...)...))
		if s.outcome == schema.Failed {
			started.SetStatus(codes.Error, "")
		}
		started.End(trace.WithTimestamp(time.Unix(0, s.end)))
	}
	return e.ended
}

func (e *encoder) OnEnd(s sdktrace.ReadOnlySpan)                 { e.ended = append(e.ended, s) }
func (*encoder) OnStart(context.Context, sdktrace.ReadWriteSpan) {}
func (*encoder) ForceFlush(context.Context) error                { return nil }
func (*encoder) Shutdown(context.Context) error                  { return nil }

func describe(s *span) (name string, kind trace.SpanKind, attributes []attribute.KeyValue) {
	attributes = append(make([]attribute.KeyValue, 0, 9), attribute.Int64(schema.AttrSeq, s.seq))
	if s.op == opClose {
		return schema.EventClose, trace.SpanKindInternal, append(attributes, attribute.String(schema.AttrEvent, schema.EventClose))
	}
	topic := text(schema.AttrTopic, s.partition.Topic)
	attributes = append(attributes, topic, attribute.String(schema.AttrPartition, strconv.Itoa(int(s.partition.ID))))
	outcome := attribute.String(schema.AttrOutcome, s.outcome.String())
	switch s.op {
	case schema.OpPoll:
		kind = trace.SpanKindClient
		attributes = append(attributes, attribute.String(schema.AttrOperation, schema.OperationReceive), pairs(s.offsets))
	case schema.OpProcess:
		kind = trace.SpanKindConsumer
		attributes = append(attributes, attribute.String(schema.AttrOperation, schema.OperationProcess), pairs(s.offsets), outcome)
	case schema.OpCommit:
		kind = trace.SpanKindClient
		attributes = append(attributes, attribute.String(schema.AttrOperation, schema.OperationSettle), attribute.Int64(schema.AttrCommitOffset, int64(s.position)), outcome)
	case schema.OpRelease:
		kind = trace.SpanKindInternal
		attributes = append(attributes, attribute.String(schema.AttrEvent, schema.EventRelease), attribute.Int64(schema.AttrPosition, int64(s.position)))
	case schema.OpDropped:
		kind = trace.SpanKindInternal
		attributes = append(attributes, attribute.String(schema.AttrEvent, schema.EventDropped), pairs(s.offsets))
	}
	return s.op.String() + " " + topic.Value.AsString(), kind, attributes
}

func pairs(offsets schema.Ranges) attribute.KeyValue {
	flat := make([]int64, 0, 2*len(offsets))
	for _, r := range offsets {
		flat = append(flat, int64(r.Start), int64(r.End))
	}
	return attribute.Int64Slice(schema.AttrOffsets, flat)
}

// text repairs invalid UTF-8, which protobuf would refuse on every retry.
func text(key, value string) attribute.KeyValue {
	return attribute.String(key, strings.ToValidUTF8(value, "\uFFFD"))
}

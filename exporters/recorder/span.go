package recorder

import (
	"context"
	"crypto/sha256"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/commitaudit/commitaudit/exporters/internal/journal"
	"github.com/commitaudit/commitaudit/schema"
)

const scope = "github.com/commitaudit/commitaudit/exporters/recorder"

// The spans that end a run's evidence. Journals store these values.
const (
	opClose schema.Op = 0
	// opRunning names the records whose handlers a kill caught. Without any, it says that they are not known.
	opRunning schema.Op = 100
	opKilled  schema.Op = 101
)

var endings = map[schema.Op]string{opClose: schema.EventClose, opRunning: schema.EventRunning, opKilled: schema.EventKilled}

// span is the compact form in which evidence waits to be exported.
type span struct {
	op                  schema.Op
	outcome             schema.Outcome
	forwarding, inDoubt bool
	partition           Partition
	offsets             schema.Ranges
	packed              []byte // schema.AttrAttempts, which is sent instead of offsets
	position            uint64 // of a commit or a release
	start, end          int64
	seq                 int64
	parent              *trace.SpanContext
	origin, copy        *schema.Record
	entry               journal.Entry
}

// size is roughly the memory that s takes in the queue.
func (s *span) size() int {
	size := 192 + len(s.partition.Topic) + 16*len(s.offsets) + len(s.packed)
	for _, place := range [...]*schema.Record{s.origin, s.copy} {
		if place != nil {
			size += 64 + len(place.Cluster) + len(place.Group) + len(place.Topic)
		}
	}
	return size
}

// encoder builds SDK spans with a TracerProvider of its own, so the application's
// sampler and span limits have no say. It is that provider's only SpanProcessor, and its IDGenerator.
type encoder struct {
	tracer trace.Tracer
	common []attribute.KeyValue
	pairs  func(schema.Ranges) attribute.KeyValue
	ended  []sdktrace.ReadOnlySpan
	// seed begins with the run's id, and ids holds those of the span at hand.
	seed []byte
	ids  [sha256.Size]byte
}

func newEncoder(of *run, pairs func(schema.Ranges) attribute.KeyValue) *encoder {
	e := &encoder{pairs: pairs, seed: append(make([]byte, 0, 512), of.ID...), common: []attribute.KeyValue{
		attribute.String(schema.AttrSystem, schema.SystemKafka),
		text(schema.AttrGroup, of.Group),
	}}
	if of.Cluster != "" {
		e.common = append(e.common, text(schema.AttrCluster, of.Cluster))
	}
	e.tracer = sdktrace.NewTracerProvider(
		sdktrace.WithResource(of.resource()),
		sdktrace.WithIDGenerator(e),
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
		// Ids follow from the run and the span, so that a journal's span is the one that its run may have sent.
		e.ids = sha256.Sum256(append(appendNumbers(e.seed, uint64(s.seq), uint64(s.start), uint64(s.partition.ID)), s.partition.Topic...))
		name, kind, attributes := e.describe(s)
		_, started := e.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithTimestamp(time.Unix(0, s.start)),
			trace.WithAttributes(append(attributes, e.common...)...))
		if s.outcome == schema.Failed {
			started.SetStatus(codes.Error, "")
		}
		started.End(trace.WithTimestamp(time.Unix(0, s.end)))
	}
	return e.ended
}

func (e *encoder) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	return trace.TraceID(e.ids[8:]), e.NewSpanID(ctx, trace.TraceID{})
}

func (e *encoder) NewSpanID(context.Context, trace.TraceID) trace.SpanID {
	return trace.SpanID(e.ids[:])
}

func (e *encoder) OnEnd(s sdktrace.ReadOnlySpan)                 { e.ended = append(e.ended, s) }
func (*encoder) OnStart(context.Context, sdktrace.ReadWriteSpan) {}
func (*encoder) ForceFlush(context.Context) error                { return nil }
func (*encoder) Shutdown(context.Context) error                  { return nil }

func (e *encoder) describe(s *span) (name string, kind trace.SpanKind, attributes []attribute.KeyValue) {
	attributes = append(make([]attribute.KeyValue, 0, 9), attribute.Int64(schema.AttrSeq, s.seq))
	if endings[s.op] != "" && len(s.offsets) == 0 {
		return endings[s.op], trace.SpanKindInternal, append(attributes, attribute.String(schema.AttrEvent, endings[s.op]))
	}
	topic := text(schema.AttrTopic, s.partition.Topic)
	attributes = append(attributes, topic, attribute.String(schema.AttrPartition, strconv.Itoa(int(s.partition.ID))))
	outcome := attribute.String(schema.AttrOutcome, s.outcome.String())
	switch s.op {
	case opRunning:
		return schema.EventRunning + " " + topic.Value.AsString(), trace.SpanKindInternal, append(attributes, attribute.String(schema.AttrEvent, schema.EventRunning), e.pairs(s.offsets))
	case schema.OpPoll:
		kind = trace.SpanKindClient
		attributes = append(attributes, attribute.String(schema.AttrOperation, schema.OperationReceive), e.pairs(s.offsets))
	case schema.OpProcess:
		kind = trace.SpanKindConsumer
		attributes = e.describeAttempts(s, append(attributes, attribute.String(schema.AttrOperation, schema.OperationProcess), outcome))
	case schema.OpCommit:
		kind = trace.SpanKindClient
		attributes = append(attributes, attribute.String(schema.AttrOperation, schema.OperationSettle), attribute.Int64(schema.AttrCommitOffset, int64(s.position)), outcome)
	case schema.OpRelease:
		kind = trace.SpanKindInternal
		attributes = append(attributes, attribute.String(schema.AttrEvent, schema.EventRelease), attribute.Int64(schema.AttrPosition, int64(s.position)))
	case schema.OpDropped:
		kind = trace.SpanKindInternal
		attributes = append(attributes, attribute.String(schema.AttrEvent, schema.EventDropped), e.pairs(s.offsets))
	}
	return s.op.String() + " " + topic.Value.AsString(), kind, attributes
}

func (e *encoder) describeAttempts(s *span, attributes []attribute.KeyValue) []attribute.KeyValue {
	if len(s.packed) > 0 {
		attributes = append(attributes, attribute.ByteSlice(schema.AttrAttempts, s.packed))
	} else {
		attributes = append(attributes, e.pairs(s.offsets))
	}
	if s.forwarding {
		attributes = append(attributes, attribute.Bool(schema.AttrForwarding, true))
	}
	if s.inDoubt {
		attributes = append(attributes, attribute.Bool(schema.AttrInDoubt, true))
	}
	if s.origin != nil {
		attributes = append(attributes, text(schema.AttrOriginGroup, s.origin.Group))
		attributes = appendPlace(attributes, s.origin, schema.AttrOriginCluster, schema.AttrOriginTopic, schema.AttrOriginPartition, schema.AttrOriginOffset)
	}
	if s.copy != nil {
		attributes = appendPlace(attributes, s.copy, schema.AttrCopyCluster, schema.AttrCopyTopic, schema.AttrCopyPartition, schema.AttrCopyOffset)
	}
	return attributes
}

func appendPlace(attributes []attribute.KeyValue, at *schema.Record, cluster, topic, partition, offset string) []attribute.KeyValue {
	if at.Cluster != "" {
		attributes = append(attributes, text(cluster, at.Cluster))
	}
	return append(attributes, text(topic, at.Topic), attribute.Int(partition, int(at.Partition)), attribute.Int64(offset, int64(at.Offset)))
}

func text(key, value string) attribute.KeyValue { return attribute.String(key, validText(value)) }

// validText repairs invalid UTF-8, which protobuf would refuse on every retry.
func validText(value string) string { return strings.ToValidUTF8(value, "\uFFFD") }

package recorder

import (
	"encoding/binary"
	"errors"

	"go.opentelemetry.io/otel/trace"

	"github.com/commitaudit/commitaudit/schema"
)

// An entry of the journal is a span. That of an open batch goes on with a step for each call that added
// to it, and that of a partition's running handlers with a number for each one that started or ended.

const (
	isForwarding = 1 << iota
	isInDoubt
	hasParent
	hasOrigin
	hasCopy
)

var errEntry = errors.New("it is damaged: an entry is malformed")

func appendNumbers(entry []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		entry = binary.AppendUvarint(entry, n)
	}
	return entry
}

func appendText[T string | []byte](entry []byte, text T) []byte {
	return append(appendNumbers(entry, uint64(len(text))), text...)
}

func appendSpan(entry []byte, s *span) []byte {
	var marks uint64
	for bit, set := range [...]bool{s.forwarding, s.inDoubt, s.parent != nil, s.origin != nil, s.copy != nil} {
		if set {
			marks |= 1 << bit
		}
	}
	entry = appendNumbers(entry, uint64(s.op), uint64(s.outcome), marks, uint64(s.partition.ID), s.position,
		uint64(s.start), uint64(s.end-s.start), uint64(s.seq), uint64(len(s.offsets)))
	var past uint64
	for _, r := range s.offsets {
		entry, past = appendNumbers(entry, r.Start-past, r.Len()), r.End
	}
	entry = appendText(appendText(entry, s.partition.Topic), s.packed)
	if p := s.parent; p != nil {
		traceID, spanID := p.TraceID(), p.SpanID()
		entry = appendText(appendText(appendText(entry, traceID[:]), spanID[:]), p.TraceState().String())
		entry = appendNumbers(entry, uint64(p.TraceFlags()))
	}
	for _, at := range [...]*schema.Record{s.origin, s.copy} {
		if at != nil {
			entry = appendNumbers(appendText(appendText(appendText(entry, at.Cluster), at.Group), at.Topic), uint64(at.Partition), at.Offset)
		}
	}
	return entry
}

// step is one addition to an open batch.
type step struct {
	offsets        schema.Range
	at             int64
	key, operation uint64
}

func appendStep(entry []byte, previous, next *step) []byte {
	entry = binary.AppendVarint(entry, int64(next.offsets.Start-previous.offsets.End))
	return appendNumbers(entry, next.offsets.Len(), uint64(next.at-previous.at), next.key, next.operation)
}

// entryReader reads zeros once it has failed.
type entryReader struct {
	rest []byte
	err  error
}

func (r *entryReader) fail() { r.rest, r.err = nil, errEntry }

func (r *entryReader) number() uint64 {
	value, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return value
}

func (r *entryReader) bytes() (text []byte) {
	if n := r.number(); n <= uint64(len(r.rest)) {
		text, r.rest = r.rest[:n], r.rest[n:]
	} else {
		r.fail()
	}
	return text
}

func (r *entryReader) span() span {
	s := span{op: schema.Op(r.number()), outcome: schema.Outcome(r.number())}
	marks := r.number()
	s.forwarding, s.inDoubt = marks&isForwarding != 0, marks&isInDoubt != 0
	s.partition.ID, s.position, s.start = int32(r.number()), r.number(), int64(r.number())
	s.end, s.seq = s.start+int64(r.number()), int64(r.number())
	var past uint64
	for n := r.number(); n > 0 && r.err == nil; n-- {
		start := past + r.number()
		past = start + r.number()
		s.offsets = append(s.offsets, schema.Range{Start: start, End: past})
	}
	s.partition.Topic, s.packed = string(r.bytes()), r.bytes()
	if marks&hasParent != 0 {
		var parent trace.SpanContextConfig
		copy(parent.TraceID[:], r.bytes())
		copy(parent.SpanID[:], r.bytes())
		parent.TraceState, _ = trace.ParseTraceState(string(r.bytes())) // It was valid when it was written.
		parent.TraceFlags = trace.TraceFlags(r.number())
		s.parent = new(trace.NewSpanContext(parent))
	}
	if marks&hasOrigin != 0 {
		s.origin = r.record()
	}
	if marks&hasCopy != 0 {
		s.copy = r.record()
	}
	if s.outcome > schema.Unknown || s.op > schema.OpDropped && s.op != opRunning {
		r.fail()
	}
	return s
}

func (r *entryReader) record() *schema.Record {
	return &schema.Record{
		Stream: schema.Stream{Cluster: string(r.bytes()), Group: string(r.bytes()), Topic: string(r.bytes()), Partition: int32(r.number())},
		Offset: r.number(),
	}
}

// batch makes the span that a cut would have made of the steps after s.
func (r *entryReader) batch(s span) span {
	var b batch
	last := step{at: s.start}
	for len(r.rest) > 0 {
		zigzag := r.number()
		start := last.offsets.End + (zigzag>>1 ^ -(zigzag & 1))
		last = step{schema.Range{Start: start, End: start + r.number()}, last.at + int64(r.number()), r.number(), r.number()}
		if last.offsets.Empty() || b.overlaps(last.offsets) {
			r.fail()
			break
		}
		b.add(last)
	}
	cut := b.take(s.op, s.outcome)
	cut.partition = s.partition
	return cut
}

package otlp

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/commitaudit/commitaudit/schema"
)

type claimKind uint8

const (
	// claimsNothing is a span that is only counted, and may carry a sequence number.
	claimsNothing claimKind = iota
	claimsOffsets
	claimsClose
	claimsObservation
)

// claim is what one span says. It waits for the span's scope and resource,
// which may follow the span on the wire.
type claim struct {
	kind     claimKind
	consumer bool
	// inNoRun keeps the sequence number out of the instance's presence.
	inNoRun bool
	// event lacks its range: there is one event for each of builder.ranges[from:to].
	event    schema.Event
	from, to int
	// stream indexes builder.streams.
	stream int
	// chunk indexes the batch's chunks once the claim is accepted.
	chunk    int
	accepted bool
	observed *observation
	// problem is why the span is rejected.
	problem error
	at      int64
	// alsoRejected counts later spans that are rejected and say nothing else.
	alsoRejected int64
}

func (c *claim) period() schema.Period {
	return schema.Period{From: c.event.Began, Until: c.event.Ended}
}

// endSpan takes the span that a decoder has just filled.
func (b *builder) endSpan() {
	s := &b.span
	b.tally.Spans++
	c := claim{consumer: s.fromConsumer(), problem: s.flaw, at: s.at}
	switch {
	case b.fromFile && s.observes():
		c.kind = claimsObservation
		if c.problem == nil {
			c.observed, c.problem = s.observation()
		}
		b.claims = append(b.claims, c)
		return
	case c.consumer && s.closes():
		c.kind = claimsClose
	case c.consumer && s.namesOffsets():
		c.kind = claimsOffsets
	case s.flaw == nil && !s.has(fieldSeq):
		return
	case s.flaw != nil && !c.consumer && len(b.claims) > b.scopeStart && b.claims[len(b.claims)-1].problem != nil:
		// Such a span can be two bytes long, far less than a claim of its own.
		b.claims[len(b.claims)-1].alsoRejected++
		return
	}

	period, badPeriod := s.period()
	seq, badSeq := s.seq()
	c.event.Began, c.event.Ended = period.From, period.Until
	if badPeriod == nil {
		c.event.Seq = seq
	}
	if c.kind != claimsNothing {
		badSpanID := copyID(c.event.SpanID[:], s.spanID, "spanId")
		badTraceID := copyID(c.event.TraceID[:], s.traceID, "traceId")
		c.problem = cmp.Or(c.problem, badSpanID, badTraceID, badPeriod, badSeq)
	}
	if c.kind == claimsOffsets && c.problem == nil {
		c.problem = b.readOffsets(&c)
	}
	b.claims = append(b.claims, c)
}

// readOffsets fills in what the span did, and to which records.
func (b *builder) readOffsets(c *claim) (err error) {
	s, event := &b.span, &c.event
	if event.Op, err = s.op(); err != nil {
		return err
	}
	if event.Outcome, err = s.outcome(event.Op); err != nil {
		return err
	}
	if event.Op == schema.OpProcess && !s.has(fieldOutcome) {
		event.Flags = schema.Stock
	}
	c.from = len(b.ranges)
	if b.ranges, err = s.appendRanges(b.ranges, event.Op); err != nil {
		return err
	}
	if c.to = len(b.ranges); c.to == c.from {
		return fmt.Errorf("%s is empty, and the span's other offset does not fit a %s span", schema.AttrOffsets, event.Op)
	}
	c.stream, err = b.internStream()
	return err
}

// internStream finds the span's stream, and allocates only for a new one.
func (b *builder) internStream() (int, error) {
	// 0xff ends each name in the key, since valid UTF-8 never holds it.
	const separator = 0xff
	var ends [3]int
	key := b.streamKey[:0]
	for i, f := range [...]field{fieldCluster, fieldGroup, fieldTopic} {
		var err error
		if key, err = b.span.appendName(key, f); err != nil {
			return 0, err
		}
		ends[i] = len(key)
		key = append(key, separator)
	}
	if ends[2] == ends[1]+1 {
		return 0, missing(fieldTopic)
	}
	partition, err := b.span.natural(fieldPartition, math.MaxInt32)
	if err != nil {
		return 0, err
	}
	b.streamKey = binary.BigEndian.AppendUint32(key, uint32(partition))

	index, known := b.streamIndex[string(b.streamKey)]
	if !known {
		names := string(b.streamKey)
		index = len(b.streams)
		b.streamIndex[names] = index
		b.streams = append(b.streams, spanStream{Stream: schema.Stream{
			Cluster:   cmp.Or(names[:ends[0]], schema.DefaultCluster),
			Group:     names[ends[0]+1 : ends[1]],
			Topic:     names[ends[1]+1 : ends[2]],
			Partition: int32(partition),
		}})
	}
	return index, nil
}

package otlp

import (
	"fmt"

	"github.com/commitaudit/commitaudit/schema"
)

type claimKind uint8

const (
	// claimsNothing is a span that is only counted, and may carry a sequence number.
	claimsNothing claimKind = iota
	claimsOffsets
	claimsClose
	claimsKill
	claimsRunning
	claimsObservation
)

// claim is what one span says. It waits for the span's scope and resource,
// which may follow the span on the wire.
type claim struct {
	kind     claimKind
	consumer bool
	// inNoRun keeps the sequence number out of the instance's presence.
	inNoRun bool
	// listener is set for a span with keyListener.
	listener bool
	// source is where the offsets were found. Outside the span's own attributes, they count only if its dialect agrees.
	source OffsetSource
	// laterLink is set on all but the first of the claims of a batch span, which has one for each link.
	laterLink bool
	// sent marks a producer's span that may be a dead letter, and toRetry one whose topic suggests so.
	sent, toRetry bool
	// event lacks its range: there is one event for each of builder.ranges[from:to].
	event    schema.Event
	from, to int
	// There is also one for each of builder.attempts[packedFrom:packedTo].
	packedFrom, packedTo int
	ties                 *ties
	// stream indexes builder.streams.
	stream int
	// chunk indexes the batch's chunks once the claim is accepted.
	chunk    int
	accepted bool
	observed *observation
	// problem is why the span is rejected.
	problem error
	at      int
	// alsoRejected counts later spans that are rejected and say nothing else.
	alsoRejected int64
}

func (c *claim) period() schema.Period {
	return schema.Period{From: c.event.Began, Until: c.event.Ended}
}

func (c *claim) events() int { return c.to - c.from + c.packedTo - c.packedFrom }

// endSpan takes the span that a decoder has just filled.
func (b *builder) endSpan() {
	s := &b.span
	b.tally.Spans++
	if s.unrelated() {
		b.census.spans++
		return
	}
	claims, ranges, attempts := len(b.claims), len(b.ranges), len(b.attempts)
	b.claimSpan()
	if len(b.claims) == claims+1 && b.claims[claims].problem != nil {
		b.ranges, b.attempts = b.ranges[:ranges], b.attempts[:attempts]
	}
	b.events += max(len(b.claims)-claims, len(b.ranges)-ranges+len(b.attempts)-attempts)
	b.weigh()
}

func (b *builder) claimSpan() {
	s := &b.span
	c := claim{consumer: s.fromConsumer(), problem: s.flaw, at: s.at, listener: s.has(fieldListener)}
	if c.consumer && s.flaw == nil {
		c.source = s.findOffset()
	} else if s.flaw == nil && s.sends() {
		c.sent = copyID(c.event.TraceID[:], s.traceID, "traceId") == nil
		c.toRetry = suggestsRetry(s.word(fieldTopic))
	}
	b.census.countSpan(s, &c)
	switch {
	case b.fromFile && s.observes():
		c.kind = claimsObservation
		if c.problem == nil {
			c.observed, c.problem = s.observation()
		}
		b.claims = append(b.claims, c)
		return
	case c.consumer && s.is(schema.EventClose):
		c.kind = claimsClose
	case c.consumer && s.is(schema.EventKilled):
		c.kind = claimsKill
	case c.consumer && s.is(schema.EventRunning):
		c.kind = claimsRunning
	case c.consumer && (s.namesOffsets() || c.source == InLinks):
		c.kind = claimsOffsets
	case s.flaw == nil && !s.has(fieldSeq) && !c.sent:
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
	} else {
		c.sent = false
	}
	if c.kind != claimsNothing {
		badSpanID := copyID(c.event.SpanID[:], s.spanID, "spanId")
		badTraceID := copyID(c.event.TraceID[:], s.traceID, "traceId")
		// cmp.Or would compare each through the runtime.
		for _, err := range [...]error{badSpanID, badTraceID, badPeriod, badSeq} {
			if c.problem == nil {
				c.problem = err
			}
		}
	}
	if c.kind == claimsOffsets && c.problem == nil {
		if c.source == InLinks {
			b.claimLinks(c)
			return
		}
		c.problem = b.readOffsets(&c)
	}
	if c.kind == claimsRunning && c.problem == nil && s.namesOffsets() {
		c.problem = b.readRunning(&c)
	}
	b.claims = append(b.claims, c)
}

// translate makes c say what its span means in a dialect.
func (c *claim) translate(d *Dialect) {
	if d.Process == ProvesNothing {
		*c = claim{}
		return
	}
	event := &c.event
	if c.source != InAttribute && c.source != d.Offsets || d.Receive == ProvesNothing && event.Op == schema.OpPoll {
		c.kind, c.problem = claimsNothing, nil
		return
	}
	if event.Op == schema.OpPoll && d.Receive == HandlerDone {
		event.Op, event.Flags = schema.OpProcess, event.Flags|schema.Stock
	}
	switch {
	case event.Op == schema.OpPoll && d.Process == NoSpan:
		event.Flags |= schema.ReceiptOnly
	case event.Flags&schema.Stock == 0:
	case c.source == InLinks && event.Outcome == schema.Failed:
		// The span does not say which of its records failed.
		event.Op, event.Outcome, event.Flags, event.Ended = schema.OpPoll, schema.OK, 0, event.Began
	default:
		event.Flags |= d.flags()
	}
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
	if s.sampled {
		event.Flags |= schema.Sampled
	}
	c.from = len(b.ranges)
	if b.ranges, err = s.appendRanges(b.ranges, event.Op); err != nil {
		return err
	}
	c.to = len(b.ranges)
	if s.has(fieldAttempts) {
		if err = b.readAttempts(c); err != nil {
			return err
		}
	}
	if c.events() == 0 {
		return fmt.Errorf("%s is empty, and the span's other offset does not fit a %s span", schema.AttrOffsets, event.Op)
	}
	if err = b.readMarks(c); err != nil {
		return err
	}
	c.stream, err = b.internStream(s)
	return err
}

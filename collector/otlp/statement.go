package otlp

import (
	"fmt"

	"github.com/commitaudit/commitaudit/schema"
)

type statementKind uint8

const (
	// statesNothing is a span that is only counted, and may carry a sequence number.
	statesNothing statementKind = iota
	statesOffsets
	statesClose
	statesKill
	statesRunning
	statesObservation
)

// statement is what one span says. It waits for the span's scope and resource,
// which may follow the span on the wire.
type statement struct {
	kind     statementKind
	consumer bool
	// inNoRun keeps the sequence number out of the instance's presence.
	inNoRun bool
	// listener is set for a span with keyListener.
	listener bool
	// source is where the offsets were found. Outside the span's own attributes, they count only if its dialect agrees.
	source offsetSource
	// laterLink is set on all but the first of the statements of a batch span, which has one for each link.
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
	// chunk indexes the batch's chunks once the statement is accepted.
	chunk    int
	accepted bool
	observed *observation
	// problem is why the span is rejected.
	problem error
	at      int
	// alsoRejected counts later spans that are rejected and say nothing else.
	alsoRejected int64
}

func (st *statement) period() schema.Period {
	return schema.Period{From: st.event.Began, Until: st.event.Ended}
}

func (st *statement) events() int { return st.to - st.from + st.packedTo - st.packedFrom }

// endSpan takes the span that a decoder has just filled.
func (b *builder) endSpan() {
	s := &b.span
	b.tally.Spans++
	if s.unrelated() {
		b.census.spans++
		return
	}
	statements, ranges, attempts := len(b.statements), len(b.ranges), len(b.attempts)
	b.addSpanStatements()
	if len(b.statements) == statements+1 && b.statements[statements].problem != nil {
		b.ranges, b.attempts = b.ranges[:ranges], b.attempts[:attempts]
	}
	b.events += max(len(b.statements)-statements, len(b.ranges)-ranges+len(b.attempts)-attempts)
	b.weigh()
}

func (b *builder) addSpanStatements() {
	s := &b.span
	st := statement{consumer: s.fromConsumer(), problem: s.flaw, at: s.at, listener: s.has(fieldListener)}
	if st.consumer && s.flaw == nil {
		st.source = s.findOffset()
	} else if s.flaw == nil && s.sends() {
		st.sent = copyID(st.event.TraceID[:], s.traceID, "traceId") == nil
		st.toRetry = suggestsRetry(s.word(fieldTopic))
	}
	b.census.countSpan(s, &st)
	switch {
	case b.fromFile && s.observes():
		st.kind = statesObservation
		if st.problem == nil {
			st.observed, st.problem = s.observation()
		}
		b.statements = append(b.statements, st)
		return
	case st.consumer && s.is(schema.EventClose):
		st.kind = statesClose
	case st.consumer && s.is(schema.EventKilled):
		st.kind = statesKill
	case st.consumer && s.is(schema.EventRunning):
		st.kind = statesRunning
	case st.consumer && (s.namesOffsets() || st.source == inLinks):
		st.kind = statesOffsets
	case s.flaw == nil && !s.has(fieldSeq) && !st.sent:
		return
	case s.flaw != nil && !st.consumer && len(b.statements) > b.scopeStart && b.statements[len(b.statements)-1].problem != nil:
		// Such a span can be two bytes long, far less than a statement of its own.
		b.statements[len(b.statements)-1].alsoRejected++
		return
	}

	period, badPeriod := s.period()
	seq, badSeq := s.seq()
	st.event.Began, st.event.Ended = period.From, period.Until
	if badPeriod == nil {
		st.event.Seq = seq
	} else {
		st.sent = false
	}
	if st.kind != statesNothing {
		badSpanID := copyID(st.event.SpanID[:], s.spanID, "spanId")
		badTraceID := copyID(st.event.TraceID[:], s.traceID, "traceId")
		// cmp.Or would compare each through the runtime.
		for _, err := range [...]error{badSpanID, badTraceID, badPeriod, badSeq} {
			if st.problem == nil {
				st.problem = err
			}
		}
	}
	if st.kind == statesOffsets && st.problem == nil {
		if st.source == inLinks {
			b.addLinkStatements(st)
			return
		}
		st.problem = b.readOffsets(&st)
	}
	if st.kind == statesRunning && st.problem == nil && s.namesOffsets() {
		st.problem = b.readRunning(&st)
	}
	b.statements = append(b.statements, st)
}

// translate makes st say what its span means in a dialect.
func (st *statement) translate(d *Dialect) {
	if d.Process == provesNothing {
		*st = statement{}
		return
	}
	event := &st.event
	if st.source != inAttribute && st.source != d.Offsets || d.Receive == provesNothing && event.Op == schema.OpPoll {
		st.kind, st.problem = statesNothing, nil
		return
	}
	if event.Op == schema.OpPoll && d.Receive == handlerDone {
		event.Op, event.Flags = schema.OpProcess, event.Flags|schema.Stock
	}
	switch {
	case event.Op == schema.OpPoll && d.Process == noSpan:
		event.Flags |= schema.ReceiptOnly
	case event.Flags&schema.Stock == 0:
	case st.source == inLinks && event.Outcome == schema.Failed:
		// The span does not say which of its records failed.
		event.Op, event.Outcome, event.Flags, event.Ended = schema.OpPoll, schema.OK, 0, event.Began
	default:
		event.Flags |= d.flags()
	}
}

// readOffsets fills in what the span did, and to which records.
func (b *builder) readOffsets(st *statement) (err error) {
	s, event := &b.span, &st.event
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
	st.from = len(b.ranges)
	if b.ranges, err = s.appendRanges(b.ranges, event.Op); err != nil {
		return err
	}
	st.to = len(b.ranges)
	if s.has(fieldAttempts) {
		if err = b.readAttempts(st); err != nil {
			return err
		}
	}
	if st.events() == 0 {
		return fmt.Errorf("%s is empty, and the span's other offset does not fit a %s span", schema.AttrOffsets, event.Op)
	}
	if err = b.readMarks(st); err != nil {
		return err
	}
	st.stream, err = b.internStream(s)
	return err
}

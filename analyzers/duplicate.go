package analyzers

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/broker"
	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/rule"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

var duplicate = &rule.Kind{
	Name: schema.Duplicate, Severity: schema.Warning,
	Doc: "Two or more attempts at a record ended `ok`. A retry after a failure or a rollback is not a duplicate. " +
		"Where the emitter never shows failures, a repeat may be such a retry, so the finding is `probable` and only info.",
	Causes: []rule.Cause{
		{Name: crashBeforeCommit, Words: "went silent before it had committed", Doc: "The first consumer went silent before it committed.",
			Advice: "Make the handler idempotent; more frequent commits shrink the repeat."},
		{Name: rebalance, Words: "stopped or lost the partition before it had committed", Doc: "It gave the partition up, closed, or read again before it committed.",
			Advice: "Finish and commit work in the revoke callback, and make the handler idempotent."},
		{Name: failedCommit, Words: "its commit failed", Doc: "Its commit was refused or not answered.",
			Advice: "Check commit errors and keep each batch within the poll interval; make the handler idempotent."},
		{Name: offByOne, InCode: true, Words: "committed the last offset processed, not the next one to read",
			Doc: "It committed the last offset that it had processed, not the next one to read.", Advice: commitPlusOne},
		{Name: wentBack, Words: "the read position went back", Doc: "The position went back after the commit.",
			Advice: "Find what moved the position back; if it was meant, make sure that the handler is idempotent."},
		{Name: broker.OperatorReset, Words: "the group's offset was reset", Doc: "Somebody reset the group's offset. This is only info.", Advice: ifResetWasMeant},
		{Name: repeatedAttempt, InCode: true, Words: "the handler ran again after it had succeeded", Doc: "The handler ran again in the same delivery.",
			Advice: "Stop retrying a record once it has succeeded, and report each attempt once."},
		{Name: handlerRunning, Doc: "The first consumer died in the handler, which may have done the work. This is `probable`, and only info.",
			Advice: "Check the sink for a second effect, and make the handler idempotent."},
		{Name: repeatedCopy, InCode: true, Words: "another copy was delivered too",
			Doc:    "The record succeeded in two places: itself and a copy, or two copies. Another group that reads a dead letter repeats nothing, unless it succeeds at two copies.",
			Advice: "Redrive each record once, and make the handler idempotent on the record's origin."},
		{Name: sameOperation,
			Doc: "Its operation id had already succeeded at another offset, in any topic of the group. The finding names the later records. " +
				"Successes of other groups do not count, nor do those of a transaction in doubt.",
			Advice: "Check whether the producer sent the operation twice, and have the sink refuse an id that it has applied."},
	},
	Excuses: []rule.Excuse{
		rule.Replays.Only("unless the cause is `operator_reset` or `handler_running`", func(f rule.Fault) bool { return f.Cause != broker.OperatorReset && f.Cause != handlerRunning }),
		rule.IdempotentSink,
	},
	State: []stream.AnyMarker{repeatedMarks, repeatedCopyMarks, sameOperationMarks},
	Rule:  judgeDuplicates,
	Summary: func(d *rule.Draft, cause rule.Cause) string {
		switch d.Cause {
		case handlerRunning:
			return fmt.Sprintf("%s died while its handler was running on %s, which another delivery processed: the work may have been done twice.", d.Who(), d.Ranges)
		case sameOperation:
			return fmt.Sprintf("%s processed %s under %s that had already succeeded at another offset%s.", d.Who(), d.Ranges, d.Number("an operation id", "operation ids"), d.Cite("%d repeats %s"))
		}
		return fmt.Sprintf("%s processed %s, but %s, so %s did the work again.", d.Who(), d.Ranges, cause.Words, cmp.Or(d.WhoElse(), "the same instance"))
	},
}

const (
	crashBeforeCommit schema.Cause = "crash_before_commit"
	rebalance         schema.Cause = "rebalance"
	failedCommit      schema.Cause = "failed_commit"
	offByOne          schema.Cause = "off_by_one_commit"
	wentBack          schema.Cause = "rewind"
	repeatedAttempt   schema.Cause = "repeated_attempt"
	repeatedCopy      schema.Cause = "repeated_copy"
	sameOperation     schema.Cause = "same_operation"
	commitPlusOne                  = "Commit the last processed offset plus one."
)

// repeat is the fact of records that succeeded more than once, with the reason for the first repeat.
type repeat struct {
	cause schema.Cause
	// stock is set where the first success may have been a failure, and inDoubt where a transaction may have aborted.
	stock, inDoubt bool
	// reread is set when the holder read the records again, and returned when it polled on before its commit.
	reread, returned bool
	// inverted is set where the repeat, by the raw clocks, is instead a replay that has yet to commit.
	inverted bool
}

func (r *repeat) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list, "Cause", &r.cause, "Stock", &r.stock, "Probable", &r.inDoubt, "Reread", &r.reread, "Returned", &r.returned, "Inverted", &r.inverted)
}

var repeatedMarks = &stream.Marker[repeat]{OnRun: markRepeated, Table: marks.Table[repeat]{
	Name: "repeated",
	Awaits: func(m *marks.Mark[repeat], sender schema.ID) int64 {
		switch sender {
		case m.Holder:
			return m.HolderUntil
		case m.Other:
			return m.OtherUntil
		}
		return schema.LongAgo
	},
	ReadTwice: func(repeat) bool { return true },
}}

func markRepeated(run *sweep.Run, into marks.Writer[repeat]) {
	var first, second *sweep.Delivery
	for i := range run.Deliveries {
		switch d := &run.Deliveries[i]; {
		case d.Successes == 0:
		case first == nil || run.CameFirst(d, first):
			first, second = d, first
		case second == nil || run.CameFirst(d, second):
			second = d
		}
	}
	if first == nil || (second == nil && first.Successes == 1) {
		return
	}
	f, m := repeat{cause: repeatedAttempt}, marks.Basis{Holder: first.By.ID, Day: first.Day}
	if second == nil {
		second = first
	} else {
		f = repeat{cause: repeatCause(first, second, run.Skew), reread: first.By == second.By, returned: first.Returned(), inverted: second.Cover != nil && second.Cover.Began < first.Began}
		m.HolderUntil = first.KnownBy()
		if !f.reread {
			m.OtherUntil = second.KnownBy()
		}
	}
	f.stock, m.Other = first.HidesFailure || second.HidesFailure, second.By.ID
	m.Period = schema.Period{From: min(first.Disposal.Ended, second.Last.Ended), Until: max(first.Disposal.Ended, second.Last.Ended)}
	into.Add(f, m, run.Records)
}

func repeatCause(first, second *sweep.Delivery, skew int64) schema.Cause {
	// A holder that polled on before its commit may have been away while the other worked.
	committed := first.Cover != nil && first.Cover.Outcome == schema.OK
	switch {
	case committed && (first.By == second.By || first.Cover.Began < second.Began-skew || !first.Returned() || first.By.Rewound.Contains(first.Offset)):
		return wentBack
	case first.OffByOne():
		return offByOne
	case first.Refused():
		return failedCommit
	case first.Cover != nil || first.Release != nil:
		return rebalance
	}
	return crashBeforeCommit
}

// repeatedCopyMarks holds the records that succeeded in two places. Two successes in one are a duplicate there.
var repeatedCopyMarks = &stream.Marker[repeat]{Table: marks.Table[repeat]{Name: "repeated_copy"}, OnJourney: func(run *sweep.Run, into marks.Writer[repeat]) {
	if !slices.ContainsFunc(run.Journey.Attempts, sweep.Entry.Linked) {
		return
	}
	firsts := map[string]sweep.Entry{}
	for _, w := range run.Journey.Attempts {
		if w.Outcome != schema.OK {
			continue
		}
		if first, found := firsts[run.Reader(w)]; !found {
			firsts[run.Reader(w)] = w
		} else if first.PeerRecord() != w.PeerRecord() {
			into.Add(repeat{cause: repeatedCopy, stock: sweep.Either(first, w, schema.HidesFailure), inDoubt: sweep.Either(first, w, schema.InDoubt)}, sweep.Between(first, w), run.Records)
			return
		}
	}
}}

var sameOperationMarks = &stream.Marker[marks.Plain]{
	Table: marks.Table[marks.Plain]{Name: "same_operation", Lasting: true},
	OnSameOperation: func(first, repeat schema.Success, day int32, into marks.Writer[marks.Plain]) {
		m := marks.SeenAt(repeat.Ended, repeat.Instance, day)
		m.Example = &marks.Example{Offset: repeat.Offset, Other: schema.Record{Stream: first.Stream, Offset: first.Offset}}
		into.Add(marks.Plain{}, m, schema.Range{Start: repeat.Offset, End: repeat.Offset + 1})
	},
}

// judgeDuplicates finishes each cause with what the rest of the evidence shows.
func judgeDuplicates(v *stream.View, r rule.Report) {
	rewound, reset := sweep.Rewound.Offsets(v).Union(broker.Falls.Offsets(v)), broker.Falls.Where(v, broker.Fall.ByOperator)
	for _, m := range repeatedMarks.All(v) {
		f, rest := m.Fact.fault(m.Holder), m.Ranges
		if f.Cause == crashBeforeCommit && outlived(v, m) {
			f.Cause = rebalance
		}
		if m.Fact.cause == wentBack || m.Fact.inverted {
			rest = r.Hold(v.AwaitsSample(repeatedMarks.Key(m), rest), rest)
		}
		byReset, byRewind, back := f, f, m.Fact.cause == wentBack || (m.Fact.cause == rebalance && m.Fact.returned)
		byReset.Severity, byReset.Cause, byRewind.Cause = schema.Info, broker.OperatorReset, wentBack
		if back || m.Fact.inverted {
			r.Add(byReset, m.Basis, rest.Intersect(reset))
			rest = rest.Subtract(reset)
		}
		if back {
			r.Add(byRewind, m.Basis, rest.Intersect(rewound))
			rest = rest.Subtract(rewound)
		}
		r.Add(f, m.Basis, rest)
	}
	for _, m := range repeatedCopyMarks.All(v) {
		r.Add(m.Fact.fault(m.Holder), m.Basis, m.Ranges)
	}
	for _, m := range sweep.Undisposed.All(v) {
		if m.Fact.Disposed {
			f := rule.Fault{Cause: handlerRunning, Severity: schema.Info, Holder: m.Holder, Probable: true}
			r.Add(f, m.Basis, m.Ranges.Intersect(v.Instance(m.Holder).Kill.Running(v.Stream)))
		}
	}
	for _, m := range sameOperationMarks.All(v) {
		r.Add(rule.Fault{Cause: sameOperation}, m.Basis, m.Ranges)
	}
}

func (r *repeat) fault(holder schema.ID) rule.Fault {
	if r.stock {
		return rule.Fault{Cause: r.cause, Holder: holder, Severity: schema.Info, Probable: true}
	}
	return rule.Fault{Cause: r.cause, Holder: holder, Probable: r.inDoubt}
}

// outlived reports whether the first holder was still running when its work was repeated.
func outlived(v *stream.View, m marks.Mark[repeat]) bool {
	first := v.Instance(m.Holder)
	if m.Fact.reread {
		return first.SameLife(m.From, m.Until)
	}
	return !first.Restarted() && (first.Closed || first.LastAt > m.Until+v.Skew)
}

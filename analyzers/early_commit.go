package analyzers

import (
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/rule"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

var earlyCommit = &rule.Kind{
	Name: schema.EarlyCommit, Severity: schema.Warning,
	Doc: "A consumer committed past a record before anyone had finished it, and then finished it in the same delivery. Nothing was lost, but a crash in between would have lost it.\n\n" +
		"Where only the broker shows the commits, as with stock spans, the finding is `probable`. The work must then have begun after the commit by more than the skew bound, " +
		"or by more than 6 s on a clock that `serve` has measured.",
	Causes: []rule.Cause{
		commitBeforeProcess, commitBeforeHandOver, highestOffsetWins,
		{Name: commitBeforeDeadLetter, Doc: "The handler had failed, and the commit came before the broker had the dead letter or retry copy.", Advice: commitAfterDeadLetter},
	},
	Excuses: []rule.Excuse{rule.AtMostOnce, rule.ExternalCheckpoints},
	State:   []stream.AnyMarker{earlyMarks, lateMarks},
	Habits:  []*stream.Habit{commitsEarly, forwardsLate},
	Rule:    judgeEarlyCommits,
	Summary: func(d *rule.Draft, _ rule.Cause) string {
		before := "processing " + d.Number("it", "them")
		if d.Cause == commitBeforeDeadLetter {
			before = "the broker had " + d.Number("its dead letter or retry copy", "their dead letters or retry copies")
		}
		return fmt.Sprintf("%s committed past %s before %s; a crash in between would have lost %s.", d.Who(), d.Ranges, before, d.Number("it", "them"))
	},
}

// A loss can have the same causes.
var (
	commitBeforeProcess = rule.Cause{Name: sweep.CommitBeforeProcess, Doc: "The commit came before the work, or from a timer during it.",
		Advice: "Commit after the handler returns, also on revoke and close."}
	commitBeforeHandOver = rule.Cause{Name: sweep.CommitBeforeHandOver, Doc: "The read call committed before it returned the record.",
		Advice: "Use a read call that does not commit, and commit after the handler returns."}
	highestOffsetWins = rule.Cause{Name: sweep.HighestOffsetWins, Doc: "A higher record finished first, and its commit covered this one.",
		Advice: "Commit only up to the lowest unfinished record, and report an outcome for every record."}
)

const commitBeforeDeadLetter schema.Cause = "commit_before_dead_letter"

const (
	commitAfterDeadLetter = "Commit only once the broker has acknowledged the dead letter, or do both in one transaction."
	// exportDelay is how late the freshest span of an export is taken to be at most: the SDKs export every 5 s.
	exportDelay = int64(6 * time.Second)
)

// early is the fact of records that their holder's own commit got ahead of.
type early struct {
	cause      schema.Cause
	unanswered bool
}

func (e *early) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list, "Cause", &e.cause, "Unanswered", &e.unanswered)
}

var earlyMarks = &stream.Marker[early]{Table: marks.Table[early]{Name: "early"}, OnRun: func(run *sweep.Run, into marks.Writer[early]) {
	for i := range run.Deliveries {
		d := &run.Deliveries[i]
		if !d.CommittedFirst {
			continue
		}
		cause := d.CoverCause()
		if d.Failure != nil && d.Failure.Ended <= d.Cover.Began && (sweep.Entry{Event: d.Disposal}).Forwards() {
			cause = commitBeforeDeadLetter
		}
		into.Add(early{cause, run.Unanswered(d)}, marks.Basis{Holder: d.By.ID, Day: d.Day, Period: schema.Period{From: d.Cover.Began, Until: d.Disposal.Ended}}, run.Records)
	}
}}

// late is the fact of records whose only delivery began its work after the broker had stored a commit
// past them. How much after is kept to within a quarter, until the clock has been measured.
type late struct{ by int64 }

func (l *late) Fields(list checkpoint.Fields) checkpoint.Fields { return append(list, "By", &l.by) }

var lateMarks = &stream.Marker[late]{Table: marks.Table[late]{Name: "late", Lasting: true}, OnRun: func(run *sweep.Run, into marks.Writer[late]) {
	if len(run.Deliveries) != 1 || run.Deliveries[0].Disposal == nil || run.Deliveries[0].By.LastCommit != nil {
		return
	}
	d := &run.Deliveries[0]
	if at, known := run.BrokerCovered(); known && d.Disposal.Began > at {
		by := d.Disposal.Began - at
		shift := max(bits.Len64(uint64(by))-3, 0)
		into.Add(late{by >> shift << shift}, marks.Basis{Holder: d.By.ID, Day: d.Day, Period: schema.Period{From: at, Until: d.Disposal.Ended}}, run.Records)
	}
}}

var (
	commitsEarly = &stream.Habit{Shown: func(v *stream.View) bool {
		shown := earlyMarks.Any(v, func(e early) bool { return e.cause != commitBeforeDeadLetter })
		for m, beyondSkew := range lateStarts(v) {
			shown = shown || (beyondSkew && len(m.Ranges) > 0)
		}
		return shown
	}}
	// forwardsLate is the habit of writing copies after their commit.
	forwardsLate = &stream.Habit{Shown: func(v *stream.View) bool {
		return earlyMarks.Any(v, func(e early) bool { return e.cause == commitBeforeDeadLetter })
	}}
)

// judgeEarlyCommits makes one finding of a stream's early commits, whichever instances made them: they all run the same code.
func judgeEarlyCommits(v *stream.View, r rule.Report) {
	var causes causeVotes
	for _, m := range earlyMarks.All(v) {
		causes.add(m.Fact.cause, m.Ranges)
	}
	for _, m := range earlyMarks.All(v) {
		r.Add(rule.Fault{Cause: causes.likeliest(), Probable: m.Fact.unanswered && !earlyCommitLanded(v, m)}, m.Basis, m.Ranges)
	}
	for m, beyondSkew := range lateStarts(v) {
		if beyondSkew {
			r.Add(rule.Fault{Cause: sweep.CommitBeforeProcess, Probable: true}, m.Basis, m.Ranges)
		} else {
			r.WithinSkew(m.Ranges)
		}
	}
}

// lateStarts yields the late marks, and whether they are later than the clocks can explain.
func lateStarts(v *stream.View) iter.Seq2[marks.Mark[late], bool] {
	return func(yield func(marks.Mark[late], bool) bool) {
		var reread *schema.Ranges
		for _, m := range lateMarks.All(v) {
			// A commit span of the holder's own says more.
			if v.Holder(m.Holder).LastCommit != nil {
				continue
			}
			clock := v.Instance(m.Holder).Clock
			beyondSkew := m.Fact.by > v.Skew+clock.Offset() || (clock.Anchor != 0 && m.Fact.by > max(clock.Lead, clock.Offset())+exportDelay)
			if beyondSkew {
				// A second reading is a duplicate or a recovery.
				if reread == nil {
					reread = new(repeatedMarks.Offsets(v).Union(sweep.Undisposed.Offsets(v)).Union(sweep.Unseen.Offsets(v)))
				}
				m.Ranges = m.Ranges.Subtract(*reread)
			}
			if !yield(m, beyondSkew) {
				return
			}
		}
	}
}

// earlyCommitLanded reports whether records that were done between their holder's last commit and its death are known to have been covered.
func earlyCommitLanded(v *stream.View, m marks.Mark[early]) bool {
	last := v.Holder(m.Holder).LastCommit
	return v.Instance(m.Holder).Kill.Seen && last != nil && last.At <= m.From &&
		len(m.Ranges.Intersect(repeatedMarks.Offsets(v).Union(sweep.Undisposed.Offsets(v)))) == 0 && v.Landed(m.Holder, last.Offset, m.Until)
}

var coverCauses = [...]schema.Cause{sweep.CommitBeforeProcess, sweep.CommitBeforeHandOver, sweep.HighestOffsetWins, commitBeforeDeadLetter}

// causeVotes counts the records of each of coverCauses. The cause is a guess that varies by batch, where the fault does not.
type causeVotes [len(coverCauses)]uint64

func (votes *causeVotes) add(cause schema.Cause, records schema.Ranges) {
	votes[slices.Index(coverCauses[:], cause)] += records.Len()
}

func (votes *causeVotes) likeliest() schema.Cause {
	return coverCauses[slices.Index(votes[:], slices.Max(votes[:]))]
}

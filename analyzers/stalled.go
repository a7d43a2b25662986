package analyzers

import (
	"fmt"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/rule"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

var stalled = &rule.Kind{
	Name: schema.Stalled, Severity: schema.Warning,
	Doc: "The commit has stood still for `--stall-after` (5 minutes) while a record waits. This needs the broker.\n\n" +
		"These raise nothing: a transaction marker at the end of the log, an open transaction, a topic that the group no longer subscribes to, " +
		"a consumer that only filters, and a group that was already abandoned when the watching began.",
	Causes: []rule.Cause{
		stall(noMembers, "the group has no members", "Start the consumers, or delete the group if it is retired."),
		stall(noProgress, "nothing shows that they are being processed", "Check whether the consumer is stuck or paused."),
		stall(failingRecord, "the first of them keeps failing", "Mend the handler, or dead-letter the record."),
		stall(commitsStopped, "records are processed but no longer committed", "Check the consumer's commit errors, and whether an unfinished record holds its commit back."),
		stall(evictionLoop, "the same batch is read and processed again and again", "Poll fewer records at once, or raise max.poll.interval.ms above the time that a batch takes."),
		stall(offByOne, "the last record is processed but never committed", commitPlusOne),
	},
	Excuses: []rule.Excuse{rule.ExternalCheckpoints},
	Rule:    judgeStall,
	Summary: func(d *rule.Draft, cause rule.Cause) string {
		return fmt.Sprintf("The commit%s has stood at %d for %s with %s waiting: %s.", d.Whose(), d.Commit, time.Duration(d.Until-d.From).Round(time.Second), d.Ranges, cause.Words)
	},
}

const (
	noMembers      schema.Cause = "no_members"
	noProgress     schema.Cause = "no_progress"
	failingRecord  schema.Cause = "failing_record"
	commitsStopped schema.Cause = "commits_stopped"
	evictionLoop   schema.Cause = "eviction_loop"
)

func stall(name schema.Cause, words, advice string) rule.Cause {
	return rule.Cause{Name: name, Doc: "Records wait, and " + words + ".", Words: words, Advice: advice, CanEnd: true}
}

func judgeStall(v *stream.View, r rule.Report) {
	if !v.Committing() {
		return
	}
	b, limit := v.Broker(), int64(v.StallAfter())
	sample, waiting := &b.Live, b.Waiting()
	// A group that was already abandoned when the watching began is not news.
	if len(waiting) == 0 || limit == 0 || sample.WaitingSince == 0 || sample.At-sample.WaitingSince < limit || sample.Members == schema.Retired || (!b.Active && !v.HasSpans()) {
		return
	}
	var attempted, effective uint64
	var lastAt int64
	next, oneShort := waiting[0].Start, false
	for h := range v.Holders {
		attempted, effective, lastAt = max(attempted, h.Attempted), max(effective, h.Effective), max(lastAt, h.LastAt)
		oneShort = oneShort || (h.LastCommit != nil && h.LastCommit.Offset == next && h.Attempted == next+1)
	}
	cause, done := noProgress, v.Seen().Exact().Contains(next) && !v.Unfinished().Contains(next)
	switch {
	case done && effective <= next && (attempted >= waiting[0].End-1 || sample.At-lastAt < limit):
		// A consumer that filters may have nothing to commit for a long time.
		return
	case sample.Members == schema.NoMembers:
		cause = noMembers
	case done && oneShort:
		cause = offByOne
	case repeatedMarks.Where(v, func(f repeat) bool { return f.cause != wentBack && f.cause != repeatedAttempt }).Contains(next):
		cause = evictionLoop
	case done:
		cause = commitsStopped
	case sweep.Undisposed.Where(v, func(a sweep.Abandonment) bool { return a.Failed }).Contains(next):
		cause = failingRecord
	}
	r.Add(rule.Fault{Cause: cause, Episode: sample.WaitingSince}, marks.Basis{Period: schema.Period{From: sample.WaitingSince, Until: sample.At}, Commit: sample.Committed}, waiting)
}

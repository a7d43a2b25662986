package analyzers

import (
	"fmt"

	"github.com/commitaudit/commitaudit/analyzers/internal/instance"
	"github.com/commitaudit/commitaudit/analyzers/internal/rule"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

var lost = &rule.Kind{
	Name: schema.Lost, Severity: schema.Critical, Owed: true,
	Doc: "A consumer was handed a record, a commit passed it, and that delivery never finished it. The finding is `recovered` once a later delivery, or an attempt at a copy, " +
		"finishes the record. A lost record is never also an `early_commit`.\n\n" +
		"A consumer can take a commit back. If it commits 10 with 3 to 9 unfinished, and commits 3 within a minute, no loss stays open.\n\n" +
		"`serve` waits for `--grace` before it reports a loss, and for as long as the consumer is still working its way towards the records. " +
		"It does not wait for an instance that has closed with no span missing. `check` and `import` take their files as complete, and do not wait.",
	Causes: []rule.Cause{
		commitBeforeProcess, commitBeforeHandOver, highestOffsetWins,
		{Name: commitBeforeDeadLetter, Advice: commitAfterDeadLetter,
			Doc: "The last attempt failed and no dead letter followed. Either the group has been seen to write dead letters after its commit, or it writes them and the consumer went silent at this commit."},
		{Name: deadLetterFailed, InCode: true, Doc: "The write of the dead letter or retry copy failed, and the commit moved on.",
			Advice: "Treat a failed dead-letter write as a failure: retry it, and hold the commit back."},
		{Name: swallowedFailure, InCode: true,
			Doc: "The last attempt failed or was rolled back, and the commit moved on. A kill before a group's first dead letter looks the same. With stock spans this is a `probable` warning, " +
				"because the framework may have dead-lettered the record. A send in the same trace then clears it.",
			Advice: "Commit past a failed record only once a retry has succeeded or the broker has acknowledged its dead letter, so that neither a swallowed error nor a kill loses it."},
		{Name: handlerRunning, Doc: "A journal shows that the instance died while the handler ran, so the work may have been done. This is always `probable`.",
			Advice: commitBeforeProcess.Advice, WhileOwed: checkThenReplay},
		{Name: silentTail, Doc: "The consumer's spans end before the commit that passed the records, in a group that has been seen to commit early.",
			Advice: closeTheExporter, WhileOwed: checkThenReplay},
	},
	Excuses: []rule.Excuse{
		rule.AtMostOnce, rule.ExternalCheckpoints,
		rule.DeadLetterTopic.Only("for a failure that only stock spans show", func(f rule.Fault) bool { return f.Severity == schema.Warning }),
	},
	Rule:    judgeLosses,
	Summary: describeLoss,
}

const (
	deadLetterFailed schema.Cause = "dead_letter_failed"
	swallowedFailure schema.Cause = "swallowed_failure"
	handlerRunning   schema.Cause = "handler_running"
	checkThenReplay               = "Commit after the handler returns. Check the sink for these records, and replay the missing ones before they expire."
)

func judgeLosses(v *stream.View, r rule.Report) {
	var causes causeVotes
	for _, a := range v.Abandoned() {
		if a.Fact.CoveredAt != 0 && !a.Fact.Failed {
			causes.add(a.Fact.Cause, a.Ranges)
		}
	}
	for _, a := range v.Abandoned() {
		if blindness(v, a) != "" {
			continue
		}
		f, sender, records := rule.Fault{Holder: a.Holder, Probable: true, Recovered: a.Fact.Recovered}, v.Instance(a.Holder), r.Hold(a.Waiting, a.Covered)
		switch {
		case stockFailure(v, a):
			f.Severity, f.Cause = schema.Warning, swallowedFailure
		case wentSilent(v, a):
			f.Cause = silentTail
			r.Add(f, a.Basis, records)
			continue
		case a.Fact.Failed:
			f.Cause, f.Probable = failureCause(v, a), a.Fact.Unanswered || rivalSilent(v, a)
		default:
			f.Cause, f.Probable = causes.likeliest(), a.Fact.Unanswered || rivalSilent(v, a) || !sender.Complete()
		}
		if a.KilledCommitting && !a.InGrace && sender.Complete() && (a.Rival == 0 || v.Instance(a.Rival).Complete()) && v.Landed(a.Holder, a.Commit, a.Until) {
			f.Probable = false
		}
		// Even after a failure, a retry may have been running.
		if sender.Kill.Unsure && sender.LastAt-a.Until < instance.LateAttempt {
			f.Probable = true
		}
		running := sender.Kill.Running(v.Stream)
		if a.Rival != 0 && len(records) > 0 {
			running = v.Interrupted()
		}
		r.Add(f, a.Basis, records.Subtract(running))
		f.Cause, f.Probable = handlerRunning, true
		r.Add(f, a.Basis, records.Intersect(running))
	}
	// Spans without polls end where their holder died, in a batch that it had already committed.
	if v.Group(commitsEarly) && unseenCause(v) == unseenRecords {
		for h, records := range notSkipped(v) {
			if h.Fact.Stock {
				tail := r.Hold(h.Waiting, records.Subtract(schema.Below(v.Holder(h.Holder).Attempted)))
				r.Add(rule.Fault{Cause: silentTail, Holder: h.Holder, Probable: true, Recovered: h.Fact.Recovered}, h.Basis, tail)
			}
		}
	}
}

// stockFailure reports whether a stock span failed, and no later owner's commit is what passed it.
func stockFailure(v *stream.View, a stream.Abandoned) bool {
	return a.Fact.Stock && (a.Own || v.Holder(a.Holder).LastCommit == nil)
}

// rivalSilent reports whether another delivery of the records may have ended in a silent tail.
func rivalSilent(v *stream.View, a stream.Abandoned) bool {
	return a.Rival != 0 && !v.Instance(a.Rival).Complete() && (!a.Fact.RivalReleased || v.Instance(a.Rival).Gaps() > 0)
}

// wentSilent reports whether the instance that last had the records may have processed them, and not lived to tell.
func wentSilent(v *stream.View, a stream.Abandoned) bool {
	return !a.Own || (a.Fact.Returned && !a.Fact.Failed && rivalSilent(v, a))
}

// failureCause says why a failed record had no dead letter when its commit moved on.
func failureCause(v *stream.View, a stream.Abandoned) schema.Cause {
	h, sender := v.Holder(a.Holder), v.Instance(a.Holder)
	endedThere := !sender.Closed && sender.LastAt-a.Until < instance.SessionTimeout && h.Attempted <= a.Commit && h.LastCommit != nil && h.LastCommit.Offset <= a.Commit
	switch {
	case a.Fact.Unwritten:
		return deadLetterFailed
	case v.Group(forwardsLate), endedThere && (v.Group(stream.Forwards) || v.Policy.DeadLetterTopic != ""):
		return commitBeforeDeadLetter
	}
	return swallowedFailure
}

func describeLoss(d *rule.Draft, _ rule.Cause) string {
	fate := d.Number("was", "were") + " never processed"
	if d.Recovered {
		fate = d.Number("was", "were") + " processed only in a later delivery"
	} else if d.Probable {
		fate = d.Number("has", "have") + " not been seen processed"
	}
	what := fmt.Sprintf("%s committed %d before processing", d.Who(), d.Commit)
	switch d.Cause {
	case handlerRunning:
		what = fmt.Sprintf("%s died while its handler was running on %s, after it had committed %d", d.Who(), d.Ranges, d.Commit)
		if d.Recovered {
			return what + "; a later delivery processed " + d.Number("it.", "them.")
		}
		return what + ": the work may not have been done."
	case swallowedFailure:
		what = "Processing failed in " + d.Who() + " and the commit moved on"
	case commitBeforeDeadLetter:
		what = fmt.Sprintf("Processing failed in %s, which committed %d with no dead letter written, though its group writes them", d.Who(), d.Commit)
	case deadLetterFailed:
		what = d.Who() + " could not write a dead letter or retry copy, and the commit moved on"
	case silentTail:
		what = d.Who() + " went silent in a group that commits early, and the commit moved on"
	case sweep.HighestOffsetWins:
		what = fmt.Sprintf("%s committed %d with lower records unfinished", d.Who(), d.Commit)
	}
	return fmt.Sprintf("%s; %s %s.", what, d.Ranges, fate)
}

package analyzers

import (
	"cmp"
	"fmt"

	"github.com/commitaudit/commitaudit/schema"
)

// markDeadLetters marks records that were dead-lettered more than once, with the reason for the second time.
func (j *join) markDeadLetters(records schema.Range, l *journey) {
	var first witness
	for _, w := range l.attempts {
		switch {
		case w.Outcome != schema.DeadLettered:
		case first.Event == nil:
			first = w
		default:
			cause := causeUncommittedDeadLetter
			if first.peer() != w.peer() {
				cause = causeFailedAgain
			}
			j.marks.add(between(markDeadLetters, cause, first, w), records)
			return
		}
	}
}

func (j *judgement) deadLetters() {
	for _, m := range j.Marks {
		if m.Kind != markDeadLetters {
			continue
		}
		c := claim{kind: schema.DuplicateDeadLetter, severity: schema.Warning, cause: m.Cause, probable: m.Probable}
		// Each crash is a fault of its own.
		if m.Cause == causeUncommittedDeadLetter {
			c.holder = m.Holder
		}
		j.claimUnlessDeclared(c, m, m.Ranges)
	}
}

func describeDeadLetters(d *draft) string {
	again := cmp.Or(names(d.others), "the same instance")
	if d.cause == causeFailedAgain {
		return fmt.Sprintf("%s dead-lettered %s, and %s dead-lettered another copy of %s.", names(d.holders), d.ranges, again, d.number("it", "them"))
	}
	return fmt.Sprintf("%s dead-lettered %s, and %s read %s again and wrote a second dead letter.", names(d.holders), d.ranges, again, d.number("it", "each"))
}

// failureCause says why a failed record had no dead letter when its commit moved on.
func (j *judgement) failureCause(m *mark) schema.Cause {
	h, sender := j.Holders[m.Holder], j.consult(m.Holder)
	wentSilent := !sender.Closed && sender.LastAt-m.Until < sessionTimeout && h.Attempted <= m.Commit && h.LastCommit != nil && h.LastCommit.Offset <= m.Commit
	switch {
	case m.Unwritten:
		return causeDeadLetterFailed
	case len(j.group.forwardingLate) > 0, wentSilent && (len(j.group.forwarding) > 0 || j.policy.DeadLetterTopic != ""):
		return causeCommitBeforeDeadLetter
	}
	return causeSwallowedFailure
}

// forwardedLate reports whether all that an early commit got ahead of was the write of a copy.
func forwardedLate(d *delivery) bool {
	return d.failure != nil && d.failure.Ended <= d.cover.Began && witness{Event: d.disposal}.forwards()
}

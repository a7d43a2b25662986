package analyzers

import (
	"cmp"
	"fmt"

	"github.com/commitaudit/commitaudit/schema"
)

// markAmplified marks records whose attempts, over every layer and topic, passed the group's budget or deadline.
func (j *join) markAmplified(records schema.Range, l *journey) {
	first, last := l.attempts[0], l.attempts[len(l.attempts)-1]
	deadline := int64(min(j.policy.RetryDeadline, century))
	runs, retrying, failed, overdue := l.undone, true, l.undone > 0, false
	for _, w := range l.attempts {
		// A success that may be a dead letter's reading does not tip a record over its budget.
		if j.looksOn(w, l) || (w.resolves() && j.mayLookOn(w, l)) {
			continue
		}
		if w.Flags&schema.Forwarding == 0 {
			runs++
			// A redrive comes when a person decides, so the deadline ends at the dead letter.
			overdue = overdue || (retrying && failed && deadline > 0 && j.isAfter(w.Began, w.by, first.Began+deadline, first.by))
		}
		failed = failed || !w.resolves()
		retrying = retrying && !w.resolves() && w.Outcome != schema.DeadLettered
	}
	m := between(markAmplified, causeOverBudget, first, last)
	switch overBudget := runs > cmp.Or(j.policy.RetryBudget, schema.DefaultRetryBudget); {
	case overBudget && !failed:
		m.Cause = causeRedelivery
	case overBudget:
	case overdue:
		m.Cause = causePastDeadline
	default:
		return
	}
	m.Attempts, m.Probable = runs, false
	j.marks.add(m, records)
}

func (j *judgement) amplifications() {
	for _, m := range j.Marks {
		if m.Kind == markAmplified {
			j.claimUnlessDeclared(claim{kind: schema.RetryAmplification, severity: schema.Warning, cause: m.Cause}, m, m.Ranges)
		}
	}
}

func describeAmplification(d *draft) string {
	if d.cause == causePastDeadline {
		return fmt.Sprintf("%s %s still being retried more than %s after %s first attempted %s.",
			d.number("Record ", "Records ")+d.ranges.String(), d.number("was", "were"), d.policy.RetryDeadline, names(d.holders), d.number("it", "them"))
	}
	return fmt.Sprintf("%s %s took %s%d attempts%s over all layers and topics, starting in %s; the budget is %d.",
		d.number("Record", "Records"), d.ranges, d.number("", "up to "), d.attempts, d.number("", " each"), names(d.holders), cmp.Or(d.policy.RetryBudget, schema.DefaultRetryBudget))
}

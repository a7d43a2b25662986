package analyzers

import (
	"cmp"
	"fmt"

	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/replay"
	"github.com/commitaudit/commitaudit/analyzers/internal/rule"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

var retryAmplification = &rule.Kind{
	Name: schema.RetryAmplification, Severity: schema.Warning,
	Doc: "A record was attempted more often, or for longer, than its group allows. Attempts count over every layer, delivery and topic. " +
		"A changed budget or deadline applies to the records that are attempted afterwards.",
	Causes: []rule.Cause{
		{Name: overBudget, Doc: "It took more attempts than the group's `retry-budget` (10). Writing a copy is not an attempt.",
			Advice: "Retry in one layer only, and carry the attempt count along; or raise the group's retry-budget."},
		{Name: redeliveryLoop, Doc: "The same, and none of the attempts failed.", Advice: "Find why the commit does not hold: these records succeed and are then read again."},
		{Name: pastDeadline, Doc: "A retry began more than the group's `retry-deadline` after the first attempt. The deadline ends at a dead letter.",
			Advice: "Dead-letter a record once its deadline has passed; or raise the group's retry-deadline."},
	},
	Excuses: []rule.Excuse{rule.Replays, rule.IdempotentSink.Only("for a `redelivery_loop`", func(f rule.Fault) bool { return f.Cause == redeliveryLoop })},
	State:   []stream.AnyMarker{amplifiedMarks},
	Rule: func(v *stream.View, r rule.Report) {
		for _, m := range amplifiedMarks.All(v) {
			r.Add(rule.Fault{Cause: m.Fact.Cause}, m.Basis, m.Ranges)
		}
	},
	Summary: func(d *rule.Draft, _ rule.Cause) string {
		if d.Cause == pastDeadline {
			return fmt.Sprintf("%s %s %s still being retried more than %s after %s first attempted %s.",
				d.Number("Record", "Records"), d.Ranges, d.Number("was", "were"), d.Policy.RetryDeadline, d.Who(), d.Number("it", "them"))
		}
		return fmt.Sprintf("%s %s took %s%d attempts%s over all layers and topics, starting in %s; the budget is %d.",
			d.Number("Record", "Records"), d.Ranges, d.Number("", "up to "), d.Attempts, d.Number("", " each"), d.Who(), cmp.Or(d.Policy.RetryBudget, schema.DefaultRetryBudget))
	},
}

const (
	overBudget     schema.Cause = "over_budget"
	redeliveryLoop schema.Cause = "redelivery_loop"
	pastDeadline   schema.Cause = "past_deadline"
)

var amplifiedMarks = &stream.Marker[marks.Caused]{Table: marks.Table[marks.Caused]{Name: "amplified"}, OnJourney: func(run *sweep.Run, into marks.Writer[marks.Caused]) {
	l, deadline := &run.Journey, int64(min(run.Policy.RetryDeadline, replay.Century))
	first, runs, retrying, failed, overdue := l.Attempts[0], l.Undone, true, l.Undone > 0, false
	for _, w := range l.Attempts {
		// A success that may be a dead letter's reading does not tip a record over its budget.
		if run.LooksOn(w) || (w.Resolves() && run.MayLookOn(w)) {
			continue
		}
		if w.Flags&schema.Forwarding == 0 {
			runs++
			// A redrive comes when a person decides, so the deadline ends at the dead letter.
			overdue = overdue || (retrying && failed && deadline > 0 && sweep.IsAfter(w.Began, w.By, first.Began+deadline, first.By, run.Skew))
		}
		failed = failed || !w.Resolves()
		retrying = retrying && !w.Resolves() && w.Outcome != schema.DeadLettered
	}
	m := sweep.Between(first, l.Attempts[len(l.Attempts)-1])
	m.Attempts = runs
	switch tooMany := runs > cmp.Or(run.Policy.RetryBudget, schema.DefaultRetryBudget); {
	case tooMany && failed:
		into.Add(marks.Caused{Cause: overBudget}, m, run.Records)
	case tooMany:
		into.Add(marks.Caused{Cause: redeliveryLoop}, m, run.Records)
	case overdue:
		into.Add(marks.Caused{Cause: pastDeadline}, m, run.Records)
	}
}}

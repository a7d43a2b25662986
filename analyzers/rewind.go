package analyzers

import (
	"fmt"

	"github.com/commitaudit/commitaudit/analyzers/internal/broker"
	"github.com/commitaudit/commitaudit/analyzers/internal/rule"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

var rewind = &rule.Kind{
	Name: schema.Rewind, Severity: schema.Warning, Ownerless: true,
	Doc: "A commit was below an earlier one, in one instance's order or in the broker's. The finding names the offsets from the new commit up to the old.\n\n" +
		"On a watched cluster, a rewind and its duplicates wait until the watcher has looked, because a recreated topic would explain them. " +
		"That takes a sample or two, or up to 90 s where nothing else on the cluster moves.",
	Causes: []rule.Cause{
		{Name: broker.StaleCommit, Doc: "A consumer sent the lower commit.", Advice: "Commit from one place, and never retry a commit after a newer one was sent."},
		{Name: broker.OperatorReset, Doc: "The group had no members at that moment. This is only info.", Advice: ifResetWasMeant},
	},
	Excuses: []rule.Excuse{rule.Replays, rule.IdempotentSink, rule.ExternalCheckpoints},
	Rule:    judgeRewinds,
	Summary: func(d *rule.Draft, _ rule.Cause) string {
		what, last := "The group's committed offset fell", d.Ranges[len(d.Ranges)-1]
		if d.Cause == broker.OperatorReset {
			what = "While the group had no members, its committed offset was moved"
		} else if len(d.Holders) > 0 {
			what = d.Who() + " moved its commit"
		}
		return fmt.Sprintf("%s from %d back to %d, so the next owner reads %s again.", what, last.End, last.Start, d.Ranges)
	},
}

const ifResetWasMeant = "If the reset was meant, make sure that the handler is idempotent."

func judgeRewinds(v *stream.View, r rule.Report) {
	for _, m := range sweep.Rewound.All(v) {
		switch h := v.Holder(m.Holder); {
		case sweep.Anonymous(h.Instance) && v.Instance(m.Holder).Restarted():
			// Under no id, a second sequence is another process with another clock.
		case m.Fact.Unanswered && h.Flags&schema.InDoubt != 0:
			// After a transaction with no answer, a lower commit shows that it aborted.
		default:
			r.Add(rule.Fault{Cause: broker.StaleCommit, Holder: m.Holder, Probable: m.Fact.Unanswered}, m.Basis, r.Hold(v.AwaitsSample(sweep.Rewound.Key(m), m.Ranges), m.Ranges))
		}
	}
	explained := sweep.Rewound.Offsets(v)
	for _, m := range broker.Falls.All(v) {
		f, records := rule.Fault{Cause: m.Fact.Cause, Probable: m.Fact.Manual}, m.Ranges.Subtract(explained)
		if m.Fact.ByOperator() {
			f.Severity = schema.Info
		}
		// The span of the commit that did it may be on its way.
		r.Add(f, m.Basis, r.Hold(v.AwaitsSpans(broker.Falls.Key(m), records), records))
	}
}

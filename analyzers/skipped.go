package analyzers

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/commitaudit/commitaudit/analyzers/internal/broker"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/rule"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

var skipped = &rule.Kind{
	Name: schema.Skipped, Severity: schema.Critical, Owed: true,
	Doc: "A commit passed a record that the log holds, and no consumer was ever handed it. A replay makes the finding `recovered`. This needs the broker.\n\n" +
		"Transaction markers, aborted records and compacted offsets raise nothing. Neither do offsets from before the first span, nor a group that sends no spans. " +
		"The three causes that start a group at the end of the log are not raised where its reset policy is known to be `earliest`.",
	Causes: []rule.Cause{
		{Name: sweep.ClientJump, Words: "its read position jumped over them",
			Doc:    "One instance read or committed past the records, with no gap in its spans and no release in between.",
			Advice: "Look for a seek or a miscomputed commit in the consumer, and for known faults in its client library."},
		{Name: broker.OperatorReset, Words: "the group's offset was moved forward while it had no members", Doc: "The offset moved forward while the group had no members.",
			Advice: ifResetWasMeant, WhileOwed: "If the reset was not meant to drop these records, replay them before they expire."},
		{Name: broker.ResetToLatest, Words: "retention overtook the group, and it reset to the end of the log",
			Doc:    "Retention deleted the record at the group's position, and the group next appeared further on.",
			Advice: "Set auto.offset.reset to earliest, and raise the topic's retention above the longest outage."},
		{Name: broker.ExpiredOffsets, Words: "the group's offsets were gone, and it started at the end of the log",
			Doc:    "The group's offsets were gone, and it next appeared further on.",
			Advice: "Set auto.offset.reset to earliest, or raise offsets.retention.minutes above the longest pause."},
		{Name: broker.NewPartition, Words: "they reached a new partition first, and the group started at its end",
			Doc: "The records reached a new partition before the group did.", Advice: "Set auto.offset.reset to earliest."},
		{Name: broker.LogReset, Words: "the log was reset, and the consumer kept its old position",
			Doc: "The topic was recreated or truncated, and the consumer kept its old position.", Advice: "Restart consumers after a topic is recreated or truncated."},
		{Name: broker.BeyondEnd, Words: "the commit was past the end of the log when they were written",
			Doc: "The commit was past the end of the log when the records were written.", Advice: resetToNextRecord},
	},
	Excuses: []rule.Excuse{rule.ExternalCheckpoints},
	Rule:    judgeSkips,
	Summary: func(d *rule.Draft, cause rule.Cause) string {
		fate := "never received"
		if d.Recovered {
			fate = "received only in a later replay"
		}
		return fmt.Sprintf("%s %s %s, which the log holds: %s.", cmp.Or(d.Who(), "The group"), fate, d.Ranges, cause.Words)
	},
}

func judgeSkips(v *stream.View, r rule.Report) {
	jumps := likelyJumps(v)
	for _, h := range v.Unseen() {
		rest := r.Hold(h.Waiting, h.Ranges)
		for _, jump := range jumps {
			f := rule.Fault{Cause: jump.Fact.Cause, Probable: jump.Fact.Probable, Recovered: h.Fact.Recovered}
			r.Add(f, marks.Basis{Holder: h.Holder, Period: jump.Period}, rest.Intersect(jump.Ranges))
			rest = rest.Subtract(jump.Ranges)
		}
		if h.Jumped {
			r.Add(rule.Fault{Cause: sweep.ClientJump, Holder: h.Holder, Probable: v.Holder(h.Holder).Instance.Run == "", Recovered: h.Fact.Recovered}, h.Basis, rest)
		}
	}
}

// notSkipped yields the holes with those of their records that no jump explains, and that should have had spans.
func notSkipped(v *stream.View) iter.Seq2[stream.Unseen, schema.Ranges] {
	return func(yield func(stream.Unseen, schema.Ranges) bool) {
		var jumped schema.Ranges
		for _, jump := range likelyJumps(v) {
			jumped = jumped.Union(jump.Ranges)
		}
		for _, h := range v.Unseen() {
			// Some stock emitters trace no tombstones.
			untraced := h.Fact.Stock && h.Fact.Empty && v.Holder(h.Holder).Flags&schema.Stock != 0
			if !h.Jumped && !untraced && !yield(h, h.Ranges.Subtract(jumped)) {
				return
			}
		}
	}
}

// likelyJumps lists the jumps that are a likelier reason for a hole than spans that went missing.
func likelyJumps(v *stream.View) (jumps []marks.Mark[broker.Jump]) {
	for _, jump := range broker.Jumps.All(v) {
		likely := true
		switch jump.Fact.Cause {
		case broker.ResetToLatest, broker.ExpiredOffsets, broker.NewPartition:
			_, resetPolicy := v.Settings()
			likely = resetPolicy != schema.ResetEarliest
		case broker.OperatorReset:
			// Consumers that assign partitions themselves commit without members too.
			likely = !jump.Fact.Probable || !v.AnyHolder(func(h sweep.Holder) bool { return !v.Instance(h.ID).Complete() })
		}
		if likely {
			jumps = append(jumps, jump)
		}
	}
	return jumps
}

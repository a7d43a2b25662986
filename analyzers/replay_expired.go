package analyzers

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/commitaudit/commitaudit/analyzers/internal/broker"
	"github.com/commitaudit/commitaudit/analyzers/internal/replay"
	"github.com/commitaudit/commitaudit/analyzers/internal/rule"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/schema"
)

var replayExpired = &rule.Kind{
	Name: schema.ReplayExpired, Severity: schema.Critical,
	Doc: "Records that the group still owes have left a replay window. The cause is the clock that ran out first. " +
		"A record has expired at the very moment that its clock runs out. This needs the broker.",
	Causes: []rule.Cause{
		{Name: schema.ClockRetentionTime, Doc: "The start of the log has passed the records, for whatever reason.", Advice: restoreFromSource},
		{Name: schema.ClockRetentionSize, Doc: "The same, on a topic that has only a size limit.", Advice: restoreFromSource},
		{Name: broker.LogReset, Doc: "The topic was deleted, recreated or truncated.", Advice: restoreFromSource},
		{Name: schema.ClockOffsets, CanEnd: true, Words: outOfReach, Doc: "Kafka dropped the commits of an empty group that had unread records, and its reset policy is not `earliest`.",
			Advice: "Reset the group to the first of these records before its consumers start."},
		{Name: schema.ClockSource, CanEnd: true, Words: pastSource, Doc: "The records are older than the topic's configured `source-history`.",
			Advice: "The log now holds the only copy: process these records before it drops them."},
		{Name: schema.ClockSink, CanEnd: true, Words: pastSink, Doc: "The records' timestamps are older than the group's configured `sink-memory`, so a replay can repeat effects.",
			Advice: "Check the sink for each of these records before you replay it."},
	},
	Excuses: []rule.Excuse{rule.ExternalCheckpoints},
	Rule:    judgeUnreadAndGone,
	DebtRule: func(v *stream.View, debt replay.Debt, r rule.Report) {
		for _, clock := range debt.Readings {
			r.Add(debtFault(v, debt, clock), debt.Basis, clock.Expired)
		}
	},
	Summary: func(d *rule.Draft, cause rule.Cause) string {
		if cause.Words == "" {
			return fmt.Sprintf("%s %s left the log and can no longer be replayed from it.", owedRecords(d), d.Number("has", "have"))
		}
		return fmt.Sprintf("%s %s %s.", owedRecords(d), d.Number("is", "are"), cause.Words)
	},
}

const (
	restoreFromSource = "Restore these records from their source, and keep the log for longer than the longest outage."
	outOfReach        = "out of the group's reach as its committed offsets expire"
	pastSource        = "older than the source's history"
	pastSink          = "older than the sink's memory of operations, so that a replay repeats effects"
)

// judgeUnreadAndGone judges the records that left the log, or the group's reach, before it had read them.
func judgeUnreadAndGone(v *stream.View, r rule.Report) {
	for _, m := range v.Deletions() {
		// A group without spans may have read the records and not yet committed them.
		f := rule.Fault{Cause: cmp.Or(m.Fact.Cause, v.Broker().DeletedBy()), Owed: replay.Unread, Probable: m.Fact.Suspected() || !v.HasSpans()}
		r.Add(f, m.Basis, r.Hold(v.AwaitsSpans(broker.Deleted.Key(m), m.Ranges), m.Ranges))
	}
	for _, m := range broker.Forgotten.All(v) {
		if _, resetPolicy := v.Settings(); resetPolicy != schema.ResetEarliest {
			r.Add(rule.Fault{Cause: schema.ClockOffsets, Owed: replay.Unread, Probable: resetPolicy == ""}, m.Basis, m.Ranges.Subtract(v.Seen().Hulls()))
		}
	}
}

// debtFault is the fault of a debt whose clock has run out. It is no graver and no surer than the finding that names its records.
func debtFault(v *stream.View, debt replay.Debt, clock replay.Reading) rule.Fault {
	f := rule.Fault{Cause: clock.Name, Severity: schema.Critical, Owed: debt.Reason, Probable: clock.Estimated}
	if of := debt.Fault; of != nil {
		f.Severity, f.Holder, f.Excuse, f.Probable = of.Severity, of.Holder, of.Excuse, f.Probable || of.Probable
	}
	// Where no attempt at a copy has ever been seen, its reader may be doing its work unaudited.
	if debt.Forwarded && !v.HasFollowers() {
		f.Probable = true
		if debt.Reason == schema.Deferred.String() {
			f.Severity = schema.Info
		}
	}
	if debt.Place != nil {
		f.Copies = debt.Place.Topic
	}
	return f
}

// owedRecords begins a summary with the records, and why they are owed.
func owedRecords(d *rule.Draft) string {
	why := "the group has not processed"
	if d.Owed != replay.Unread {
		why = cmp.Or(d.Who(), "the group") + " " + strings.ReplaceAll(d.Owed, "_", "-")
	}
	if d.Copies != "" {
		why += " to " + d.Copies
	}
	return fmt.Sprintf("%s %s, which %s,", d.Number("Record", "Records"), d.Ranges, why)
}

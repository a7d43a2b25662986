package analyzers

import (
	"fmt"
	"strings"

	"github.com/commitaudit/commitaudit/analyzers/internal/replay"
	"github.com/commitaudit/commitaudit/analyzers/internal/rule"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/schema"
)

var replayExpiring = &rule.Kind{
	Name: schema.ReplayExpiring, Severity: schema.Warning,
	Doc: "Records that the group still owes are about to leave a replay window. The cause is the clock that runs out first. This needs the broker.\n\n" +
		"Unless its cause says otherwise, the warning comes in the last quarter of a clock's time, and at most 24 h ahead. " +
		"There is none for unread records that the consumer will reach in time at its present rate.",
	Causes: []rule.Cause{
		expiring(schema.ClockRetentionTime, "The topic's `retention.ms` runs out.", "past the topic's retention time", "raise the topic's retention.ms"),
		expiring(schema.ClockRetentionSize, "At the present rates, the log outgrows `retention.bytes` within 6 h. Unread records must also be half the limit behind.",
			"past the topic's size limit", "raise the topic's retention.bytes"),
		expiring(schema.ClockCompaction, "`min.compaction.lag.ms` runs out, and after that only a key's latest value is sure to survive. Unread records are not warned of.",
			"open to compaction, which keeps only the latest value of each key", "raise the topic's min.compaction.lag.ms"),
		expiring(schema.ClockOffsets, "Kafka is about to drop the commits of an empty group that has unread records, and its reset policy is not `earliest`.", outOfReach, "commit the group's offsets again"),
		expiring(schema.ClockSource, "The topic's configured `source-history` runs out.", pastSource, "keep the source's history longer"),
		expiring(schema.ClockSink, "The group's configured `sink-memory` runs out, counted from the record's timestamp.", pastSink, "make the sink remember operations longer"),
	},
	Excuses: []rule.Excuse{rule.ExternalCheckpoints},
	DebtRule: func(v *stream.View, debt replay.Debt, r rule.Report) {
		for _, clock := range debt.Readings {
			f := debtFault(v, debt, clock)
			if f.Severity == schema.Critical {
				f.Severity = schema.Warning
			}
			r.AddDue(f, debt.Basis, clock.Expiring, clock.Deadline)
		}
	},
	Summary: func(d *rule.Draft, cause rule.Cause) string {
		when := "soon"
		if !d.Deadline.IsZero() {
			when = "from " + d.Deadline.Format("2006-01-02 15:04 MST")
		}
		return fmt.Sprintf("%s will %s be %s.", owedRecords(d), when, cause.Words)
	},
	Advise: func(d *rule.Draft, advice string) string {
		switch {
		case d.Owed == replay.Unread:
			return strings.Replace(advice, replayThem, "Get the consumer to catch up", 1)
		case d.Copies != "":
			return strings.Replace(advice, replayThem, "Process the copies in "+d.Copies, 1)
		}
		return advice
	},
}

const replayThem = "Replay these records"

func expiring(clock schema.Cause, doc, words, remedy string) rule.Cause {
	return rule.Cause{Name: clock, Doc: doc, Words: words, Advice: replayThem + ", or " + remedy + " now.", CanEnd: true}
}

package analyzers

import (
	"fmt"

	"github.com/commitaudit/commitaudit/analyzers/internal/broker"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/rule"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/schema"
)

var commitBeyondEnd = &rule.Kind{
	Name: schema.CommitBeyondEnd, Severity: schema.Warning,
	Doc:    "The committed offset is past the end of the log. A restart then resets the group, or skips the records that are written up to that offset. This needs the broker.",
	Causes: []rule.Cause{{Name: broker.BeyondEnd, CanEnd: true, Doc: "Something computed or copied an offset that this log has not reached.", Advice: resetToNextRecord}},
	Rule: func(v *stream.View, r rule.Report) {
		// A commit from before a truncation is the reset's doing.
		if b := v.Broker(); v.Committing() && b.Highest.At != 0 {
			basis := marks.Basis{Period: schema.Period{From: b.Highest.At, Until: b.Live.At}, Commit: b.Live.Committed}
			r.Add(rule.Fault{Cause: broker.BeyondEnd, Episode: int64(b.Live.Committed)}, basis, schema.SetOf(schema.Range{Start: b.Live.LogEnd, End: b.Live.Committed}))
		}
	},
	Summary: func(d *rule.Draft, _ rule.Cause) string {
		return fmt.Sprintf("The commit%s is %d but the log ends at %d, so a restart resets the group, or skips the records written up to there.", d.Whose(), d.Commit, d.Ranges[0].Start)
	},
}

const resetToNextRecord = "Find what computed or copied this offset, and reset the group to the next record it has to read."

package analyzers

import (
	"fmt"

	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/rule"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/schema"
)

var logReset = &rule.Kind{
	Name: schema.LogWasReset, Severity: schema.Warning,
	Doc: "The log has given old offsets to new records. They start a new era, so reading them is not a duplicate. This needs the broker.",
	Causes: []rule.Cause{
		{Name: topicRecreated, Doc: "The topic was deleted and created again.", Advice: "Restart the group's consumers, and check where they resume."},
		{Name: logTruncated, Doc: "A new leader cut the log back.", Advice: "Turn unclean leader election off, and check what was done with the records that were cut off."},
	},
	Rule: func(v *stream.View, r rule.Report) {
		if reset, found := v.Began(); found {
			f := rule.Fault{Cause: topicRecreated}
			if reset.Truncated {
				f.Cause = logTruncated
			}
			r.Add(f, marks.SeenAt(reset.At, 0, 0), schema.SetOf(schema.Range{Start: reset.From, End: reset.OldEnd}))
		}
	},
	Summary: func(d *rule.Draft, _ rule.Cause) string {
		what := "The topic was deleted and created again"
		if d.Cause == logTruncated {
			what = fmt.Sprintf("A new leader cut the log back to %d", d.Ranges[0].Start)
		}
		return fmt.Sprintf("%s, so the offsets %s now name other records.", what, d.Ranges)
	},
}

const (
	topicRecreated schema.Cause = "topic_recreated"
	logTruncated   schema.Cause = "log_truncated"
)

package analyzers

import (
	"cmp"
	"fmt"

	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/rule"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

var abortedRead = &rule.Kind{
	Name: schema.AbortedRead, Severity: schema.Warning,
	Doc: "An attempt ended `ok` on a record whose producer aborted its transaction. This needs the broker.",
	Causes: []rule.Cause{
		{Name: readUncommitted, Doc: "The consumer is not known to be `read_committed`.", Advice: "Set isolation.level to read_committed, and undo the effects of these records."},
		{Name: faultyFilter, Doc: "The consumer is `read_committed`, so its client should have dropped the records.",
			Advice: "The client is read_committed and still handed these over: upgrade it, and undo their effects."},
	},
	Excuses: []rule.Excuse{rule.ReadUncommitted},
	State:   []stream.AnyMarker{abortedMarks},
	Rule: func(v *stream.View, r rule.Report) {
		for _, m := range abortedMarks.All(v) {
			f := rule.Fault{Cause: readUncommitted}
			if cmp.Or(v.Instance(m.Holder).Isolation, v.Policy.Isolation) == schema.ReadCommitted {
				f.Cause = faultyFilter
			}
			r.Add(f, m.Basis, m.Ranges)
		}
	},
	Summary: func(d *rule.Draft, _ rule.Cause) string {
		return fmt.Sprintf("%s processed %s, which a producer wrote in a transaction that it then aborted.", d.Who(), d.Ranges)
	},
}

const (
	readUncommitted schema.Cause = "read_uncommitted"
	faultyFilter    schema.Cause = "faulty_filter"
)

var abortedMarks = &stream.Marker[marks.Plain]{Table: marks.Table[marks.Plain]{Name: "aborted"}, OnRun: func(run *sweep.Run, into marks.Writer[marks.Plain]) {
	if !run.WatcherSaw(schema.OpAborted) {
		return
	}
	for i := range run.Deliveries {
		if d := &run.Deliveries[i]; d.Successes > 0 {
			into.Add(marks.Plain{}, marks.SeenAt(d.Last.Ended, d.By.ID, d.Day), run.Records)
		}
	}
}}

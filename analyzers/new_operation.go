package analyzers

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/rule"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

var newOperation = &rule.Kind{
	Name: schema.NewOperation, Severity: schema.Warning,
	Doc: "A copy of a record succeeded under an operation id that none of the record's own attempts had. A sink that deduplicates by that id cannot recognise the copy.",
	Causes: []rule.Cause{{Name: changedID, Doc: "The retry or redrive gave the copy a new id.",
		Advice: "Carry the operation id unchanged through retries and redrives, and check the sink for a second effect."}},
	State: []stream.AnyMarker{newOperationMarks},
	Rule: func(v *stream.View, r rule.Report) {
		for _, m := range newOperationMarks.All(v) {
			r.Add(rule.Fault{Cause: m.Fact.Cause, Probable: m.Fact.Probable}, m.Basis, m.Ranges)
		}
	},
	Summary: func(d *rule.Draft, _ rule.Cause) string {
		return fmt.Sprintf("%s processed %s of %s under a new operation id%s, so the sink cannot tell it from a second operation.",
			cmp.Or(d.WhoElse(), d.Who()), d.Number("a copy", "copies"), d.Ranges, d.Cite("the copy of %d is %s"))
	},
}

const changedID schema.Cause = "changed_id"

var newOperationMarks = &stream.Marker[marks.Caused]{Table: marks.Table[marks.Caused]{Name: "new_operation"}, OnJourney: func(run *sweep.Run, into marks.Writer[marks.Caused]) {
	var first sweep.Entry
	var own []uint64
	for _, w := range run.Journey.Attempts {
		if !w.Linked() && w.Operation != 0 {
			first, own = cmp.Or(first, w), append(own, w.Operation)
		}
	}
	slices.Sort(own)
	for _, w := range run.Journey.Attempts {
		if _, known := slices.BinarySearch(own, w.Operation); len(own) > 0 && !known && w.Outcome == schema.OK && w.Operation != 0 && run.Reader(w) == "" {
			m := sweep.Between(first, w)
			m.Example = &marks.Example{Offset: run.Records.Start, Other: w.PeerRecord()}
			into.Add(marks.Caused{Cause: changedID, Probable: sweep.Either(first, w, schema.InDoubt)}, m, run.Records)
			return
		}
	}
}}

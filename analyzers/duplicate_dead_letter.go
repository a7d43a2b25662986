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

var duplicateDeadLetter = &rule.Kind{
	Name: schema.DuplicateDeadLetter, Severity: schema.Warning,
	Doc: "A record was dead-lettered two or more times. No work was repeated yet, but a redrive of both copies would repeat it.",
	Causes: []rule.Cause{
		{Name: redelivered, Doc: "No commit followed the first dead letter, so the record was read again.",
			Advice: "Redrive only one copy of each. Write the dead letter and the commit in one transaction, or deduplicate by origin."},
		{Name: failedAgain, Doc: "The second dead letter came from another copy of the record.", Advice: "Mend the cause before the next redrive, and redrive only the latest copy."},
	},
	Excuses: []rule.Excuse{rule.Replays},
	State:   []stream.AnyMarker{deadLetterMarks},
	Rule: func(v *stream.View, r rule.Report) {
		for _, m := range deadLetterMarks.All(v) {
			f := rule.Fault{Cause: m.Fact.Cause, Probable: m.Fact.Probable}
			// Each crash is a fault of its own.
			if f.Cause == redelivered {
				f.Holder = m.Holder
			}
			r.Add(f, m.Basis, m.Ranges)
		}
	},
	Summary: func(d *rule.Draft, _ rule.Cause) string {
		again := cmp.Or(d.WhoElse(), "the same instance")
		if d.Cause == failedAgain {
			return fmt.Sprintf("%s dead-lettered %s, and %s dead-lettered another copy of %s.", d.Who(), d.Ranges, again, d.Number("it", "them"))
		}
		return fmt.Sprintf("%s dead-lettered %s, and %s read %s again and wrote a second dead letter.", d.Who(), d.Ranges, again, d.Number("it", "each"))
	},
}

const (
	redelivered schema.Cause = "redelivered"
	failedAgain schema.Cause = "failed_again"
)

var deadLetterMarks = &stream.Marker[marks.Caused]{Table: marks.Table[marks.Caused]{Name: "dead_letters"}, OnJourney: func(run *sweep.Run, into marks.Writer[marks.Caused]) {
	var first sweep.Entry
	for _, w := range run.Journey.Attempts {
		switch {
		case w.Outcome != schema.DeadLettered:
		case first.Event == nil:
			first = w
		default:
			f := marks.Caused{Cause: redelivered, Probable: sweep.Either(first, w, schema.InDoubt)}
			if first.PeerRecord() != w.PeerRecord() {
				f.Cause = failedAgain
			}
			into.Add(f, sweep.Between(first, w), run.Records)
			return
		}
	}
}}

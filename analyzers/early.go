package analyzers

import (
	"fmt"

	"github.com/commitaudit/commitaudit/schema"
)

// earlyCommits makes one finding of a stream's early commits, whichever
// instances made them: they all run the same code.
func (j *judgement) earlyCommits() {
	records := map[schema.Cause]uint64{}
	likeliest := causeCommitBeforeProcess
	for _, m := range j.Marks {
		if m.Kind == markEarly {
			records[m.Cause] += m.Ranges.Len()
		}
	}
	for _, cause := range []schema.Cause{causeCommitBeforeHandOver, causeHighestOffsetWins} {
		if records[cause] > records[likeliest] {
			likeliest = cause
		}
	}
	for _, m := range j.Marks {
		if m.Kind == markEarly {
			j.claim(claim{kind: schema.EarlyCommit, severity: schema.Warning, cause: likeliest, probable: m.Probable}, m, m.Ranges)
		}
	}
}

func describeEarlyCommit(d *draft) string {
	return fmt.Sprintf("%s committed past %s before processing %s; a crash in between would have lost %[3]s.",
		names(d.holders), d.ranges, d.number("it", "them"))
}

package analyzers

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// earlyCommits makes one finding of a stream's early commits, whichever
// instances made them: they all run the same code.
func (j *judgement) earlyCommits() {
	likeliest := j.likeliestCause(func(m *mark) bool { return m.Kind == markEarly })
	for _, m := range j.Marks {
		if m.Kind == markEarly {
			j.claim(claim{kind: schema.EarlyCommit, severity: schema.Warning, cause: likeliest, probable: m.Probable && !j.earlyCommitLanded(m)}, m, m.Ranges)
		}
	}
}

var coverCauses = []schema.Cause{causeCommitBeforeProcess, causeCommitBeforeHandOver, causeHighestOffsetWins, causeCommitBeforeDeadLetter}

// likeliestCause picks one of coverCauses for some marks. It is a guess that varies by batch, where the fault does not.
func (s *stream) likeliestCause(match func(*mark) bool) schema.Cause {
	records := map[schema.Cause]uint64{}
	for _, m := range s.Marks {
		if match(m) {
			records[m.Cause] += m.Ranges.Len()
		}
	}
	return slices.MaxFunc(coverCauses, func(a, b schema.Cause) int { return cmp.Compare(records[a], records[b]) })
}

func describeEarlyCommit(d *draft) string {
	if d.cause == causeCommitBeforeDeadLetter {
		return fmt.Sprintf("%s committed past %s before the broker had %s; a crash in between would have lost %s.",
			names(d.holders), d.ranges, d.number("its dead letter or retry copy", "their dead letters or retry copies"), d.number("it", "them"))
	}
	return fmt.Sprintf("%s committed past %s before processing %s; a crash in between would have lost %[3]s.",
		names(d.holders), d.ranges, d.number("it", "them"))
}

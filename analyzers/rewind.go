package analyzers

import (
	"fmt"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// observeCommits follows a holder's commits while they arrive in order. It
// reports whether one came late, which leaves its rewinds to findRewinds.
func (s *stream) observeCommits(h *holder, commits []point, day int32) (late bool) {
	slices.SortFunc(commits, point.compare)
	for _, commit := range commits {
		if h.LastCommit != nil && commit.compare(*h.LastCommit) < 0 {
			late = true
		} else {
			s.markRewinds(h, h.HighestCommit, h.HighestAnswered, commit, day)
			s.reopenCovers(h, commit)
			h.LastCommit = new(commit)
		}
		h.HighestCommit, h.HighestAnswered = raise(h.HighestCommit, h.HighestAnswered, commit)
	}
	return late
}

// reopenCovers marks dirty the records whose cover a holder's next commit may withdraw.
func (s *stream) reopenCovers(h *holder, next point) {
	if h.LastCommit == nil || next.Offset >= h.LastCommit.Offset {
		return
	}
	for _, m := range s.Marks {
		if m.Holder == h.id && m.CoveredAt != 0 && next.At-m.CoveredAt <= withdrawal {
			s.touch(max(next.Offset, m.Ranges[0].Start), m.Ranges[len(m.Ranges)-1].End)
		}
	}
}

// findRewinds replays the commits of one window in their holder's order.
func (s *stream) findRewinds(t *timeline, day int32) {
	var highest, answered *point
	for _, e := range t.commits.of(t, (*schema.Event).Covers).events {
		s.markRewinds(t.holder, highest, answered, pointOf(e), day)
		highest, answered = raise(highest, answered, pointOf(e))
	}
	t.rewound = s.marked(func(m *mark) bool { return m.Kind == markRewound && m.Holder == t.id })
}

// raise takes a commit into the highest one so far, and the highest that was answered.
func raise(highest, answered *point, commit point) (*point, *point) {
	if !commit.Unknown && (answered == nil || commit.Offset > answered.Offset) {
		answered = &commit
	}
	if highest == nil || commit.Offset > highest.Offset {
		highest = &commit
	}
	return highest, answered
}

func (s *stream) markRewinds(h *holder, highest, answered *point, later point, day int32) {
	for _, earlier := range []*point{highest, answered} {
		if earlier != nil && later.Offset < earlier.Offset {
			s.addMark(seenAt(later.At, fact{Kind: markRewound, Holder: h.id, Day: day, Probable: earlier.Unknown || later.Unknown}),
				schema.Range{Start: later.Offset, End: earlier.Offset})
		}
	}
}

func (j *judgement) rewinds() {
	explained := j.marked(func(m *mark) bool { return m.Kind == markRewound })
	for _, m := range j.Marks {
		c := claim{kind: schema.Rewind, severity: schema.Warning, cause: causeStaleCommit, holder: m.Holder, probable: m.Probable}
		switch m.Kind {
		case markRewound:
			// Under no id, a second sequence is another process with another clock.
			if j.Holders[m.Holder].anonymous() && len(j.consult(m.Holder).sequences()) > 1 {
				continue
			}
			// After a transaction with no answer, a lower commit shows that it aborted.
			if m.Probable && j.Holders[m.Holder].Flags&schema.InDoubt != 0 {
				continue
			}
			j.claimUnlessDeclared(c, m, j.afterSample(schema.Rewind, m))
		case markReset:
			if c.cause = m.Cause; c.cause == causeOperatorReset {
				c.severity = schema.Info
			}
			// The span of the commit that did it may be on its way.
			j.claimUnlessDeclared(c, m, j.afterSpans(schema.Rewind, m, m.Ranges.Subtract(explained)))
		}
	}
}

func describeRewind(d *draft) string {
	who := "The group's committed offset fell"
	if d.cause == causeOperatorReset {
		who = "While the group had no members, its committed offset was moved"
	} else if len(d.holders) > 0 {
		who = names(d.holders) + " moved its commit"
	}
	last := d.ranges[len(d.ranges)-1]
	return fmt.Sprintf("%s from %d back to %d, so the next owner reads %s again.", who, last.End, last.Start, d.ranges)
}

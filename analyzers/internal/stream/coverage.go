package stream

import (
	"maps"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

// Coverage returns the coverage of every stream, as of the last Judge.
func (set *Set) Coverage() []schema.Coverage {
	var all []schema.Coverage
	for _, id := range slices.SortedFunc(maps.Keys(set.streams), schema.Stream.Compare) {
		for _, s := range set.streams[id] {
			all = append(all, s.coverage())
		}
	}
	return all
}

func (s *Era) coverage() schema.Coverage {
	c := schema.Coverage{
		Stream: s.id, Era: s.number, Began: s.began, Superseded: s.ended != nil, Spans: len(s.holders) > 0, Commits: s.broker != nil,
		Delivered: s.seen.Len(), Undecided: s.undecided.Len(), WithinSkew: s.withinSkew, Pending: s.pending, UnverifiedRanges: schema.Ranges{},
		Skew: time.Duration(s.skew()), Owed: s.owed, InDoubtRanges: s.InDoubt(),
	}
	c.InDoubt = c.InDoubtRanges.Len()
	audited := s.seen.Hulls().Hull()
	for id, h := range s.holders {
		c.LoopSpans = c.LoopSpans || h.Flags&schema.EndsWithLoop != 0
		c.Gaps += s.set.instance(id).Worth().Gaps()
		if h.HighestCommit != nil {
			c.Commits, audited.End = true, max(audited.End, h.HighestCommit.Offset)
		}
	}
	if b := s.broker; b != nil {
		c.Broker, c.Position = b.Committing() && s.ended == nil, b.Position()
		audited.End = max(audited.End, b.Highest.Offset)
		if b.From != nil {
			audited.Start = min(audited.Start, *b.From)
		}
	}
	if len(s.seen) > 0 {
		c.UnverifiedRanges = append(c.UnverifiedRanges, schema.SetOf(audited).Subtract(s.accounted.Exact())...)
		c.Unverified = audited.Len() - s.accounted.Within(audited).Len()
	}
	return c
}

// InDoubt is the set of records whose transaction neither the broker nor a later owner has settled.
func (s *Era) InDoubt() schema.Ranges {
	var held uint64
	if s.broker != nil {
		held = s.broker.Highest.Offset
	}
	for _, h := range s.holders {
		for _, past := range []*marks.Point{h.First, h.HighestAnswered} {
			if past != nil {
				held = max(held, past.Offset)
			}
		}
	}
	return sweep.InDoubt.Offsets(&s.marks).Subtract(schema.Below(held))
}

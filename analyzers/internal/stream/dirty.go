package stream

import (
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	// nearby is the distance below which two dirty ranges are cheaper to join as one.
	nearby = 1 << 14
	// rewindReach bounds the extra offsets that each pass joins during a long replay.
	rewindReach = 1 << 14
)

// Extents returns the offsets that have to be joined again, and forgets them.
func (set *Set) Extents() []schema.Extent {
	var extents []schema.Extent
	for s := range set.all {
		if s.stale {
			s.updateSkew()
		}
		dirty := s.takeDirty()
		if set.Whole {
			dirty, s.unobserved, s.sealed = schema.Below(schema.MaxEnd), false, true
		}
		for _, r := range dirty {
			extents = append(extents, schema.Extent{Stream: s.id, Era: s.number, Range: r, AtHead: r.End > s.top})
		}
	}
	return extents
}

func (s *Era) touch(start, end uint64) {
	r := schema.Range{Start: start, End: min(end, schema.MaxEnd)}
	if r.Empty() {
		return
	}
	if n := len(s.dirty); n > 0 && s.near(s.dirty[n-1], r) {
		s.dirty[n-1] = s.dirty[n-1].Hull(r)
		return
	}
	s.dirty = append(s.dirty, r)
}

func (s *Era) touchAll(records schema.Ranges) {
	for _, r := range records {
		s.touch(r.Start, r.End)
	}
}

// takeDirty returns the dirty offsets as a few extents that split no sparse stretch.
func (s *Era) takeDirty() schema.Ranges {
	if len(s.dirty) == 0 {
		return nil
	}
	rewound := sweep.Rewound.Offsets(&s.marks)
	for i, r := range s.dirty {
		// A lower commit can withdraw a cover, so the commits around a rewind are joined with its records.
		for _, near := range rewound.Intersect(schema.Ranges{{Start: max(r.Start, rewindReach) - rewindReach, End: r.End + rewindReach}}) {
			if near.Start <= r.End && r.Start <= near.End {
				r = r.Hull(near)
			}
		}
		// The verdict on a hole depends on who read the record below it.
		if s.broker != nil {
			r = s.seen.Around(r)
		}
		if r.End+s.nearby() >= s.top {
			r.End = s.top + 1
		}
		for previous := (schema.Range{}); r != previous; {
			previous, r = r, s.undecided.Widen(s.accounted.Widen(s.seen.Widen(r)))
		}
		s.dirty[i] = r
	}
	var extents schema.Ranges
	for _, r := range schema.Normalize(s.dirty) {
		if n := len(extents); n > 0 && s.near(extents[n-1], r) {
			r.Start = extents[n-1].End
		}
		extents = extents.Append(r)
	}
	s.dirty = nil
	return extents
}

func (s *Era) nearby() uint64 {
	if s.set.config.SplitExtents {
		return 0
	}
	return nearby
}

func (s *Era) near(a, b schema.Range) bool {
	return a.Start <= b.End+s.nearby() && b.Start <= a.End+s.nearby()
}

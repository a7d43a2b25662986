package analyzers

import (
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

func (a *Auditor) coverage(s *stream) schema.Coverage {
	c := schema.Coverage{
		Stream: s.ID, Spans: len(s.Holders) > 0, Broker: s.Broker != nil && !s.Broker.Latest.Gone, Commits: s.Broker != nil,
		Delivered: s.Seen.count(), Undecided: s.Undecided.count(), Pending: s.Pending, UnverifiedRanges: schema.Ranges{},
	}
	var end uint64
	if s.Broker != nil {
		end = s.Broker.Highest.Offset
	}
	for id, h := range s.Holders {
		c.Gaps += a.lookUp(id).gaps()
		if h.HighestCommit != nil {
			c.Commits, end = true, max(end, h.HighestCommit.Offset)
		}
	}
	if len(s.Seen) == 0 {
		return c
	}
	audited := schema.Range{Start: s.Seen[0].Start, End: max(end, s.Seen[len(s.Seen)-1].End)}
	if s.Broker != nil {
		audited.Start = min(audited.Start, s.Broker.From)
	}
	whole := slices.DeleteFunc(slices.Clone(s.Seen), stretch.sparse)
	c.Unverified = audited.Len() - c.Delivered
	c.UnverifiedRanges = append(c.UnverifiedRanges, schema.Ranges{audited}.Subtract(whole.hulls())...)
	return c
}

// tally is a set of offsets with an exact count and a bounded size. Far from
// its head, as on a compacted topic, one sparse stretch stands for many runs.
type tally []stretch

type stretch struct {
	schema.Range
	Count uint64
}

const (
	exactStretches = 256
	// coarseness bounds a sparse stretch to this fraction of its distance from the head.
	coarseness = 8
)

func (s stretch) sparse() bool { return s.Count < s.Len() }

func (t tally) count() uint64 {
	var n uint64
	for _, s := range t {
		n += s.Count
	}
	return n
}

func (t tally) hulls() schema.Ranges {
	var all schema.Ranges
	for _, s := range t {
		all = all.Append(s.Range)
	}
	return all
}

// widen extends r over the sparse stretches that it touches, which cannot be split.
func (t tally) widen(r schema.Range) schema.Range {
	for _, s := range t {
		if s.sparse() && !s.Intersect(r).Empty() {
			r = r.Hull(s.Range)
		}
	}
	return r
}

// replace sets the offsets inside window, which splits no sparse stretch.
func (t tally) replace(window schema.Range, offsets schema.Ranges) tally {
	var next tally
	part := func(s stretch, side schema.Range) {
		if r := s.Intersect(side); r == s.Range {
			next = next.add(s)
		} else if !r.Empty() {
			next = next.add(stretch{r, min(r.Len(), s.Count)})
		}
	}
	for _, s := range t {
		part(s, schema.Range{End: window.Start})
	}
	for _, r := range offsets {
		next = next.add(stretch{r, r.Len()})
	}
	for _, s := range t {
		part(s, schema.Range{Start: window.End, End: schema.MaxEnd})
	}
	return next
}

func (t tally) add(s stretch) tally {
	if n := len(t); n > 0 && t[n-1].End == s.Start && !t[n-1].sparse() && !s.sparse() {
		t[n-1] = stretch{t[n-1].Hull(s.Range), t[n-1].Count + s.Count}
		return t
	}
	return append(t, s)
}

// coarsen bounds the tally's size. No window may be outstanding.
func (t tally) coarsen() tally {
	if len(t) <= exactStretches {
		return t
	}
	head := t[len(t)-1].End
	next := tally{t[0]}
	for _, s := range t[1:] {
		if last := &next[len(next)-1]; s.End-last.Start <= (head-s.End)/coarseness {
			*last = stretch{last.Hull(s.Range), last.Count + s.Count}
		} else {
			next = append(next, s)
		}
	}
	return next
}

package analyzers

import (
	"slices"
	"sort"

	"github.com/commitaudit/commitaudit/schema"
)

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

// exact is the offsets that are surely in the tally.
func (t tally) exact() schema.Ranges {
	return slices.DeleteFunc(slices.Clone(t), stretch.sparse).hulls()
}

// within is the part of the tally inside r.
func (t tally) within(r schema.Range) tally {
	return t.replace(schema.Range{End: r.Start}, nil).replace(schema.Range{Start: r.End, End: schema.MaxEnd}, nil)
}

// around extends r over the holes at its ends, and to the last offset below it.
func (t tally) around(r schema.Range) schema.Range {
	if i := sort.Search(len(t), func(i int) bool { return t[i].Start >= r.Start }); i > 0 {
		r.Start = min(r.Start, t[i-1].End) - 1
	}
	if i := sort.Search(len(t), func(i int) bool { return t[i].End > r.End }); i < len(t) {
		r.End = max(r.End, t[i].Start)
	}
	return r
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
	next := slices.Grow(tally(nil), len(t)+len(offsets))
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

package marks

import (
	"slices"
	"sort"

	"github.com/commitaudit/commitaudit/schema"
)

// Counted is a set of offsets with an exact count and a bounded size. Far from
// its head, as on a compacted topic, one sparse stretch stands for many runs.
type Counted []stretch

// stretch is stored as a range is, with its count.
type stretch struct {
	schema.Range
	Count uint64 `json:"Count"`
}

const (
	exactStretches = 256
	// coarseness bounds a sparse stretch to this fraction of its distance from the head.
	coarseness = 8
)

func (s stretch) sparse() bool { return s.Count < s.Len() }

func (t Counted) Len() uint64 {
	var n uint64
	for _, s := range t {
		n += s.Count
	}
	return n
}

func (t Counted) Hulls() schema.Ranges {
	var all schema.Ranges
	for _, s := range t {
		all = all.Append(s.Range)
	}
	return all
}

// Exact is the offsets that are surely in the set.
func (t Counted) Exact() schema.Ranges {
	return slices.DeleteFunc(slices.Clone(t), stretch.sparse).Hulls()
}

// Within is the part of the set inside r.
func (t Counted) Within(r schema.Range) Counted {
	return t.Replace(schema.Range{End: r.Start}, nil).Replace(schema.Range{Start: r.End, End: schema.MaxEnd}, nil)
}

// Around extends r over the holes at its ends, and to the last offset below it.
func (t Counted) Around(r schema.Range) schema.Range {
	if i := sort.Search(len(t), func(i int) bool { return t[i].Start >= r.Start }); i > 0 {
		r.Start = min(r.Start, t[i-1].End) - 1
	}
	if i := sort.Search(len(t), func(i int) bool { return t[i].End > r.End }); i < len(t) {
		r.End = max(r.End, t[i].Start)
	}
	return r
}

// Widen extends r over the sparse stretches that it touches, which cannot be split.
func (t Counted) Widen(r schema.Range) schema.Range {
	for _, s := range t {
		if s.sparse() && !s.Intersect(r).Empty() {
			r = r.Hull(s.Range)
		}
	}
	return r
}

// Replace sets the offsets inside extent, which splits no sparse stretch.
func (t Counted) Replace(extent schema.Range, offsets schema.Ranges) Counted {
	next := slices.Grow(Counted(nil), len(t)+len(offsets))
	part := func(s stretch, side schema.Range) {
		if r := s.Intersect(side); r == s.Range {
			next = next.add(s)
		} else if !r.Empty() {
			next = next.add(stretch{r, min(r.Len(), s.Count)})
		}
	}
	for _, s := range t {
		part(s, schema.Range{End: extent.Start})
	}
	for _, r := range offsets {
		next = next.add(stretch{r, r.Len()})
	}
	for _, s := range t {
		part(s, schema.Range{Start: extent.End, End: schema.MaxEnd})
	}
	return next
}

func (t Counted) add(s stretch) Counted {
	if n := len(t); n > 0 && t[n-1].End == s.Start && !t[n-1].sparse() && !s.sparse() {
		t[n-1] = stretch{t[n-1].Hull(s.Range), t[n-1].Count + s.Count}
		return t
	}
	return append(t, s)
}

// Coarsen bounds the set's size. No extent may be outstanding.
func (t Counted) Coarsen() Counted {
	if len(t) <= exactStretches {
		return t
	}
	head := t[len(t)-1].End
	next := Counted{t[0]}
	for _, s := range t[1:] {
		if last := &next[len(next)-1]; s.End-last.Start <= (head-s.End)/coarseness {
			*last = stretch{last.Hull(s.Range), last.Count + s.Count}
		} else {
			next = append(next, s)
		}
	}
	return next
}

package recorder

import (
	"slices"
	"sort"

	"github.com/commitaudit/commitaudit/schema"
)

// maxRanges bounds a span's size, and the time to insert an offset out of order.
const maxRanges = 512

// batch gathers the records of one future span.
type batch struct {
	offsets    schema.Ranges
	start, end int64
}

func (b *batch) empty() bool { return len(b.offsets) == 0 }

func (b *batch) full() bool { return len(b.offsets) >= maxRanges }

// past is one more than the highest offset in b.
func (b *batch) past() uint64 {
	if b.empty() {
		return 0
	}
	return b.offsets[len(b.offsets)-1].End
}

func (b *batch) overlaps(r schema.Range) bool { return r.Start < b.past() && b.offsets.Overlaps(r) }

// add inserts a range that overlaps nothing in b.
func (b *batch) add(r schema.Range, now int64) {
	if b.empty() {
		b.start = now
	}
	b.end = now
	if r.Start >= b.past() {
		b.offsets = b.offsets.Append(r)
		return
	}
	set := b.offsets
	next := sort.Search(len(set), func(i int) bool { return set[i].Start >= r.End })
	from, to := next, next
	if next > 0 && set[next-1].End == r.Start {
		from, r.Start = next-1, set[next-1].Start
	}
	if set[next].Start == r.End {
		to, r.End = next+1, set[next].End
	}
	b.offsets = slices.Replace(set, from, to, r)
}

// take empties b, which keeps its storage, and returns a copy of what it held.
func (b *batch) take() batch {
	taken := batch{slices.Clone(b.offsets), b.start, b.end}
	b.offsets = b.offsets[:0]
	return taken
}

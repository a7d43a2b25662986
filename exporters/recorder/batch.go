package recorder

import (
	"slices"
	"sort"

	"github.com/commitaudit/commitaudit/exporters/internal/journal"
	"github.com/commitaudit/commitaudit/schema"
)

// maxRanges bounds a span's size, and the time to insert an offset out of order.
const maxRanges = 512

// maxPackedBytes bounds the size of a span in the dense form.
const maxPackedBytes = 16 << 10

// batch gathers the records of one future span.
type batch struct {
	offsets    schema.Ranges
	start, end int64
	// packed is schema.AttrAttempts, in a batch whose records keep their own times. It ends with last.
	packed []byte
	last   schema.Attempt
	// entry is the batch in the journal, where it ends with saved.
	entry journal.Entry
	saved step
}

func (b *batch) empty() bool { return len(b.offsets) == 0 }

func (b *batch) full() bool {
	return len(b.offsets) >= maxRanges || len(b.packed) >= maxPackedBytes || b.entry.Len() >= maxStepBytes
}

// past is one more than the highest offset in b.
func (b *batch) past() uint64 {
	if b.empty() {
		return 0
	}
	return b.offsets[len(b.offsets)-1].End
}

func (b *batch) overlaps(r schema.Range) bool { return r.Start < b.past() && b.offsets.Overlaps(r) }

// add inserts offsets that overlap nothing in b.
func (b *batch) add(s step) {
	if b.empty() {
		b.start = s.at
	}
	b.end = s.at
	if s.key|s.operation != 0 {
		b.pack(&s)
	}
	r := s.offsets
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

// pack gives the record that is being added an entry of its own.
func (b *batch) pack(s *step) {
	next := schema.Attempt{Offset: s.offsets.Start, Began: b.end - b.start, Ended: b.end - b.start, Key: s.key, Operation: s.operation}
	b.packed, b.last = schema.AppendAttempt(b.packed, b.last, next), next
}

// take empties b, which keeps its storage, and returns a copy of what it held.
func (b *batch) take(op schema.Op, outcome schema.Outcome) span {
	s := span{op: op, outcome: outcome, offsets: slices.Clone(b.offsets), packed: slices.Clone(b.packed), start: b.start, end: b.end, entry: b.entry}
	*b = batch{offsets: b.offsets[:0], packed: b.packed[:0]}
	return s
}

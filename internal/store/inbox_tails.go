package store

import (
	"cmp"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// tailBytes is the memory for all tails, to which each stream adds bytesPerTail.
	tailBytes    = 16 << 20
	bytesPerTail = 1536
	maxTails     = 100_000
)

// tails keeps the highest rows of each stream, which is where nearly every join looks.
type tails struct {
	streams map[schema.Stream]*tail
	bytes   int
}

// tail holds every row that ends at floor or above, of all that any inbox has read.
type tail struct {
	floor uint64
	rows  []*row
	bytes int
}

// start begins a tail with all that ClickHouse holds from a window's start upwards.
func (ts *tails) start(window schema.Extent, rows []*row) {
	if old := ts.streams[window.Stream]; old != nil {
		ts.bytes -= old.bytes
	}
	ts.streams[window.Stream] = &tail{floor: window.Start}
	for _, r := range rows {
		ts.add(r)
	}
}

func (ts *tails) add(r *row) {
	if t := ts.streams[r.stream]; t != nil && r.offsets.End >= t.floor {
		t.rows, t.bytes, ts.bytes = append(t.rows, r), t.bytes+r.bytes(), ts.bytes+r.bytes()
	}
}

// around picks what Store.ReadExtents would read, if the stream's tail holds it all.
func (ts *tails) around(window schema.Extent) (rows []*row, held bool) {
	t := ts.streams[window.Stream]
	if t == nil || window.Start < t.floor {
		return nil, false
	}
	var above []*row
	var events uint32
	for _, r := range t.rows {
		if r.offsets.Start > window.End && !window.AtHead {
			above = append(above, r)
		} else if r.offsets.End >= window.Start {
			if rows = append(rows, r); r.unpacked == nil {
				events += r.events
			}
		}
	}
	// A window with so much left to unpack has to be split.
	if events > windowEvents && window.Len() > windowEvents {
		return nil, false
	}
	type kin struct {
		instance schema.Instance
		ops      uint8
	}
	taken := map[kin][]schema.Range{}
	slices.SortFunc(above, func(a, b *row) int { return cmp.Compare(a.offsets.Start, b.offsets.Start) })
	for _, r := range above {
		key := kin{r.instance, r.ops}
		if slices.Contains(taken[key], r.offsets) {
			rows = append(rows, r)
		} else if len(taken[key]) < schema.ChunksAbove {
			rows, taken[key] = append(rows, r), append(taken[key], r.offsets)
		}
	}
	return rows, true
}

// trim cuts the longest tails, so that a busy stream does not push out the quiet ones.
func (ts *tails) trim() {
	if len(ts.streams) > maxTails {
		clear(ts.streams)
		ts.bytes = 0
	}
	budget := tailBytes + bytesPerTail*len(ts.streams)
	if ts.bytes <= budget {
		return
	}
	var bySize []*tail
	for _, t := range ts.streams {
		bySize = append(bySize, t)
	}
	slices.SortFunc(bySize, func(a, b *tail) int { return cmp.Compare(a.bytes, b.bytes) })
	ts.bytes = 0
	for i, t := range bySize {
		t.cut((budget*7/8 - ts.bytes) / (len(bySize) - i))
		ts.bytes += t.bytes
	}
}

// cut drops the lowest rows until no more than so many bytes are left.
func (t *tail) cut(bytes int) {
	if t.bytes <= bytes {
		return
	}
	slices.SortFunc(t.rows, func(a, b *row) int { return cmp.Compare(a.offsets.End, b.offsets.End) })
	dropped := 0
	for ; t.bytes > bytes; dropped++ {
		t.floor, t.bytes = t.rows[dropped].offsets.End+1, t.bytes-t.rows[dropped].bytes()
	}
	t.rows = slices.Delete(t.rows, 0, dropped)
}

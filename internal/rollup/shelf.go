package rollup

import (
	"encoding/binary"

	"github.com/commitaudit/commitaudit/schema"
)

// shelf holds stints, in order, in a few bytes each. A compacted topic has one for every record of the last minute.
type shelf []byte

// shelve packs the stints and the unfinished ranges, behind any that are packed already.
func (w *workload) shelve() {
	w.shelvedStints = w.shelvedStints.put(len(w.stints), func(i int) stint { return w.stints[i] })
	w.shelvedUnfinished = w.shelvedUnfinished.put(len(w.unfinished), func(i int) stint { return stint{Range: w.unfinished[i]} })
	w.stints, w.unfinished, w.after, w.until = nil, nil, 0, 0
}

// unshelve undoes every shelve since the last.
func (w *workload) unshelve() {
	// A stint takes four bytes or more.
	w.stints, w.unfinished = make([]stint, 0, len(w.shelvedStints)/4), make([]schema.Range, 0, len(w.shelvedUnfinished)/4)
	w.shelvedStints.each(func(s stint) { w.stints = append(w.stints, s) })
	w.shelvedUnfinished.each(func(s stint) { w.unfinished = append(w.unfinished, s.Range) })
	w.shelvedStints, w.shelvedUnfinished = nil, nil
}

// put appends a count, and then each stint as its differences from the one before.
func (sh shelf) put(count int, at func(int) stint) shelf {
	if count > 0 {
		sh = binary.AppendVarint(sh, int64(count))
	}
	var previous stint
	for i := range count {
		s := at(i)
		for _, step := range [...]int64{int64(s.Start - previous.End), int64(s.End - s.Start), s.first - previous.last, s.last - s.first} {
			sh = binary.AppendVarint(sh, step)
		}
		previous = s
	}
	return sh
}

func (sh shelf) each(visit func(stint)) {
	next := func() int64 {
		step, n := binary.Varint(sh)
		sh = sh[n:]
		return step
	}
	for len(sh) > 0 {
		var s stint
		for range next() {
			start := s.End + uint64(next())
			s.Range = schema.Range{Start: start, End: start + uint64(next())}
			s.first = s.last + next()
			s.last = s.first + next()
			visit(s)
		}
	}
}

package broker

import (
	"maps"

	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/schema"
)

func (b *State) ObserveStamp(stamp schema.Stamp) {
	if b.stamps == nil {
		b.stamps = map[uint64]int64{}
	}
	if b.stamped == nil {
		b.stamped = map[uint64]bool{}
	}
	b.stamps[stamp.Offset], b.stamped[stamp.Offset] = stamp.Appended, true
}

// Appended is when a record was written, or 0 if the watcher has not told.
func (b *Shown) Appended(offset uint64) int64 { return b.stamps[offset] }

// LacksStamp reports whether the watcher should be asked when a record was written.
func (b *State) LacksStamp(offset uint64) bool {
	return !b.stamped[offset] && offset >= b.Log().LogStart
}

// KeepStamps forgets the stamps of all but some records.
func (b *State) KeepStamps(owed func() schema.Ranges) {
	if len(b.stamps) > 0 {
		kept := owed()
		maps.DeleteFunc(b.stamps, func(offset uint64, _ int64) bool { return !kept.Contains(offset) })
		maps.DeleteFunc(b.stamped, func(offset uint64, _ bool) bool { return !kept.Contains(offset) })
	}
}

// Ripen parts the covered offsets that are still in the log into those whose spans have had
// some time to arrive and those that have not, and says when that moves on.
func (b *State) Ripen(now, length int64) (ripe, unripe schema.Range, next int64) {
	// Markers after the commit count too, since they may abort what the group has processed.
	covered := schema.Range{Start: b.Log().LogStart, End: min(unread(b.Live, 0).Start, b.Log().LastStable)}
	if now-b.ripening.At >= length {
		b.ripe, b.ripening = b.ripening.Offset, marks.Point{At: now, Offset: covered.End}
	}
	return covered.Intersect(schema.Range{End: b.ripe}), covered.Intersect(schema.Range{Start: b.ripe, End: schema.MaxEnd}), b.ripening.At + length
}

package schema

import (
	"cmp"
	"slices"
)

// Extent is the part of a stream that an analysis pass reads again.
type Extent struct {
	Stream Stream
	Era    int32
	Range
	// AtHead is set when the extent reaches the highest offset that any evidence names.
	AtHead bool
}

// ChunksAbove is how many of the nearest chunks above an extent its join needs,
// for each instance and each mix of OpBits. They hold the commits that cover it.
const ChunksAbove = 4

// Outline is what decides whether a join needs a chunk: its instance, the hull of its events, and their OpBits.
type Outline struct {
	Instance *Instance
	Offsets  Range
	Ops      uint8
}

// Select picks the chunks that the join of an extent needs. The copies of a resent chunk count once.
func Select[Chunk any](extent Extent, chunks []Chunk, outline func(Chunk) Outline) []Chunk {
	var needed, above []Chunk
	for _, chunk := range chunks {
		if offsets := outline(chunk).Offsets; offsets.Start > extent.End && !extent.AtHead {
			above = append(above, chunk)
		} else if offsets.End >= extent.Start {
			needed = append(needed, chunk)
		}
	}
	slices.SortStableFunc(above, func(a, b Chunk) int { return cmp.Compare(outline(a).Offsets.Start, outline(b).Offsets.Start) })
	type kin struct {
		instance Instance
		ops      uint8
	}
	taken := map[kin][]Range{}
	for _, chunk := range above {
		o := outline(chunk)
		alike := kin{*o.Instance, o.Ops}
		if slices.Contains(taken[alike], o.Offsets) {
			needed = append(needed, chunk)
		} else if len(taken[alike]) < ChunksAbove {
			needed, taken[alike] = append(needed, chunk), append(taken[alike], o.Offsets)
		}
	}
	return needed
}

// KeyLookup asks for the chunks of an extent's stream, above it, that hold an attempt
// or a link with one of these keys. The nearest ChunksAbove for each key will do.
type KeyLookup struct {
	Extent
	Keys []uint64
}

// WantedKeys follows the answer to a lookup. It has the offsets of the chunks found for each key that needs more.
type WantedKeys struct {
	above uint64
	found map[uint64][]Range
}

func (l KeyLookup) Wanted() WantedKeys {
	w := WantedKeys{l.End, make(map[uint64][]Range, len(l.Keys))}
	for _, key := range l.Keys {
		w.found[key] = nil
	}
	return w
}

// Take reports whether the next chunk, in order of their ends, belongs to the answer. The copies of a resent chunk count once.
func (w WantedKeys) Take(chunk Chunk, offsets Range) (wanted bool) {
	for i := range chunk.Events {
		e := &chunk.Events[i]
		found, needed := w.found[e.Key]
		if !needed || e.End <= w.above {
			continue
		}
		wanted = true
		if !slices.Contains(found, offsets) {
			w.found[e.Key] = append(found, offsets)
		}
		if len(w.found[e.Key]) == ChunksAbove {
			delete(w.found, e.Key)
		}
	}
	return wanted
}

// Done reports whether no key needs more.
func (w WantedKeys) Done() bool { return len(w.found) == 0 }

// Success is an attempt that ended ok and names its operation. For an attempt at a copy, the record is the origin.
type Success struct {
	Stream    Stream
	Offset    uint64
	Operation uint64
	Instance  ID
	// Ended is on the instance's clock.
	Ended int64
}

// Saved is one piece of the analysis state, as a checkpoint stores it.
type Saved struct {
	Kind  string
	ID    ID
	State []byte
	// Coverage is set for a stream, so that readers need not understand State.
	Coverage *Coverage
}

// SavedWatchReports is the kind of the Saved whose State is a JSON object of each cluster's last WatchReport.
const SavedWatchReports = "witnesses"

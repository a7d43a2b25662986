package analyzers

import (
	"math/bits"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// OfEra returns the part of a stream's evidence that belongs to one of its eras.
func OfEra(eras []schema.Coverage, era int32, chunks []schema.Chunk) []schema.Chunk {
	if len(eras) == 0 {
		return chunks
	}
	a := New(Config{})
	for _, c := range eras {
		a.era(c.Stream, c.Era).Began = c.Began
	}
	return a.chunksOf(a.era(eras[0].Stream, era), chunks)
}

// Nearby narrows a stream's evidence in memory as the store does on disk: to what
// touches the window, and the nearest above it of each instance and operation.
func Nearby(chunks []schema.Chunk, window schema.Range) []schema.Chunk {
	type source struct {
		instance schema.Instance
		peer     schema.Stream
	}
	// lowest holds, by operation bit, the lowest few starts above the window.
	type lowest [8][]uint64
	bySource, above := map[source]*lowest{}, make([]*lowest, len(chunks))
	for i, chunk := range chunks {
		key := source{chunk.Instance, chunk.Peer}
		if above[i] = bySource[key]; above[i] == nil {
			above[i] = new(lowest)
			bySource[key] = above[i]
		}
		for k := range chunk.Events {
			if e := &chunk.Events[k]; e.Start > window.End {
				starts := &above[i][bits.TrailingZeros8(e.OpBit())]
				if at, found := slices.BinarySearch(*starts, e.Start); !found && at < schema.ChunksAbove {
					*starts = slices.Insert((*starts)[:min(len(*starts), schema.ChunksAbove-1)], at, e.Start)
				}
			}
		}
	}
	var near []schema.Chunk
	for i, chunk := range chunks {
		wanted := func(e *schema.Event) bool {
			return e.End >= window.Start && (e.Start <= window.End || slices.Contains(above[i][bits.TrailingZeros8(e.OpBit())], e.Start))
		}
		// A run of wanted events shares its chunk's storage.
		for events := chunk.Events; len(events) > 0; {
			n := 0
			for n < len(events) && wanted(&events[n]) {
				n++
			}
			if n > 0 {
				chunk.Events = events[:n:n]
				near = append(near, chunk)
			}
			events = events[min(n+1, len(events)):]
		}
	}
	return near
}

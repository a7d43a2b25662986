package story

import (
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/schema"
)

// OfEra returns the part of a stream's evidence that belongs to one of its eras.
func OfEra(eras []schema.Coverage, era int32, chunks []schema.Chunk) []schema.Chunk {
	if len(eras) == 0 {
		return chunks
	}
	return stream.Outline(eras).Era(eras[0].Stream, era).Own(chunks)
}

// Nearby narrows a stream's evidence to what the stories of an extent's records need: the events that
// touch it, and after each of those, its instance's first and lowest of every operation above it,
// and of the commits below it, which take a cover back.
func Nearby(chunks []schema.Chunk, extent schema.Range) []schema.Chunk {
	touches := func(e *schema.Event) bool { return e.End >= extent.Start && e.Start <= extent.End }
	matters := func(e *schema.Event) bool {
		return e.Start > extent.End || (e.Op == schema.OpCommit && e.End < extent.Start)
	}
	byInstance, instances := map[schema.Instance]*surroundings{}, make([]*surroundings, len(chunks))
	for i, chunk := range chunks {
		if byInstance[chunk.Instance] == nil {
			byInstance[chunk.Instance] = &surroundings{beyond: map[rivalry]*nearest{}}
		}
		instances[i] = byInstance[chunk.Instance]
		for k := range chunk.Events {
			if e := &chunk.Events[k]; touches(e) {
				instances[i].moments = append(instances[i].moments, e.Began, e.Ended)
			}
		}
	}
	for _, s := range byInstance {
		slices.Sort(s.moments)
	}
	for i, chunk := range chunks {
		for k := range chunk.Events {
			if e := &chunk.Events[k]; matters(e) {
				n := instances[i].rivals(e, extent)
				n.began, n.start = min(n.began, e.Began), min(n.start, e.Start)
			}
		}
	}
	var near []schema.Chunk
	for i, chunk := range chunks {
		wanted := func(e *schema.Event) bool {
			if !matters(e) {
				return touches(e)
			}
			n := instances[i].rivals(e, extent)
			return e.Began == n.began || e.Start == n.start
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

// surroundings are one instance's events at and around an extent.
type surroundings struct {
	moments []int64
	beyond  map[rivalry]*nearest
}

type rivalry struct {
	after   int
	op      schema.Op
	outcome schema.Outcome
	above   bool
}

type nearest struct {
	began int64
	start uint64
}

// rivals sums up the events of e's sort that began between the same two moments.
func (s *surroundings) rivals(e *schema.Event, extent schema.Range) *nearest {
	after, _ := slices.BinarySearch(s.moments, e.Began+1)
	key := rivalry{after, e.Op, e.Outcome, e.Start > extent.End}
	if s.beyond[key] == nil {
		s.beyond[key] = &nearest{e.Began, e.Start}
	}
	return s.beyond[key]
}

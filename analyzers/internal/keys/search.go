package keys

import (
	"cmp"
	"maps"
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

// A record that waited in a retry topic may have been overtaken far above its
// extent. Reading all that lies between would cost the wait's whole traffic, so only its key is looked up.

// So few keys, with so short a way to the top of the stream, are looked up without asking which of them need it.
const (
	fewKeys  = 4096
	shortWay = 1 << 16
)

// Above returns a search for the records that one between the extent and top may have overtaken, or nil.
// chunks is the extent's evidence, and known gives the records that have been found overtaken before.
func (s *Search) Above(extent schema.Extent, top uint64, chunks []schema.Chunk, known func() schema.Ranges) *Search {
	if extent.AtHead || extent.End >= top || len(s.successes) == 0 {
		return nil
	}
	if len(s.successes) > fewKeys || top-extent.End > shortWay {
		s.keepSuspects(extent.End, chunks, known())
	}
	if len(s.successes) == 0 {
		return nil
	}
	return &Search{s.stream, s.skew, extent.End, slices.Clone(s.successes)}
}

// keepSuspects drops the records that succeeded before work above end began, as in a replay, unless they are known.
func (s *Search) keepSuspects(end uint64, chunks []schema.Chunk, known schema.Ranges) {
	reached := schema.Never
	for _, chunk := range chunks {
		for i := range chunk.Events {
			if e := &chunk.Events[i]; e.End > end {
				reached = min(reached, e.Began)
			}
		}
	}
	inTurn := func(one Success) bool { return !one.Linked() && one.Ended <= reached }
	kept := s.successes[:0]
	for record := range byRecord(s.successes) {
		if !slices.ContainsFunc(record, inTurn) || known.Contains(record[0].Offset) {
			kept = append(kept, record...)
		}
	}
	s.successes = kept
}

// Keys lists the keys that are still to be looked up.
func (s *Search) Keys() []uint64 {
	keys := map[uint64]bool{}
	for _, one := range s.successes {
		keys[one.key] = true
	}
	return slices.Sorted(maps.Keys(keys))
}

// Answer takes the chunks of a lookup, and the part of them that is of the extent's era.
// It returns the offset above which the next lookup has to go on, if any keys are left.
func (s *Search) Answer(lookup schema.KeyLookup, chunks, ofEra []schema.Chunk, holders sweep.Holders, found Found) (next uint64) {
	o, sightings := newOvertakers(), map[uint64][]sighting{}
	for _, chunk := range chunks {
		noteSightings(sightings, lookup, chunk)
	}
	for _, chunk := range ofEra {
		by := holders.Timeline(&chunk)
		for i := range chunk.Events {
			if e := &chunk.Events[i]; e.Start >= s.end && sightings[e.Key] != nil && Applies(e, chunk.Stream, chunk.Peer) {
				o.add(&Success{Entry: sweep.Entry{Event: e, By: by, Day: marks.DayOf(chunk.Arrived)}, Offset: e.Start, key: e.Key})
			}
		}
	}
	rest := s.successes
	next, s.successes = schema.MaxEnd, nil
	for record := range byRecord(rest) {
		if !s.overtaken(record, o, found) {
			if end, more := frontier(sightings[record[0].key], record[0].Ended+s.skew); more {
				next, s.successes = min(next, end), append(s.successes, record...)
			}
		}
	}
	return next
}

// sighting is a chunk that holds a key: where it ends, and when the key's first own attempt in it began.
type sighting struct {
	end   uint64
	began int64
}

func noteSightings(sightings map[uint64][]sighting, lookup schema.KeyLookup, chunk schema.Chunk) {
	var end uint64
	began := map[uint64]int64{}
	for i := range chunk.Events {
		e := &chunk.Events[i]
		end = max(end, e.End)
		if _, wanted := slices.BinarySearch(lookup.Keys, e.Key); !wanted {
			continue
		}
		// An attempt at a copy says nothing of how far the stream's own consumer had come.
		if at, seen := began[e.Key]; e.Op == schema.OpLinked {
			began[e.Key] = schema.LongAgo
		} else if !seen || e.Began < at {
			began[e.Key] = e.Began
		}
	}
	for key, at := range began {
		if end > lookup.End {
			sightings[key] = append(sightings[key], sighting{end, at})
		}
	}
}

// frontier is how far the answer is whole for a key, and whether a success from before until may lie above that.
func frontier(all []sighting, until int64) (end uint64, more bool) {
	slices.SortFunc(all, func(a, b sighting) int { return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.began, b.began)) })
	if len(all) < schema.ChunksAbove {
		return 0, false
	}
	nearest := all[:schema.ChunksAbove]
	last := nearest[len(nearest)-1].end
	// The answer may have been cut between chunks that end together.
	return max(last-1, nearest[0].end), slices.ContainsFunc(nearest, func(s sighting) bool { return s.began <= until })
}

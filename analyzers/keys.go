package analyzers

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// A record that waited in a retry topic may have been overtaken far above its
// window. Reading all that lies between would cost the wait's whole traffic, so only its key is looked up.

// So few keys, with so short a way to the top of the stream, are looked up without asking which of them need it.
const (
	fewKeys  = 4096
	shortWay = 1 << 16
)

// keySearch is a join that waits for the evidence above its window.
type keySearch struct {
	*join
	s *stream
}

// searchAbove keeps the successes that a record above the window may have overtaken.
func (a *Auditor) searchAbove(s *stream, j *join, window schema.Extent, chunks []schema.Chunk) {
	if window.AtHead || window.End >= s.Top || len(j.applied) == 0 {
		return
	}
	if len(j.applied) > fewKeys || s.Top-window.End > shortWay {
		j.keepSuspects(s, chunks)
	}
	a.search(window, keySearch{&join{stream: j.stream, window: j.window, skew: j.skew, applied: slices.Clone(j.applied)}, s})
}

// keepSuspects drops the records that succeeded before work above the window began, as in a replay, unless they are marked already.
func (j *join) keepSuspects(s *stream, chunks []schema.Chunk) {
	reached := never
	for _, chunk := range chunks {
		for i := range chunk.Events {
			if e := &chunk.Events[i]; e.End > j.window.End {
				reached = min(reached, e.Began)
			}
		}
	}
	marked := s.marked(func(m *mark) bool { return m.Kind == markInverted })
	inTurn := func(one applied) bool { return !one.linked() && one.Ended <= reached }
	kept := j.applied[:0]
	for record := range byRecord(j.applied) {
		if !slices.ContainsFunc(record, inTurn) || marked.Contains(record[0].offset) {
			kept = append(kept, record...)
		}
	}
	j.applied = kept
}

// byRecord yields the successes of one record after another.
func byRecord(rest []applied) iter.Seq[[]applied] {
	return func(yield func([]applied) bool) {
		for len(rest) > 0 {
			n := 1
			for n < len(rest) && rest[n].offset == rest[0].offset {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

func (a *Auditor) search(above schema.Extent, search keySearch) {
	if len(search.applied) > 0 {
		a.searches[above] = search
	}
}

// KeyLookups returns what the joins need from above their windows. An answer can lead to another lookup.
func (a *Auditor) KeyLookups() []schema.KeyLookup {
	var lookups []schema.KeyLookup
	for window, search := range a.searches {
		keys := map[uint64]bool{}
		for _, one := range search.applied {
			keys[one.key] = true
		}
		lookups = append(lookups, schema.KeyLookup{Extent: window, Keys: slices.Sorted(maps.Keys(keys))})
	}
	return lookups
}

// JoinKeys takes the answer to a lookup.
func (a *Auditor) JoinKeys(lookup schema.KeyLookup, chunks []schema.Chunk) {
	search, found := a.searches[lookup.Extent]
	if !found {
		return
	}
	delete(a.searches, lookup.Extent)
	chunks = a.mended(chunks)
	o, sightings := newOvertakers(), map[uint64][]sighting{}
	for _, chunk := range chunks {
		noteSightings(sightings, lookup, chunk)
	}
	for _, chunk := range a.chunksOf(search.s, chunks) {
		by := search.s.timeline(&chunk)
		for i := range chunk.Events {
			if e := &chunk.Events[i]; e.Start >= search.window.End && sightings[e.Key] != nil && applies(e, chunk.Stream, chunk.Peer) {
				o.add(&applied{witness: witness{e, by, dayOf(chunk.Arrived)}, offset: e.Start, key: e.Key})
			}
		}
	}
	next, rest := lookup.Extent, search.applied
	next.End, search.applied = schema.MaxEnd, nil
	for record := range byRecord(rest) {
		if !search.overtake(record, o) {
			if end, more := frontier(sightings[record[0].key], record[0].Ended+search.skew); more {
				next.End, search.applied = min(next.End, end), append(search.applied, record...)
			}
		}
	}
	search.s.addMarks(&search.marks)
	search.marks = markSet{}
	a.search(next, search)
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
			began[e.Key] = longAgo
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

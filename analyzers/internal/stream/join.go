package stream

import (
	"slices"
	"sync"

	"github.com/commitaudit/commitaudit/analyzers/internal/keys"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

type scratch struct {
	sweep  sweep.Sweep
	search keys.Search
}

// spare lends the slices that grow with an extent, which would otherwise be most of a pass's garbage.
var spare = sync.Pool{New: func() any { return new(scratch) }}

// Join replaces what is known about the extent's records. The chunks are those that
// schema.Select picks. More evidence, and the same evidence twice, do no harm.
func (set *Set) Join(extent schema.Extent, chunks []schema.Chunk, now int64) {
	s, hooks, lent := set.Era(extent.Stream, extent.Era), set.hooks, spare.Get().(*scratch)
	defer spare.Put(lent)
	swept, search := &lent.sweep, &lent.search
	chunks = s.Own(set.mended(chunks))
	if s.unobserved {
		for _, chunk := range chunks {
			s.observe(chunk, now)
		}
	}
	s.Start(swept, extent.Range, chunks)
	search.Start(s.id, s.skew())
	for run := range swept.Runs {
		search.Note(run, swept.Size())
		for _, hook := range hooks.onRun {
			hook(run, &swept.Marks)
		}
		if run.Journey.Eventful() {
			for _, hook := range hooks.onJourney {
				hook(run, &swept.Marks)
			}
		}
	}
	search.Within(s.overtaken(&swept.Marks))
	known := func() schema.Ranges {
		return s.marks.Where(func(m marks.Entry) bool { return slices.Contains(hooks.byKey, m.Table) })
	}
	if above := search.Above(extent, s.top, chunks, known); above != nil {
		set.searches[extent] = above
	}

	expired := func(day int32) bool { return marks.OlderThan(set.config.EvidenceKept, day, now) }
	s.marks.Replace(&swept.Marks, &marks.Joined{Range: extent.Range, Progress: swept.Progress, Expired: expired})
	s.seen = s.seen.Replace(extent.Range, swept.Seen)
	s.accounted = s.accounted.Replace(extent.Range, swept.Accounted)
	s.undecided = s.undecided.Replace(extent.Range, swept.Undecided)
	s.updateHabits(s.view(swept.Policy, now))
}

// Start starts a sweep over some of the era's own evidence.
func (s *Era) Start(swept *sweep.Sweep, offsets schema.Range, own []schema.Chunk) {
	setting := sweep.Setting{Stream: s.id, Policy: s.set.policy(s.id), Skew: s.skew()}
	if s.broker != nil {
		setting.Broker = &s.broker.Shown
	}
	swept.Start(setting, offsets, own, s.holders, &s.marks)
}

// mended is some chunks without their stray times.
func (set *Set) mended(chunks []schema.Chunk) []schema.Chunk {
	var mended []schema.Chunk
	for i := range chunks {
		if sender := set.instances[chunks[i].Instance.ID()]; sender != nil && sender.Calendar.Strays {
			if mended == nil {
				mended = slices.Clone(chunks)
			}
			mended[i] = sender.Calendar.Mended(chunks[i])
		}
	}
	if mended == nil {
		return chunks
	}
	return mended
}

func (s *Era) overtaken(fresh *marks.Store) keys.Found {
	return func(first, later *keys.Success) {
		for _, hook := range s.set.hooks.onOvertake {
			hook(s.id, first, later, fresh)
		}
	}
}

// KeyLookups returns what the joins need from above their extents. An answer can lead to another lookup.
func (set *Set) KeyLookups() []schema.KeyLookup {
	var lookups []schema.KeyLookup
	for extent, search := range set.searches {
		lookups = append(lookups, schema.KeyLookup{Extent: extent, Keys: search.Keys()})
	}
	return lookups
}

// JoinKeys takes the answer to a lookup.
func (set *Set) JoinKeys(lookup schema.KeyLookup, chunks []schema.Chunk) {
	s, search, next := set.Era(lookup.Stream, lookup.Era), set.searches[lookup.Extent], lookup.Extent
	delete(set.searches, lookup.Extent)
	var fresh marks.Store
	chunks = set.mended(chunks)
	next.End = search.Answer(lookup, chunks, s.Own(chunks), s.holders, s.overtaken(&fresh))
	s.marks.Merge(&fresh)
	if len(search.Keys()) > 0 {
		set.searches[next] = search
	}
}

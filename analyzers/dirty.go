package analyzers

import (
	"slices"
	"sort"

	"github.com/commitaudit/commitaudit/schema"
)

// nearby is the gap below which two dirty ranges are cheaper to join as one.
// Tests lower it, so that small histories need several windows.
var nearby uint64 = 1 << 14

// rewindReach bounds the extra offsets that each pass joins during a long replay.
const rewindReach = 1 << 14

// observe updates the chunk's holder, and marks dirty every offset whose verdict the chunk can change.
func (s *stream) observe(chunk schema.Chunk, now int64) {
	if chunk.Instance == schema.Watcher {
		for i := range chunk.Events {
			s.touch(chunk.Events[i].Start, chunk.Events[i].End)
			s.Top = max(s.Top, chunk.Events[i].End)
		}
		return
	}
	if chunk.Peer != (schema.Stream{}) {
		s.observeLinks(chunk, now)
		return
	}
	h := s.holder(chunk.Instance)
	h.HeardAt = now
	all, settling := emptyReach, emptyReach
	var commits []point
	for i := range chunk.Events {
		e := &chunk.Events[i]
		all.add(e)
		h.Flags |= e.Flags
		switch e.Op {
		case schema.OpCommit, schema.OpRelease:
			settling.add(e)
			// The record at the committed offset itself shows an off-by-one commit.
			s.touch(max(e.Start, 1)-1, e.Start+1)
			if e.Covers() {
				commits = append(commits, pointOf(e))
			}
		case schema.OpProcess:
			h.WorkedAt, h.Forwards = now, h.Forwards || e.Flags&schema.Forwarding != 0 || witness{Event: e}.forwards()
			if h.mayReach(e) {
				if h.Attempted = max(h.Attempted, e.End); e.Outcome != schema.Filtered {
					h.Effective = max(h.Effective, e.End)
				}
			}
			fallthrough
		case schema.OpPoll:
			s.observeRead(h, pointOf(e))
			fallthrough
		default:
			s.touch(e.Start, e.End)
		}
	}

	s.Top = max(s.Top, all.End)

	// An event bears on the lower records that its holder worked on afterwards.
	low, overlaps := h.Trail.lowestSince(all.From)
	if overlaps {
		s.touch(low, all.End)
	}
	if late := s.observeCommits(h, commits, dayOf(chunk.Arrived)); late {
		s.touch(min(low, all.Start), schema.MaxEnd)
	}
	for _, m := range s.Marks {
		if end := m.reopenedBelow(h.id, all, settling); end > 0 {
			for _, r := range m.Ranges {
				s.touch(r.Start, min(r.End, end))
			}
		}
	}
	h.Trail = h.Trail.add(step{At: all.Until, Low: max(all.Start, 1) - 1})
	h.LastAt = max(h.LastAt, all.Until)
}

func (s *stream) observeRead(h *holder, read point) {
	if h.First != nil && read.compare(*h.First) >= 0 {
		return
	}
	if h.First != nil {
		s.touch(min(read.Offset, h.First.Offset), max(read.Offset, h.First.Offset))
	}
	h.First = new(read)
}

func (s *stream) touch(start, end uint64) {
	r := schema.Range{Start: start, End: min(end, schema.MaxEnd)}
	if r.Empty() {
		return
	}
	if n := len(s.dirty); n > 0 && near(s.dirty[n-1], r) {
		s.dirty[n-1] = s.dirty[n-1].Hull(r)
		return
	}
	s.dirty = append(s.dirty, r)
}

// takeDirty returns the dirty offsets as a few windows that split no tally.
func (s *stream) takeDirty() schema.Ranges {
	var windows schema.Ranges
	if len(s.dirty) == 0 {
		return nil
	}
	rewound := s.marked(func(m *mark) bool { return m.Kind == markRewound })
	for i, r := range s.dirty {
		// A lower commit can withdraw a cover, so the commits around a rewind are joined with its records.
		for _, near := range rewound.Intersect(schema.Ranges{{Start: max(r.Start, rewindReach) - rewindReach, End: r.End + rewindReach}}) {
			if near.Start <= r.End && r.Start <= near.End {
				r = r.Hull(near)
			}
		}
		// The verdict on a hole depends on who read the record below it.
		if s.Broker != nil {
			r = s.Seen.around(r)
		}
		if r.End+nearby >= s.Top {
			r.End = s.Top + 1
		}
		for previous := (schema.Range{}); r != previous; {
			previous, r = r, s.Undecided.widen(s.Accounted.widen(s.Seen.widen(r)))
		}
		s.dirty[i] = r
	}
	for _, r := range schema.Normalize(s.dirty) {
		if n := len(windows); n > 0 && near(windows[n-1], r) {
			r.Start = windows[n-1].End
		}
		windows = windows.Append(r)
	}
	s.dirty = nil
	return windows
}

func near(a, b schema.Range) bool { return a.Start <= b.End+nearby && b.Start <= a.End+nearby }

// reach bounds some events in offsets and in time.
type reach struct {
	schema.Range
	schema.Period
}

var emptyReach = reach{schema.Range{Start: schema.MaxEnd}, schema.Period{From: never, Until: longAgo}}

func (r *reach) add(e *schema.Event) {
	r.Range = r.Hull(e.Range)
	r.From, r.Until = min(r.From, e.Began), max(r.Until, e.Ended)
}

// trail answers how low a holder has been since some moment. Both fields
// ascend. Old steps are merged, which can only make an answer lower.
type trail []step

type step struct {
	At  int64
	Low uint64
}

const maxSteps = 32

func (t trail) lowestSince(at int64) (low uint64, found bool) {
	i := sort.Search(len(t), func(i int) bool { return t[i].At >= at })
	if i == len(t) {
		return schema.MaxEnd, false
	}
	return t[i].Low, true
}

func (t trail) add(next step) trail {
	if low, found := t.lowestSince(next.At); found && low <= next.Low {
		return t
	}
	t = slices.DeleteFunc(t, func(s step) bool { return s.At <= next.At && s.Low >= next.Low })
	t = slices.Insert(t, sort.Search(len(t), func(i int) bool { return t[i].At > next.At }), next)
	if len(t) <= maxSteps {
		return t
	}
	// Merge where it widens an answer least, relative to that answer's distance from the head.
	head := t[len(t)-1].Low
	waste := func(i int) float64 { return float64(t[i+2].Low-t[i].Low) / float64(head-t[i+1].Low) }
	best := 0
	for i := range len(t) - 2 {
		if waste(i) < waste(best) {
			best = i
		}
	}
	t[best+1].Low = t[best].Low
	return slices.Delete(t, best, best+1)
}

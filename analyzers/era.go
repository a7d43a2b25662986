package analyzers

import (
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// A recreated or truncated log gives old offsets to new records. Each era of a
// stream therefore has a state of its own, and an event goes to the era of its time.

// era returns the state of one era of a stream that is about to change.
func (a *Auditor) era(id schema.Stream, era int32) *stream {
	for n := int32(len(a.streams[id])); n <= era; n++ {
		s := newStream(id)
		s.Era, s.group = n, a.groupOf(id)
		a.streams[id] = append(a.streams[id], s)
	}
	s := a.streams[id][era]
	s.stale, s.unsaved = true, true
	return s
}

func (a *Auditor) currentEra(id schema.Stream) *stream {
	return a.era(id, int32(max(len(a.streams[id])-1, 0)))
}

// eraAt returns the era at a moment of the watcher's clock.
func (a *Auditor) eraAt(id schema.Stream, at int64) *stream {
	s := a.currentEra(id)
	for s.Era > 0 && s.Began != nil && at < s.Began.At {
		s = a.era(id, s.Era-1)
	}
	return s
}

// all yields every era of every stream.
func (a *Auditor) all(yield func(*stream) bool) {
	for _, eras := range a.streams {
		for _, s := range eras {
			if !yield(s) {
				return
			}
		}
	}
}

// beginEra ends old at a reset. Spans of the new log may have reached old before the sample did.
func (a *Auditor) beginEra(old *stream, reset schema.LogReset, now int64) *stream {
	old.Ended = &reset
	after := func(holder schema.ID, at int64) bool { return at-a.lookUp(holder).Clock.steadyOffset() >= reset.At }
	old.Marks = slices.DeleteFunc(old.Marks, func(m *mark) bool { return m.Kind == markRewound && after(m.Holder, m.Until) })
	for id, h := range old.Holders {
		if h.LastCommit != nil && after(id, h.LastCommit.At) {
			h.LastCommit = nil
		}
	}
	old.touch(reset.From, schema.MaxEnd)
	if live := old.Broker.Live; old.Broker.Active && live.Members != schema.Retired {
		gone := unread(live, reset.OldEnd)
		gone.Start = max(gone.Start, reset.From)
		old.overtake(live, fact{Cause: causeLogReset, Day: dayOf(now)}, gone)
	}

	s := a.era(old.ID, old.Era+1)
	s.Began, s.Top, s.unobserved = &reset, old.Top, true
	s.Broker = &broker{Adrift: &drift{From: reset.From, Cause: causeLogReset}}
	if reset.Truncated {
		s.Broker.Live.Committed = old.Broker.Live.Committed
	}
	s.touch(reset.From, schema.MaxEnd)
	return s
}

func (a *Auditor) chunksOf(s *stream, chunks []schema.Chunk) []schema.Chunk {
	own := make([]schema.Chunk, 0, len(chunks))
	for _, chunk := range chunks {
		if chunk = a.ofEra(s, chunk); len(chunk.Events) > 0 {
			own = append(own, chunk)
		}
	}
	return own
}

// ofEra returns the part of a chunk that belongs to s.
func (a *Auditor) ofEra(s *stream, chunk schema.Chunk) schema.Chunk {
	eras := a.streams[s.ID]
	if len(eras) == 1 {
		return chunk
	}
	ahead := a.lookUp(chunk.Instance.ID()).Clock.steadyOffset()
	var events []schema.Event
	for _, e := range chunk.Events {
		at := e.Began - ahead
		if e.Op == schema.OpPoll {
			at = e.Ended - ahead
		}
		own := schema.Range{End: schema.MaxEnd}
		for _, era := range eras[s.Era:] {
			switch happened := era.Began != nil && at >= era.Began.At; {
			case era == s && happened:
				own.Start = era.Began.From
			case era == s && era.Era > 0:
				own.End = 0
			case happened:
				own.End = min(own.End, era.Began.From)
			}
		}
		// A commit or a release goes with the record before it.
		if e.Empty() && own.Contains(max(e.Start, 1)-1) {
			events = append(events, e)
		} else if e.Range = e.Intersect(own); !e.Empty() {
			events = append(events, e)
		}
	}
	chunk.Events = events
	return chunk
}

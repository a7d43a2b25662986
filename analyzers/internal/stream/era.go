package stream

import (
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/broker"
	"github.com/commitaudit/commitaudit/analyzers/internal/instance"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

// Era is one history of a stream. A recreated or truncated log gives old offsets
// to new records, so each era has a state of its own, and an event goes to the era of its time.
type Era struct {
	set *Set
	id  schema.Stream
	// number counts the resets of the log before this era, which began and ended bound.
	number       int32
	began, ended *schema.LogReset
	// widened is the skew bound, where the clocks were measured to differ by more than the configured one.
	widened int64
	// followers have attempted copies of the records. They are known by sweep.FollowerID.
	holders, followers sweep.Holders
	// top is the highest end of any event. keyedUntil is when the latest attempt with a key, or at a copy, ended.
	top        uint64
	keyedUntil int64
	marks      marks.Store
	// These sum up the sweeps' sets of the same names.
	seen, accounted, undecided marks.Counted
	broker                     *broker.State
	// sent holds the records whose stock failure was followed by a send.
	sent schema.Ranges
	// waiting holds when each silence was first judged, on the auditor's clock, or 0 once its grace is over.
	waiting             map[schema.ID]int64
	pending, withinSkew uint64

	// The rest is worked out again after a restart.
	published map[string]schema.Finding
	owed      []schema.Owed
	question  schema.Question
	group     *group
	habits    []*Habit
	dirty     []schema.Range
	// consulted lists the instances whose state the last verdicts rested on.
	consulted []*instance.Instance
	// due is when a wait ends. A stale era is judged again, but not before restUntil.
	due, restUntil         int64
	stale, sealed, unsaved bool
	// unobserved is set for a new era, whose first evidence was observed as the old one's.
	unobserved bool
}

func (set *Set) newEra() *Era {
	return &Era{set: set, holders: sweep.Holders{}, published: map[string]schema.Finding{}, due: schema.Never}
}

// Era returns one era of a stream, which is then taken to have changed.
func (set *Set) Era(id schema.Stream, number int32) *Era {
	for n := int32(len(set.streams[id])); n <= number; n++ {
		s := set.newEra()
		s.id, s.number, s.group = id, n, set.groupOf(id)
		set.streams[id] = append(set.streams[id], s)
	}
	s := set.streams[id][number]
	s.stale, s.unsaved = true, true
	return s
}

// Outline returns a Set that knows only the eras and skew bounds of some coverage.
func Outline(eras []schema.Coverage) *Set {
	set := NewSet(Config{}, NewHooks(nil, nil))
	for _, c := range eras {
		s := set.Era(c.Stream, c.Era)
		s.began, s.widened = c.Began, int64(c.Skew)
	}
	return set
}

func (set *Set) currentEra(id schema.Stream) *Era {
	return set.Era(id, int32(max(len(set.streams[id])-1, 0)))
}

// eraAt returns the era at a moment of the watcher's clock.
func (set *Set) eraAt(id schema.Stream, at int64) *Era {
	s := set.currentEra(id)
	for s.number > 0 && s.began != nil && at < s.began.At {
		s = set.Era(id, s.number-1)
	}
	return s
}

// all yields every era of every stream.
func (set *Set) all(yield func(*Era) bool) {
	for _, eras := range set.streams {
		for _, s := range eras {
			if !yield(s) {
				return
			}
		}
	}
}

// end ends the era at a reset, and returns the next. Spans of the new log may have reached it before the sample did.
func (s *Era) end(reset schema.LogReset, now int64) *Era {
	s.ended = &reset
	after := func(holder schema.ID, at int64) bool {
		return at-s.set.instance(holder).Clock.SteadyOffset() >= reset.At
	}
	for _, m := range sweep.Rewound.Edit(&s.marks) {
		if after(m.Holder, m.Until) {
			m.Ranges = nil
		}
	}
	s.marks.Tidy()
	for id, h := range s.holders {
		if h.LastCommit != nil && after(id, h.LastCommit.At) {
			h.LastCommit = nil
		}
	}
	next := s.set.Era(s.id, s.number+1)
	next.began, next.top, next.unobserved = &reset, s.top, true
	next.broker = s.broker.EndEra(reset, broker.Stream{Marks: &s.marks, Day: marks.DayOf(now)})
	s.touch(reset.From, schema.MaxEnd)
	next.touch(reset.From, schema.MaxEnd)
	return next
}

// Own returns the part of its stream's evidence that belongs to the era.
func (s *Era) Own(chunks []schema.Chunk) []schema.Chunk {
	own := make([]schema.Chunk, 0, len(chunks))
	for _, chunk := range chunks {
		if part := s.part(chunk); len(part.Events) > 0 {
			own = append(own, part)
		}
	}
	return own
}

func (s *Era) part(chunk schema.Chunk) schema.Chunk {
	eras := s.set.streams[s.id]
	if len(eras) == 1 {
		return chunk
	}
	ahead := s.set.instance(chunk.Instance.ID()).Clock.SteadyOffset()
	var events []schema.Event
	for _, e := range chunk.Events {
		at := e.Began - ahead
		if e.Op == schema.OpPoll {
			at = e.Ended - ahead
		}
		own := schema.Range{End: schema.MaxEnd}
		for _, era := range eras[s.number:] {
			switch happened := era.began != nil && at >= era.began.At; {
			case era == s && happened:
				own.Start = era.began.From
			case era == s && era.number > 0:
				own.End = 0
			case happened:
				own.End = min(own.End, era.began.From)
			}
		}
		// A commit or a release goes with the record before it.
		if e.Empty() && own.Contains(max(e.Start, 1)-1) {
			events = append(events, e)
		} else if part := e.Intersect(own); !part.Empty() {
			e.Range = part
			events = append(events, e)
		}
	}
	chunk.Events = events
	return chunk
}

func (s *Era) skew() int64 { return max(int64(s.set.config.Skew), s.widened) }

// updateSkew widens the bound to the measured spread of the clocks.
func (s *Era) updateSkew() {
	low, high := schema.Never, schema.LongAgo
	if s.broker != nil {
		low, high = 0, 0
	}
	measure := func(id schema.ID) {
		offset := min(s.set.instance(id).Clock.Offset(), instance.MaxSkew)
		low, high = min(low, offset), max(high, offset)
	}
	for id := range s.holders {
		measure(id)
	}
	for _, f := range s.followers {
		measure(f.Instance.ID())
	}
	var widened int64
	if spread := high - low; high > low && spread > int64(s.set.config.Skew+time.Second) {
		widened = (spread/instance.ClockError + 2) * instance.ClockError
	}
	if widened != s.widened {
		s.widened = widened
		s.touchAll(s.marks.Where(func(m marks.Entry) bool { return !m.Lasting }))
	}
}

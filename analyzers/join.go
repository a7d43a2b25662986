package analyzers

import (
	"bytes"
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// Join replaces what is known about the window's records. The chunks hold every
// event that touches the window, and each instance's nearest reads, commits and
// releases above it. More evidence, and the same evidence twice, do no harm.
func (a *Auditor) Join(window schema.Extent, chunks []schema.Chunk, now time.Time) {
	s := a.era(window.Stream, window.Era)
	chunks = a.chunksOf(s, a.mended(chunks))
	if s.unobserved {
		for _, chunk := range chunks {
			s.observe(chunk, now.UnixNano())
		}
	}
	j := newJoin(s, window.Range, chunks, a.skew(s))
	defer spareJoins.Put(j)
	j.policy = a.policy(s.ID)
	j.sweep(j.markRecords)
	j.markInverted()
	a.searchAbove(s, j, window, chunks)

	for _, m := range s.Marks {
		switch {
		case !m.fromJoin() || !m.Ranges.Overlaps(window.Range):
			j.marks.add(*m, m.Ranges...)
		case olderThan(a.config.EvidenceKept, m.Day, now.UnixNano()):
			j.keepExpired(m)
		default:
			j.marks.add(*m, m.Ranges.Subtract(schema.Ranges{window.Range})...)
		}
	}
	s.Marks = j.marks.done()
	s.Seen = s.Seen.replace(window.Range, j.seen)
	s.Accounted = s.Accounted.replace(window.Range, j.accounted)
	s.Undecided = s.Undecided.replace(window.Range, j.undecided)
	s.updateGroup()
}

// join is one sweep over one window.
type join struct {
	stream    schema.Stream
	policy    schema.Policy
	window    schema.Range
	skew      int64
	day       int32
	timelines []*timeline
	// naming holds the events that name records, by first offset.
	naming []witness
	// bounds holds the offsets at which a commit or release changes a verdict.
	bounds []uint64

	marks                                markSet
	seen, accounted, undecided, disposed schema.Ranges
	// resolved holds the records that are owed neither here nor at a copy.
	resolved schema.Ranges
	journey  journey
	applied  []applied
	copyLogs []schema.CopyLog
	// deliveries are those of the records at hand, and below those of the last delivered ones, if verifying.
	deliveries, below []delivery
	// resets holds the falls that an operator made.
	resets []*mark
	// stored holds the broker's commits, where spans lack them.
	stored          []point
	storedFromStart bool
	verifying       bool
}

// witness is an event together with who reported it, and on which day. For the watcher, by is nil.
type witness struct {
	*schema.Event
	by  *timeline
	day int32
}

// spareJoins lends the slices that grow with a window, which would otherwise be most of a pass's garbage.
var spareJoins = sync.Pool{New: func() any { return new(join) }}

func newJoin(s *stream, window schema.Range, chunks []schema.Chunk, skew int64) *join {
	j := spareJoins.Get().(*join)
	*j = join{
		stream: s.ID, window: window, skew: skew, naming: j.naming[:0], applied: j.applied[:0],
		seen: j.seen[:0], accounted: j.accounted[:0], disposed: j.disposed[:0], resolved: j.resolved[:0],
	}
	size := 0
	for _, chunk := range chunks {
		size += len(chunk.Events)
	}
	j.naming = slices.Grow(j.naming, size)
	type source struct {
		schema.Instance
		peer schema.Stream
	}
	timelines := map[source]*timeline{}
	for _, chunk := range chunks {
		t := timelines[source{chunk.Instance, chunk.Peer}]
		if chunk.Instance == schema.Watcher {
			j.verifying = true
		} else if t == nil {
			t = s.timeline(&chunk)
			if timelines[source{chunk.Instance, chunk.Peer}] = t; t.peer == (schema.Stream{}) {
				j.timelines = append(j.timelines, t)
			}
		}
		if t != nil {
			t.chunks = append(t.chunks, chunk.Events)
		}
		day := dayOf(chunk.Arrived)
		j.day = max(j.day, day)
		for i := range chunk.Events {
			if e := &chunk.Events[i]; e.Op == schema.OpCommit || e.Op == schema.OpRelease {
				j.bounds = append(j.bounds, e.Start)
			} else if !e.Intersect(window).Empty() {
				j.naming = append(j.naming, witness{e, t, day})
			}
		}
	}
	for _, t := range j.timelines {
		s.findRewinds(t, j.day)
	}
	for _, m := range s.Marks {
		if m.Kind == markReset && m.Cause == causeOperatorReset {
			j.resets = append(j.resets, m)
			for _, r := range m.Ranges {
				j.bounds = append(j.bounds, r.Start, r.End)
			}
		}
	}
	if s.Broker != nil {
		j.copyLogs = s.Broker.Copies
	}
	if s.Broker != nil && s.needsStoredCommits() {
		j.stored, j.storedFromStart = s.Broker.Stored, s.Broker.FromStart
		for _, commit := range j.stored {
			j.bounds = append(j.bounds, commit.Offset)
		}
	}
	slices.Sort(j.bounds)
	slices.SortFunc(j.naming, func(a, b witness) int {
		if a.Start != b.Start {
			return cmp.Compare(a.Start, b.Start)
		}
		if a.Op != b.Op {
			return cmp.Compare(a.Op, b.Op)
		}
		if order := cmp.Or(compareSpans(a.Event, b.Event), cmp.Compare(a.Ended, b.Ended)); order != 0 || a.by == nil || b.by == nil {
			return order
		}
		return cmp.Compare(a.by.id, b.by.id)
	})
	// A resent span changes nothing. A packed one can hold several attempts at a record, each with its own end.
	j.naming = slices.CompactFunc(j.naming, func(a, b witness) bool {
		return a.by != nil && a.Start == b.Start && a.Op == b.Op && a.Ended == b.Ended && compareSpans(a.Event, b.Event) == 0
	})
	return j
}

// compareSpans takes a span and its copy from a store or an export for the same.
func compareSpans(a, b *schema.Event) int {
	first, second := a.KeptSpanID(), b.KeptSpanID()
	return cmp.Or(bytes.Compare(first[:], second[:]), bytes.Compare(a.TraceID[:], b.TraceID[:]))
}

// sweep visits each longest run of records that share all of their evidence,
// so that a range of any length costs what one record does.
func (j *join) sweep(visit func(records schema.Range, evidence []witness)) {
	var active []witness
	next, bounds := j.naming, j.bounds
	for at := j.window.Start; at < j.window.End && len(active)+len(next) > 0; {
		if len(active) == 0 {
			at = max(at, next[0].Start)
		}
		for len(next) > 0 && next[0].Start <= at {
			active, next = append(active, next[0]), next[1:]
		}
		for len(bounds) > 0 && bounds[0] <= at {
			bounds = bounds[1:]
		}
		end := j.window.End
		if len(next) > 0 {
			end = min(end, next[0].Start)
		}
		if len(bounds) > 0 {
			end = min(end, bounds[0])
		}
		for _, w := range active {
			end = min(end, w.End)
		}
		visit(schema.Range{Start: at, End: end}, active)
		at = end
		active = slices.DeleteFunc(active, func(w witness) bool { return w.End <= at })
	}
}

// keepExpired keeps a mark whose evidence may be gone. A loss can still be recovered.
func (j *join) keepExpired(m *mark) {
	kept := *m
	kept.HolderUntil, kept.OtherUntil = 0, 0
	if m.Kind == markParked {
		j.marks.add(kept, m.Ranges.Subtract(j.resolved)...)
		return
	}
	if (m.Kind != markUndisposed && m.Kind != markUnseen) || m.Disposed {
		j.marks.add(kept, m.Ranges...)
		return
	}
	j.marks.add(kept, m.Ranges.Subtract(j.disposed)...)
	kept.Disposed, kept.Recovered = true, m.CoveredAt != 0 || m.Passed
	j.marks.add(kept, m.Ranges.Intersect(j.disposed)...)
}

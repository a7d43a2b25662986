// Package sweep reads the evidence of some offsets record by record: who was handed each record,
// what each did with it, and which commit covered it. It marks what every verdict starts from:
// records that were left undisposed, never seen, forwarded, in doubt or rewound over.
package sweep

import (
	"cmp"
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/broker"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/schema"
)

// RivalsCompared bounds the deliveries of one record that are compared pairwise.
const RivalsCompared = 8

// Setting is what a sweep needs to know of its stream.
type Setting struct {
	Stream schema.Stream
	Policy schema.Policy
	Skew   int64
	// Broker is nil where the stream has not been sampled.
	Broker *broker.Shown
}

// Run is a run of records that share all of their evidence. It is valid during a visit.
type Run struct {
	Setting
	Records schema.Range
	// Evidence holds every event that names the records, and Read those of the watcher.
	Evidence, Read []Entry
	Deliveries     []Delivery
	Journey        Journey

	timelines []*Timeline
	// resets holds the falls that an operator made.
	resets []marks.Mark[broker.Fall]
	// lackCommits is set where the broker's commits stand in for those of the spans.
	lackCommits bool
}

// Sweep is one sweep over one extent. It can be started again, and then reuses its storage.
type Sweep struct {
	Run
	// Marks holds what has been marked so far.
	Marks marks.Store
	// Seen holds the delivered offsets, Accounted also those that the watcher has read, and Undecided those committed inside a stock span.
	Seen, Accounted, Undecided schema.Ranges
	marks.Progress

	extent schema.Range
	// naming holds the events that name records, by first offset.
	naming []Entry
	// bounds holds the offsets at which a commit or release changes a verdict.
	bounds []uint64
	// below holds the deliveries of the last delivered records, if the watcher has read any of the extent.
	below     []Delivery
	verifying bool
}

// Start indexes the chunks. It adds to the stream's holders, and to the rewinds among its standing marks.
func (s *Sweep) Start(setting Setting, extent schema.Range, chunks []schema.Chunk, holders Holders, standing *marks.Store) {
	*s = Sweep{
		Run: Run{Setting: setting}, extent: extent, naming: s.naming[:0], Seen: s.Seen[:0], Accounted: s.Accounted[:0],
		Progress: marks.Progress{Disposed: s.Disposed[:0], Resolved: s.Resolved[:0]},
	}
	day := s.index(chunks, holders)
	for _, t := range s.timelines {
		t.findRewinds(standing, day)
	}
	for _, m := range broker.Falls.All(standing) {
		if m.Fact.ByOperator() {
			s.resets = append(s.resets, m)
			for _, r := range m.Ranges {
				s.bounds = append(s.bounds, r.Start, r.End)
			}
		}
	}
	s.lackCommits = s.Broker != nil && holders.LackCommits()
	if s.lackCommits {
		for _, commit := range s.Broker.Commits() {
			s.bounds = append(s.bounds, commit.Offset)
		}
	}
	slices.Sort(s.bounds)
	slices.SortFunc(s.naming, func(a, b Entry) int {
		if a.Start != b.Start {
			return cmp.Compare(a.Start, b.Start)
		}
		if a.Op != b.Op {
			return cmp.Compare(a.Op, b.Op)
		}
		if order := cmp.Or(compareSpans(a.Event, b.Event), cmp.Compare(a.Ended, b.Ended)); order != 0 || a.By == nil || b.By == nil {
			return order
		}
		return cmp.Compare(a.By.ID, b.By.ID)
	})
	// A resent span changes nothing. A packed one can hold several attempts at a record, each with its own end.
	s.naming = slices.CompactFunc(s.naming, func(a, b Entry) bool {
		return a.By != nil && a.Start == b.Start && a.Op == b.Op && a.Ended == b.Ended && compareSpans(a.Event, b.Event) == 0
	})
}

// index returns the last day on which any of the chunks arrived.
func (s *Sweep) index(chunks []schema.Chunk, holders Holders) (lastDay int32) {
	size := 0
	for _, chunk := range chunks {
		size += len(chunk.Events)
	}
	s.naming = slices.Grow(s.naming, size)
	type source struct {
		schema.Instance
		peer schema.Stream
	}
	timelines := map[source]*Timeline{}
	for _, chunk := range chunks {
		t := timelines[source{chunk.Instance, chunk.Peer}]
		if chunk.Instance == schema.Watcher {
			s.verifying = true
		} else if t == nil {
			t = holders.Timeline(&chunk)
			timelines[source{chunk.Instance, chunk.Peer}] = t
			if t.Peer == (schema.Stream{}) {
				s.timelines = append(s.timelines, t)
			}
		}
		if t != nil {
			t.chunks = append(t.chunks, chunk.Events)
		}
		day := marks.DayOf(chunk.Arrived)
		lastDay = max(lastDay, day)
		for i := range chunk.Events {
			if e := &chunk.Events[i]; e.Op == schema.OpCommit || e.Op == schema.OpRelease {
				s.bounds = append(s.bounds, e.Start)
			} else if !e.Intersect(s.extent).Empty() {
				s.naming = append(s.naming, Entry{e, t, day})
			}
		}
	}
	return lastDay
}

// Size is the number of events that name records of the extent.
func (s *Sweep) Size() int { return len(s.naming) }

// Runs yields each longest run, so that a range of any length costs what one record does.
func (s *Sweep) Runs(yield func(*Run) bool) {
	var active []Entry
	next, bounds := s.naming, s.bounds
	for at := s.extent.Start; at < s.extent.End && len(active)+len(next) > 0; {
		if len(active) == 0 {
			at = max(at, next[0].Start)
		}
		for len(next) > 0 && next[0].Start <= at {
			active, next = append(active, next[0]), next[1:]
		}
		for len(bounds) > 0 && bounds[0] <= at {
			bounds = bounds[1:]
		}
		end := s.extent.End
		if len(next) > 0 {
			end = min(end, next[0].Start)
		}
		if len(bounds) > 0 {
			end = min(end, bounds[0])
		}
		for _, w := range active {
			end = min(end, w.End)
		}
		s.Records, s.Evidence = schema.Range{Start: at, End: end}, active
		s.readRun()
		if !yield(&s.Run) {
			return
		}
		at = end
		active = slices.DeleteFunc(active, func(w Entry) bool { return w.End <= at })
	}
}

// BrokerCovered is when the broker stored the first commit past the records, where a holder's spans show no commits.
func (r *Run) BrokerCovered() (at int64, known bool) {
	if !r.lackCommits {
		return 0, false
	}
	return r.Broker.FirstCommitPast(r.Records.Start)
}

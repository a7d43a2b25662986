// Package keys finds the records that succeeded after a later record with the same key.
package keys

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

// Success is one success of a record that has a key.
type Success struct {
	sweep.Entry
	Offset, key uint64
	// Unheard is the last span of another delivery, which shows no disposal.
	Unheard *sweep.Entry
	// Retried is set if an attempt failed first, and DeadLettered if one wrote a dead letter.
	Retried, DeadLettered bool
	// Fresh is set where nothing shows that the record had been read before this delivery.
	Fresh bool
	// Unsure is set where this may be another group's reading, or follow a success that counts as aborted or went unseen.
	Unsure bool
}

// Search follows the keys of one extent.
type Search struct {
	stream schema.Stream
	skew   int64
	// end is that of the extent, once the search goes on above it.
	end uint64
	// successes is in order of offset, and then of their ends.
	successes []Success
}

// Found hears of a record's first success, and of a later record's success that came before it.
type Found func(first, later *Success)

// Start reuses the storage of the last search.
func (s *Search) Start(stream schema.Stream, skew int64) {
	*s = Search{stream: stream, skew: skew, successes: s.successes[:0]}
}

// Note takes the successes of a run, in an extent of so many events.
func (s *Search) Note(run *sweep.Run, events int) {
	if run.Journey.Key == 0 {
		return
	}
	if len(s.successes) == cap(s.successes) {
		s.successes = slices.Grow(s.successes, events)
	}
	one := Success{Offset: run.Records.Start, key: run.Journey.Key, Fresh: len(run.Deliveries) == 1, DeadLettered: run.Journey.DeadLettered}
	for i := range run.Deliveries {
		if d := &run.Deliveries[i]; d.Disposal == nil {
			one.Unsure = one.Unsure || d.Undone || (one.Unheard != nil && one.Unheard.By != d.By)
			if one.Unheard == nil || one.Unheard.By != d.By {
				one.Unheard = &sweep.Entry{Event: cmp.Or(d.Last, d.Event), By: d.By, Day: d.Day}
			}
		} else if d.Failure != nil {
			one.Retried = true
		}
	}
	for _, w := range run.Journey.Attempts {
		if w.Outcome != schema.OK || (w.Linked() && run.LooksOn(w)) {
			continue
		}
		next := one
		next.Entry = w
		if w.Linked() {
			next.Fresh, next.Unsure = false, next.Unsure || run.Reader(w) != ""
		}
		s.successes = append(s.successes, next)
	}
}

// Applies reports whether e is a certain success of the group's own, on the stream of its record's origin.
// It takes no other evidence into account, since a lookup brings none.
func Applies(e *schema.Event, on, peer schema.Stream) bool {
	own := (e.Op == schema.OpLinked && peer.Group == on.Group) || (e.Op == schema.OpProcess && e.Flags&schema.OfCopy == 0)
	return own && e.Outcome == schema.OK && e.Flags&schema.InDoubt == 0
}

// Within finds the records that a higher one in the extent overtook, and keeps the others for Above.
func (s *Search) Within(found Found) {
	if slices.IsSortedFunc(s.successes, func(a, b Success) int { return cmp.Compare(a.Ended, b.Ended) }) {
		return
	}
	// Only a key that comes again, on a record that ended after some higher one, needs following.
	suspects, earliest, higher := map[uint64]bool{}, schema.Never, make(filter, 1<<bits.Len(uint(len(s.successes)/4)))
	for i := len(s.successes) - 1; i >= 0; i-- {
		a := &s.successes[i]
		if higher.add(a.key) && a.Ended > earliest {
			suspects[a.key] = true
		}
		earliest = min(earliest, a.Ended)
	}
	o, overtaken := newOvertakers(), map[uint64]bool{}
	for end := len(s.successes); end > 0; {
		start := end - 1
		for start > 0 && s.successes[start-1].Offset == s.successes[start].Offset {
			start--
		}
		if record := s.successes[start:end]; suspects[record[0].key] {
			if s.overtaken(record, o, found) {
				overtaken[record[0].Offset] = true
			}
			for i := range record {
				if one := &record[i]; Applies(one.Event, s.stream, one.By.Peer) {
					o.add(one)
				}
			}
		}
		end = start
	}
	s.successes = slices.DeleteFunc(s.successes, func(a Success) bool { return overtaken[a.Offset] })
}

// overtaken reports whether one of the overtakers is known to have ended before every one of a record's successes.
func (s *Search) overtaken(record []Success, o overtakers, found Found) bool {
	first := &record[0]
	beats := func(later *Success) bool {
		return later != nil && !slices.ContainsFunc(record, func(a Success) bool { return !sweep.IsAfter(a.Ended, a.By, later.Ended, later.By, s.skew) })
	}
	later := o.anyClock[first.key]
	if later != nil && !beats(later) {
		later = o.byClock[[2]uint64{first.key, uint64(first.By.Clock)}]
	}
	if !beats(later) {
		return false
	}
	found(first, later)
	return true
}

// overtakers holds the earliest success of each key among some higher records: on any clock, and on each.
type overtakers struct {
	anyClock map[uint64]*Success
	byClock  map[[2]uint64]*Success
}

func newOvertakers() overtakers { return overtakers{map[uint64]*Success{}, map[[2]uint64]*Success{}} }

func (o overtakers) add(a *Success) {
	earliest := o.anyClock[a.key]
	if earliest == nil || a.Ended < earliest.Ended {
		o.anyClock[a.key], a = a, earliest
	}
	// Only what anyClock cannot answer for is kept by clock, so one instance needs one map.
	if a != nil && a.By.Clock != o.anyClock[a.key].By.Clock {
		if at := [2]uint64{a.key, uint64(a.By.Clock)}; o.byClock[at] == nil || a.Ended < o.byClock[at].Ended {
			o.byClock[at] = a
		}
	}
}

// filter is a set of keys that may seem to hold others too.
type filter []uint64

// add reports whether the key may have been there.
func (f filter) add(key uint64) bool {
	word, bit := &f[key>>6&uint64(len(f)-1)], uint64(1)<<(key&63)
	had := *word&bit != 0
	*word |= bit
	return had
}

// byRecord yields the successes of one record after another.
func byRecord(rest []Success) iter.Seq[[]Success] {
	return func(yield func([]Success) bool) {
		for len(rest) > 0 {
			n := 1
			for n < len(rest) && rest[n].Offset == rest[0].Offset {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

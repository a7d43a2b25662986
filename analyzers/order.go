package analyzers

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// applied is one success of a record that has a key.
type applied struct {
	witness
	offset, key uint64
	// route is how the record came to succeed then.
	route schema.Cause
	// unheard is the last span of another delivery, which shows no disposal.
	unheard *witness
	// fresh is set where nothing shows that the record had been read before this delivery.
	fresh bool
	// unsure is set where this may be another group's reading, or follow a success that counts as aborted or went unseen.
	unsure bool
}

// noteApplied gathers the successes of keyed records, in order of offset.
func (j *join) noteApplied(records schema.Range, l *journey) {
	var key uint64
	for i := range l.attempts {
		key = cmp.Or(key, l.attempts[i].Key)
	}
	if key == 0 {
		return
	}
	if len(j.applied) == cap(j.applied) {
		j.applied = slices.Grow(j.applied, len(j.naming))
	}
	one := applied{offset: records.Start, key: key, route: causeWorkerPool, fresh: len(j.deliveries) == 1}
	for i := range j.deliveries {
		if d := &j.deliveries[i]; d.disposal == nil {
			one.route, one.unsure = causeLaterDelivery, one.unsure || d.undone || (one.unheard != nil && one.unheard.by != d.by)
			if one.unheard == nil || one.unheard.by != d.by {
				one.unheard = &witness{cmp.Or(d.last, d.Event), d.by, d.day}
			}
		} else if d.failure != nil && one.route == causeWorkerPool {
			one.route = causeLateRetry
		}
	}
	for _, w := range l.attempts {
		if w.Outcome != schema.OK || (w.linked() && j.looksOn(w, l)) {
			continue
		}
		next := one
		if next.witness = w; w.linked() {
			if next.route, next.fresh = causeRetryTopic, false; l.deadLettered {
				next.route = causeRedrive
			}
			next.unsure = next.unsure || j.reader(w, l) != ""
		}
		j.applied = append(j.applied, next)
	}
}

// overtakers holds the earliest success of each key among some higher records: on any clock, and on each.
type overtakers struct {
	anyClock map[uint64]*applied
	byClock  map[[2]uint64]*applied
}

func newOvertakers() overtakers { return overtakers{map[uint64]*applied{}, map[[2]uint64]*applied{}} }

func (o overtakers) add(a *applied) {
	earliest := o.anyClock[a.key]
	if earliest == nil || a.Ended < earliest.Ended {
		o.anyClock[a.key], a = a, earliest
	}
	// Only what anyClock cannot answer for is kept by clock, so one instance needs one map.
	if a != nil && a.by.clock != o.anyClock[a.key].by.clock {
		if at := [2]uint64{a.key, uint64(a.by.clock)}; o.byClock[at] == nil || a.Ended < o.byClock[at].Ended {
			o.byClock[at] = a
		}
	}
}

// overtake marks a record if one of the overtakers is known to have ended before every one of its successes.
func (j *join) overtake(successes []applied, o overtakers) bool {
	first := &successes[0]
	for i := range successes {
		if successes[i].Ended < first.Ended {
			first = &successes[i]
		}
	}
	beats := func(later *applied) bool {
		return later != nil && !slices.ContainsFunc(successes, func(a applied) bool { return !j.isAfter(a.Ended, a.by, later.Ended, later.by) })
	}
	later := o.anyClock[first.key]
	if later != nil && !beats(later) {
		later = o.byClock[[2]uint64{first.key, uint64(first.by.clock)}]
	}
	if !beats(later) {
		return false
	}
	// A replay of what was processed before the audit began is no first success.
	if began := later.by.First; first.fresh && began != nil && began.Offset > first.offset && (later.by.id != first.by.id || first.by.pollPast(first.offset, longAgo) != nil) {
		return true
	}
	m := between(markInverted, first.route, first.witness, later.witness)
	if first.route == causeWorkerPool && later.by.id != first.by.id {
		m.Cause = causeLaterDelivery
	}
	// Stock spans can hide a failure, and an earlier success.
	m.Probable = first.unsure || (first.Flags|later.Flags)&(schema.Stock|schema.InDoubt) != 0
	if m.Other = 0; first.unheard != nil {
		m.Other, m.Since, m.Seq = first.unheard.by.id, first.unheard.Ended, first.unheard.Seq
		m.Returned = later.by.clock == first.unheard.by.clock
	}
	m.Example = &example{first.offset, schema.Record{Stream: j.stream, Offset: later.offset}}
	j.marks.add(m, schema.Range{Start: first.offset, End: first.offset + 1})
	return true
}

// markInverted marks the records that a higher one in the window overtook, and leaves the others in j.applied.
func (j *join) markInverted() {
	if slices.IsSortedFunc(j.applied, func(a, b applied) int { return cmp.Compare(a.Ended, b.Ended) }) {
		return
	}
	// Only a key that comes again, on a record that ended after some higher one, needs following.
	suspects, earliest, higher := map[uint64]bool{}, never, newKeyFilter(len(j.applied))
	for i := len(j.applied) - 1; i >= 0; i-- {
		a := &j.applied[i]
		if higher.add(a.key) && a.Ended > earliest {
			suspects[a.key] = true
		}
		earliest = min(earliest, a.Ended)
	}
	o, overtaken := newOvertakers(), map[uint64]bool{}
	for end := len(j.applied); end > 0; {
		start := end - 1
		for start > 0 && j.applied[start-1].offset == j.applied[start].offset {
			start--
		}
		if record := j.applied[start:end]; suspects[record[0].key] {
			if j.overtake(record, o) {
				overtaken[record[0].offset] = true
			}
			for i := range record {
				if one := &record[i]; applies(one.Event, j.stream, one.by.peer) {
					o.add(one)
				}
			}
		}
		end = start
	}
	j.applied = slices.DeleteFunc(j.applied, func(a applied) bool { return overtaken[a.offset] })
}

// keyFilter is a set of keys that may seem to hold others too.
type keyFilter []uint64

func newKeyFilter(keys int) keyFilter { return make(keyFilter, 1<<bits.Len(uint(keys/4))) }

// add reports whether the key may have been there.
func (f keyFilter) add(key uint64) bool {
	word, bit := &f[key>>6&uint64(len(f)-1)], uint64(1)<<(key&63)
	had := *word&bit != 0
	*word |= bit
	return had
}

// observeOvertakers marks dirty the lower records that are already known to have succeeded after a chunk's keyed ones.
func (s *stream) observeOvertakers(chunk *schema.Chunk, skew int64) {
	keyed := emptyReach
	for i := range chunk.Events {
		if e := &chunk.Events[i]; e.Key != 0 || e.Op == schema.OpLinked {
			keyed.add(e)
		}
	}
	if keyed.From < s.KeyedUntil {
		for _, holders := range []map[schema.ID]*holder{s.Holders, s.Followers} {
			for _, h := range holders {
				since := keyed.From
				if h.Instance != chunk.Instance {
					since += skew
				}
				low, _ := h.Trail.lowestSince(since)
				s.touch(low, min(keyed.End, h.Attempted))
			}
		}
	}
	s.KeyedUntil = max(s.KeyedUntil, keyed.Until)
}

func (j *judgement) inversions() {
	for _, m := range j.Marks {
		if m.Kind != markInverted {
			continue
		}
		c := claim{kind: schema.OrderInversion, severity: schema.Warning, cause: m.Cause, probable: m.Probable}
		// The record may have succeeded in its turn, in a span that never arrived.
		if m.Other != 0 {
			other, overtakenAt := j.consult(m.Other), m.From
			if !m.Returned {
				overtakenAt += j.skew(j.stream)
			}
			if other.mayHide(m.Since, m.Seq, overtakenAt) {
				continue
			}
			c.probable = c.probable || !other.sequenced() || (!other.complete() && other.LastAt < overtakenAt)
		}
		if h := j.Holders[m.Holder]; h != nil && h.Flags&(schema.Sampled|schema.BootSampled) != 0 {
			c.severity = schema.Info
		}
		j.claimUnlessDeclared(c, m, m.Ranges)
	}
}

var inversionReasons = map[schema.Cause]string{
	causeWorkerPool:    "its workers finished out of order",
	causeLateRetry:     "the others went ahead during a retry",
	causeLaterDelivery: "it took a later delivery",
	causeRetryTopic:    "the way led through a retry topic",
	causeRedrive:       "the way led through a dead-letter topic",
}

func describeInversion(d *draft) string {
	return fmt.Sprintf("%s processed %s after %s with the same key%s: %s.",
		names(d.holders), d.ranges, d.number("a later record", "later records"), d.cite("%d after %s"), inversionReasons[d.cause])
}

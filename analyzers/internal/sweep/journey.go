package sweep

import (
	"cmp"
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/schema"
)

// Journey is every attempt at some records, on their own stream and at their copies.
// An attempt at a retry-topic or dead-letter copy leaves a link on the origin's stream, which is where it is judged.
type Journey struct {
	// Attempts is in order of their ends. It leaves out those of a transaction that turned out to have aborted, which Undone counts.
	Attempts []Entry
	Undone   int
	// Key is the hash of the record's key, or 0.
	Key uint64
	// Copies holds the OpCopied links, and writers the attempts that passed the records on. Both are in order of place.
	Copies, writers []Entry
	// written and bySpan hold the copies and the writers again, in order of span.
	written, bySpan        []Entry
	deferred, DeadLettered bool
}

// trace leaves the journey empty for records that are themselves copies.
func (l *Journey) trace(all []Delivery, links []Entry, group string) {
	l.clear()
	for i := range all {
		for _, w := range all[i].Entries {
			if w.Flags&schema.OfCopy != 0 {
				l.clear()
				return
			} else if w.Op == schema.OpProcess {
				l.add(w, all[i].Undone)
			}
		}
	}
	if len(links) > 0 {
		l.follow(links, group)
	}
	if len(l.Attempts) > 1 {
		at := func(w Entry) marks.Point { return marks.Point{At: w.Ended, Seq: w.Seq, Offset: w.PeerOffset} }
		slices.SortStableFunc(l.Attempts, func(a, b Entry) int { return at(a).Compare(at(b)) })
	}
}

// Eventful reports whether the journey is more than one attempt that resolved the record.
func (l *Journey) Eventful() bool {
	return len(l.Attempts) > 1 || (len(l.Attempts) == 1 && (l.Undone > 0 || !l.Attempts[0].Resolves()))
}

// clear keeps the storage. Most records have no writer, and so nothing else to clear.
func (l *Journey) clear() {
	l.Attempts, l.Undone, l.Key = l.Attempts[:0], 0, 0
	if len(l.writers) > 0 {
		*l = Journey{Attempts: l.Attempts, Copies: l.Copies[:0], writers: l.writers[:0], written: l.written[:0], bySpan: l.bySpan[:0]}
	}
}

func (l *Journey) add(w Entry, undone bool) {
	if undone {
		if w.Flags&schema.Forwarding == 0 {
			l.Undone++
		}
		return
	}
	l.Attempts, l.Key = append(l.Attempts, w), cmp.Or(l.Key, w.Key)
	if w.Forwards() {
		l.writers = append(l.writers, w)
		l.deferred, l.DeadLettered = l.deferred || w.Outcome == schema.Deferred, l.DeadLettered || w.Outcome == schema.DeadLettered
	}
}

// follow adds the attempts at copies, and the copies whose writing stands.
func (l *Journey) follow(links []Entry, group string) {
	slices.SortFunc(links, func(a, b Entry) int {
		if order := comparePlaces(a, b); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.By.Peer.Group, b.By.Peer.Group), cmp.Compare(a.Op, b.Op), compareSpans(a.Event, b.Event))
	})
	for rest := links; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Op == rest[0].Op && rest[n].PeerRecord() == rest[0].PeerRecord() {
			n++
		}
		if rest[0].Linked() {
			undone := undoneAtCopy(rest[:n])
			for _, w := range rest[:n] {
				// Another group's work that was undone costs the record none of its budget.
				if lapsed := undone(w); !lapsed || !w.Resolves() || w.By.Peer.Group == group {
					l.add(w, lapsed)
				}
			}
		}
		rest = rest[n:]
	}
	l.bySpan = append(l.bySpan, l.writers...)
	slices.SortFunc(l.bySpan, bySpan)
	for _, w := range links {
		if w.Op == schema.OpCopied && l.WriterOf(w).Event != nil {
			l.Copies = append(l.Copies, w)
		}
	}
	l.written = append(l.written, l.Copies...)
	slices.SortFunc(l.written, bySpan)
}

// comparePlaces orders events by the copy that they name, whichever group reads it. Those that are no link come first.
func comparePlaces(a, b Entry) int {
	if a.PeerOffset != b.PeerOffset {
		return cmp.Compare(a.PeerOffset, b.PeerOffset)
	}
	x, y := &a.By.Peer, &b.By.Peer
	return cmp.Or(cmp.Compare(x.Topic, y.Topic), cmp.Compare(x.Partition, y.Partition), cmp.Compare(x.Cluster, y.Cluster))
}

func bySpan(a, b Entry) int { return compareSpans(a.Event, b.Event) }

// find returns the first of some sorted entries that equals w, or none.
func find(sorted []Entry, w Entry, compare func(a, b Entry) int) Entry {
	if i, found := slices.BinarySearchFunc(sorted, w, compare); found {
		return sorted[i]
	}
	return Entry{}
}

// WriterOf is the attempt that wrote a copy, if it stands.
func (l *Journey) WriterOf(copied Entry) Entry { return find(l.bySpan, copied, bySpan) }

// CopyReadBy is the link to the copy that an attempt was at, and CopyWrittenBy to the one that it wrote, if any.
func (l *Journey) CopyReadBy(attempt Entry) Entry    { return find(l.Copies, attempt, comparePlaces) }
func (l *Journey) CopyWrittenBy(attempt Entry) Entry { return find(l.written, attempt, bySpan) }

// passedOn reports whether the copy that a link names was itself deferred or dead-lettered.
func (l *Journey) passedOn(link Entry) bool {
	return find(l.writers, link, comparePlaces).Event != nil
}

// Reader names whose effect an attempt is. It is empty for the stream's own group and its retry
// consumers. Another group may read a copy, or a record that inherited its headers, for its own ends.
func (r *Run) Reader(w Entry) string {
	if !w.Linked() || w.By.Peer.Group == r.Stream.Group {
		return ""
	}
	if copied := r.Journey.CopyReadBy(w); copied.Event != nil && copied.Outcome == schema.Deferred {
		return ""
	}
	return w.By.Peer.Group
}

// LooksOn reports whether an attempt is by another group that only reads the dead letter, as one that alerts does.
func (r *Run) LooksOn(w Entry) bool {
	return r.Reader(w) != "" && !r.Journey.passedOn(w) && (r.Journey.DeadLettered || w.By.Peer.Topic == r.Policy.DeadLetterTopic)
}

// MayLookOn is the same where no span tells a dead letter from a retry copy.
func (r *Run) MayLookOn(w Entry) bool {
	return r.Reader(w) != "" && !r.Journey.passedOn(w) && (!r.Journey.deferred || len(r.Journey.Copies) > 0)
}

// LinkedDisposal is the first attempt at a copy to dispose of the record, if any has.
func (l *Journey) LinkedDisposal() (first *Entry) {
	for i := range l.Attempts {
		if w := &l.Attempts[i]; w.Linked() && w.Outcome.Disposes() && (first == nil || w.Ended < first.Ended) {
			first = w
		}
	}
	return first
}

package analyzers

import (
	"cmp"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// journey is every attempt at some records, on their own stream and at their copies.
type journey struct {
	// attempts leaves out those of a transaction that turned out to have aborted, which undone counts.
	attempts []witness
	undone   int
	// copies holds the OpCopied links, and writers the attempts that passed the records on. Both are in order of place.
	copies, writers []witness
	// written and bySpan hold the copies and the writers again, in order of span.
	written, bySpan        []witness
	deferred, deadLettered bool
}

// journeyOf is valid until the next call. It is empty for records that are themselves copies.
func (j *join) journeyOf(spans, links []witness, all []delivery) *journey {
	l := &j.journey
	l.clear()
	for i := range all {
		d := &all[i]
		for _, w := range spans[d.firstWitness : d.firstWitness+d.witnesses] {
			if w.Flags&schema.OfCopy != 0 {
				l.clear()
				return l
			} else if w.Op == schema.OpProcess {
				l.add(w, d.undone)
			}
		}
	}
	if len(links) > 0 {
		l.follow(links, j.stream.Group)
	}
	return l
}

// clear keeps the storage. Most records have no writer, and so nothing else to clear.
func (l *journey) clear() {
	if l.attempts, l.undone = l.attempts[:0], 0; len(l.writers) > 0 {
		*l = journey{attempts: l.attempts, copies: l.copies[:0], writers: l.writers[:0], written: l.written[:0], bySpan: l.bySpan[:0]}
	}
}

func (l *journey) add(w witness, undone bool) {
	if undone {
		if w.Flags&schema.Forwarding == 0 {
			l.undone++
		}
		return
	}
	if l.attempts = append(l.attempts, w); w.forwards() {
		l.writers = append(l.writers, w)
		l.deferred, l.deadLettered = l.deferred || w.Outcome == schema.Deferred, l.deadLettered || w.Outcome == schema.DeadLettered
	}
}

// follow adds the attempts at copies, and the copies whose writing stands.
func (l *journey) follow(links []witness, group string) {
	slices.SortFunc(links, func(a, b witness) int {
		if order := comparePlaces(a, b); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.by.peer.Group, b.by.peer.Group), cmp.Compare(a.Op, b.Op), compareSpans(a.Event, b.Event))
	})
	for rest := links; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Op == rest[0].Op && rest[n].peer() == rest[0].peer() {
			n++
		}
		if rest[0].linked() {
			undone := undoneAtCopy(rest[:n])
			for _, w := range rest[:n] {
				// Another group's work that was undone costs the record none of its budget.
				if lapsed := undone(w); !lapsed || !w.resolves() || w.by.peer.Group == group {
					l.add(w, lapsed)
				}
			}
		}
		rest = rest[n:]
	}
	l.bySpan = append(l.bySpan, l.writers...)
	slices.SortFunc(l.bySpan, bySpan)
	for _, w := range links {
		if w.Op == schema.OpCopied && l.writerOf(w).Event != nil {
			l.copies = append(l.copies, w)
		}
	}
	l.written = append(l.written, l.copies...)
	slices.SortFunc(l.written, bySpan)
}

// comparePlaces orders events by the copy that they name, whichever group reads it. Those that are no link come first.
func comparePlaces(a, b witness) int {
	if a.PeerOffset != b.PeerOffset {
		return cmp.Compare(a.PeerOffset, b.PeerOffset)
	}
	x, y := &a.by.peer, &b.by.peer
	return cmp.Or(cmp.Compare(x.Topic, y.Topic), cmp.Compare(x.Partition, y.Partition), cmp.Compare(x.Cluster, y.Cluster))
}

func bySpan(a, b witness) int { return compareSpans(a.Event, b.Event) }

// find returns the first of some sorted witnesses that equals w, or none.
func find(sorted []witness, w witness, compare func(a, b witness) int) witness {
	if i, found := slices.BinarySearchFunc(sorted, w, compare); found {
		return sorted[i]
	}
	return witness{}
}

// writerOf is the attempt that wrote a copy, if it stands.
func (l *journey) writerOf(copied witness) witness { return find(l.bySpan, copied, bySpan) }

// passedOn reports whether the copy that a link names was itself deferred or dead-lettered.
func (l *journey) passedOn(link witness) bool {
	return find(l.writers, link, comparePlaces).Event != nil
}

// reader names whose effect an attempt is. It is empty for the stream's own group and its retry
// consumers. Another group may read a copy, or a record that inherited its headers, for its own ends.
func (j *join) reader(w witness, l *journey) string {
	if !w.linked() || w.by.peer.Group == j.stream.Group {
		return ""
	}
	if copied := find(l.copies, w, comparePlaces); copied.Event != nil && copied.Outcome == schema.Deferred {
		return ""
	}
	return w.by.peer.Group
}

// looksOn reports whether an attempt is by another group that only reads the dead letter, as one that alerts does.
func (j *join) looksOn(w witness, l *journey) bool {
	return j.reader(w, l) != "" && !l.passedOn(w) && (l.deadLettered || w.by.peer.Topic == j.policy.DeadLetterTopic)
}

// mayLookOn is the same where no span tells a dead letter from a retry copy.
func (j *join) mayLookOn(w witness, l *journey) bool {
	return j.reader(w, l) != "" && !l.passedOn(w) && (!l.deferred || len(l.copies) > 0)
}

// linkedDisposal is the first attempt at a copy to dispose of the record, if any has.
func (l *journey) linkedDisposal() (first *witness) {
	for i := range l.attempts {
		if w := &l.attempts[i]; w.linked() && w.Outcome.Disposes() && (first == nil || w.Ended < first.Ended) {
			first = w
		}
	}
	return first
}

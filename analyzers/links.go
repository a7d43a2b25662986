package analyzers

import (
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// An attempt at a retry-topic or dead-letter copy leaves a link on the origin's
// stream, so the record's whole journey is judged there. This file follows those links.

// followerID tells apart an instance's work on each partition of copies, since each is at another place in the origin.
func followerID(chunk *schema.Chunk) schema.ID { return chunk.Instance.ID() ^ chunk.Peer.ID()<<1 }

// observeLinks is observe for a chunk of links.
func (s *stream) observeLinks(chunk schema.Chunk, now int64) {
	attempts := emptyReach
	for i := range chunk.Events {
		e := &chunk.Events[i]
		s.touch(e.Start, e.End)
		if s.Top = max(s.Top, e.End); e.Op == schema.OpLinked {
			attempts.add(e)
		}
	}
	if attempts.Empty() {
		return
	}
	if s.Followers == nil {
		s.Followers = map[schema.ID]*holder{}
	}
	id := followerID(&chunk)
	if s.Followers[id] == nil {
		s.Followers[id] = &holder{Instance: chunk.Instance}
	}
	f := s.Followers[id]
	f.HeardAt, f.LastAt, f.Attempted = now, max(f.LastAt, attempts.Until), max(f.Attempted, attempts.End)
	f.Trail = f.Trail.add(step{At: attempts.Until, Low: attempts.Start})
}

// linked reports whether w is an attempt at a copy.
func (w witness) linked() bool { return w.Op == schema.OpLinked }

// peer is the other record of a link, and none for any other event.
func (w witness) peer() schema.Record { return schema.Record{Stream: w.by.peer, Offset: w.PeerOffset} }

func (w witness) forwards() bool {
	return w.Outcome == schema.DeadLettered || w.Outcome == schema.Deferred
}

// resolves reports whether an attempt leaves nothing owed, here or at a copy.
func (w witness) resolves() bool { return w.Outcome == schema.OK || w.Outcome == schema.Filtered }

// isAfter reports whether a moment on one instance's clock is known to follow a moment on another's.
func (j *join) isAfter(at int64, on *timeline, other int64, otherOn *timeline) bool {
	return at > other && (on.clock == otherOn.clock || at-j.skew > other)
}

// markJourney marks what only a record's whole journey shows.
func (j *join) markJourney(records schema.Range, l *journey) {
	j.noteApplied(records, l)
	if len(l.attempts) == 0 || (len(l.attempts) == 1 && l.undone == 0 && l.attempts[0].resolves()) {
		if len(l.attempts) == 1 {
			j.resolved = j.resolved.Append(records)
		}
		return
	}
	slices.SortStableFunc(l.attempts, func(a, b witness) int { return pointAt(a).compare(pointAt(b)) })
	j.markAmplified(records, l)
	j.markDeadLetters(records, l)
	j.markRepeatedCopies(records, l)
	j.markNewOperation(records, l)
	if slices.ContainsFunc(l.attempts, witness.resolves) {
		j.resolved = j.resolved.Append(records)
	} else {
		j.markParked(records, l)
	}
}

func pointAt(w witness) point { return point{At: w.Ended, Seq: w.Seq, Offset: w.PeerOffset} }

// between marks what two attempts show together.
func between(kind markKind, cause schema.Cause, first, second witness) mark {
	return mark{
		fact:   fact{Kind: kind, Cause: cause, Holder: first.by.id, Other: second.by.id, Day: min(first.day, second.day), Probable: (first.Flags|second.Flags)&schema.InDoubt != 0},
		Period: schema.Period{From: min(first.Ended, second.Ended), Until: max(first.Ended, second.Ended)},
	}
}

// markRepeatedCopies marks a record that succeeded in two places. Two successes in one are a duplicate there.
func (j *join) markRepeatedCopies(records schema.Range, l *journey) {
	if !slices.ContainsFunc(l.attempts, witness.linked) {
		return
	}
	firsts := map[string]witness{}
	for _, w := range l.attempts {
		if w.Outcome != schema.OK {
			continue
		}
		reader := j.reader(w, l)
		if first, found := firsts[reader]; !found {
			firsts[reader] = w
		} else if first.peer() != w.peer() {
			m := between(markRepeatedCopy, causeRepeatedCopy, first, w)
			m.Stock = (first.Flags|w.Flags)&schema.HidesFailure != 0
			j.marks.add(m, records)
			return
		}
	}
}

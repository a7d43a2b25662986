package analyzers

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// observeOperations notes the successes that name their operation. Its other successes can be in any partition of the group.
func (a *Auditor) observeOperations(chunk *schema.Chunk) {
	var by schema.ID
	for i := range chunk.Events {
		if e := &chunk.Events[i]; e.Operation != 0 && applies(e, chunk.Stream, chunk.Peer) {
			if by == 0 && e.Op == schema.OpLinked {
				by = followerID(chunk)
			} else if by == 0 {
				by = chunk.Instance.ID()
			}
			a.successes = append(a.successes, schema.Success{Stream: chunk.Stream, Offset: e.Start, Operation: e.Operation, Instance: by, Ended: e.Ended})
		}
	}
}

// applies reports whether e is a certain success of the group's own, on the stream of its record's origin.
// It takes no other evidence into account, since a lookup brings none.
func applies(e *schema.Event, on, peer schema.Stream) bool {
	own := (e.Op == schema.OpLinked && peer.Group == on.Group) || (e.Op == schema.OpProcess && e.Flags&schema.OfCopy == 0)
	return own && e.Outcome == schema.OK && e.Flags&schema.InDoubt == 0
}

// Successes returns the successes with an operation id that were observed since the last call.
func (a *Auditor) Successes() []schema.Success {
	successes := a.successes
	a.successes = nil
	return successes
}

// JoinOperations takes every success of some operations. Each record after an operation's first repeats it.
func (a *Auditor) JoinOperations(successes []schema.Success, now time.Time) {
	scope := func(x, y schema.Success) int {
		if x.Operation != y.Operation {
			return cmp.Compare(x.Operation, y.Operation)
		}
		return cmp.Or(cmp.Compare(x.Stream.Cluster, y.Stream.Cluster), cmp.Compare(x.Stream.Group, y.Stream.Group))
	}
	slices.SortFunc(successes, func(x, y schema.Success) int {
		if order := scope(x, y); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(x.Ended, y.Ended), x.Stream.Compare(y.Stream), cmp.Compare(x.Offset, y.Offset))
	})
	type change struct {
		firsts  []schema.Range
		repeats markSet
	}
	changes := map[*stream]*change{}
	changeOf := func(one schema.Success) (*change, schema.Range) {
		s := a.eraAt(one.Stream, one.Ended)
		if changes[s] == nil {
			changes[s] = &change{}
		}
		return changes[s], schema.Range{Start: one.Offset, End: one.Offset + 1}
	}
	var first schema.Success
	for i, one := range successes {
		if i == 0 || scope(first, one) != 0 {
			first = one
		} else if one.Stream != first.Stream || one.Offset != first.Offset {
			c, record := changeOf(first)
			c.firsts = append(c.firsts, record)
			m := seenAt(one.Ended, fact{Kind: markSameOperation, Holder: one.Instance, Day: dayOf(now.UnixNano())})
			m.Example = &example{one.Offset, schema.Record{Stream: first.Stream, Offset: first.Offset}}
			c, record = changeOf(one)
			c.repeats.add(m, record)
		}
	}
	for s, c := range changes {
		// A success that arrives late can be the first.
		firsts := schema.Normalize(c.firsts)
		for _, m := range s.Marks {
			if m.Kind == markSameOperation {
				m.Ranges = m.Ranges.Subtract(firsts)
			}
		}
		s.addMarks(&c.repeats)
	}
}

// markNewOperation marks a record whose copy succeeded under an id that none of its own attempts had.
func (j *join) markNewOperation(records schema.Range, l *journey) {
	named := func(w witness) bool { return !w.linked() && w.Operation != 0 }
	first := slices.IndexFunc(l.attempts, named)
	if first < 0 {
		return
	}
	var own []uint64
	for _, w := range l.attempts {
		if named(w) {
			own = append(own, w.Operation)
		}
	}
	slices.Sort(own)
	for _, w := range l.attempts {
		if _, known := slices.BinarySearch(own, w.Operation); !known && w.Outcome == schema.OK && w.Operation != 0 && j.reader(w, l) == "" {
			m := between(markNewOperation, causeChangedID, l.attempts[first], w)
			m.Example = &example{records.Start, w.peer()}
			j.marks.add(m, records)
			return
		}
	}
}

func (j *judgement) operations() {
	for _, m := range j.Marks {
		switch m.Kind {
		case markSameOperation:
			j.claimUnlessDeclared(claim{kind: schema.Duplicate, severity: schema.Warning, cause: causeSameOperation}, m, m.Ranges)
		case markNewOperation:
			j.claim(claim{kind: schema.NewOperation, severity: schema.Warning, cause: m.Cause, probable: m.Probable}, m, m.Ranges)
		}
	}
}

func describeSameOperation(d *draft) string {
	return fmt.Sprintf("%s processed %s under %s that had already succeeded at another offset%s.",
		names(d.holders), d.ranges, d.number("an operation id", "operation ids"), d.cite("%d repeats %s"))
}

func describeNewOperation(d *draft) string {
	return fmt.Sprintf("%s processed %s of %s under a new operation id%s, so the sink cannot tell it from a second operation.",
		cmp.Or(names(d.others), names(d.holders)), d.number("a copy", "copies"), d.ranges, d.cite("the copy of %d is %s"))
}

package stream

import (
	"cmp"
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/keys"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

// observeOperations notes the successes that name their operation. Its other successes can be in any partition of the group.
func (set *Set) observeOperations(chunk *schema.Chunk) {
	var by schema.ID
	for i := range chunk.Events {
		if e := &chunk.Events[i]; e.Operation != 0 && keys.Applies(e, chunk.Stream, chunk.Peer) {
			if by == 0 && e.Op == schema.OpLinked {
				by = sweep.FollowerID(chunk)
			} else if by == 0 {
				by = chunk.Instance.ID()
			}
			set.successes = append(set.successes, schema.Success{Stream: chunk.Stream, Offset: e.Start, Operation: e.Operation, Instance: by, Ended: e.Ended})
		}
	}
}

// Successes returns the successes with an operation id that were observed since the last call.
func (set *Set) Successes() []schema.Success {
	successes := set.successes
	set.successes = nil
	return successes
}

// JoinOperations takes every success of some operations. Each record after an operation's first repeats it.
func (set *Set) JoinOperations(successes []schema.Success, now int64) {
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
		repeats marks.Store
	}
	changes := map[*Era]*change{}
	changeOf := func(one schema.Success) *change {
		s := set.eraAt(one.Stream, one.Ended)
		if changes[s] == nil {
			changes[s] = &change{}
		}
		return changes[s]
	}
	var first schema.Success
	for i, one := range successes {
		if i == 0 || scope(first, one) != 0 {
			first = one
		} else if one.Stream != first.Stream || one.Offset != first.Offset {
			c := changeOf(first)
			c.firsts = append(c.firsts, schema.Range{Start: first.Offset, End: first.Offset + 1})
			for _, hook := range set.hooks.onSameOperation {
				hook(first, one, marks.DayOf(now), &changeOf(one).repeats)
			}
		}
	}
	for s, c := range changes {
		// A success that arrives late can be the first.
		firsts := schema.Normalize(c.firsts)
		for m := range s.marks.All {
			if slices.Contains(set.hooks.byOperation, m.Table) {
				*m.Ranges = m.Ranges.Subtract(firsts)
			}
		}
		s.marks.Merge(&c.repeats)
	}
}

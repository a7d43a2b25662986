package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// record is a place in a scenario's topic.
type record struct {
	Partition int32
	Offset    uint64 `json:",string"`
}

// set holds records one by one, so that the tests do not rest on the product's range arithmetic.
type set map[record]bool

func between(partition int32, start, end uint64) set {
	s := set{}
	s.add(partition, schema.Ranges{{Start: start, End: end}})
	return s
}

// atLeast is the records that were counted n times or more.
func atLeast(n int, counts map[record]int) set {
	s := set{}
	for r, count := range counts {
		if count >= n {
			s[r] = true
		}
	}
	return s
}

func (s set) add(partition int32, ranges schema.Ranges) {
	for _, r := range ranges {
		for offset := r.Start; offset < r.End; offset++ {
			s[record{partition, offset}] = true
		}
	}
}

func (s set) without(others ...set) set {
	rest := maps.Clone(s)
	for _, other := range others {
		maps.DeleteFunc(rest, func(r record, _ bool) bool { return other[r] })
	}
	return rest
}

func (s set) within(other set) set { return s.without(s.without(other)) }

func (s set) sorted() []record {
	return slices.SortedFunc(maps.Keys(s), func(a, b record) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
}

func (s set) String() string {
	runs := map[int32]schema.Ranges{}
	for _, r := range s.sorted() {
		runs[r.Partition] = runs[r.Partition].Append(schema.Range{Start: r.Offset, End: r.Offset + 1})
	}
	return fmt.Sprintf("%d records, by partition %v", len(s), runs)
}

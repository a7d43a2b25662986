package store

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestKeysAreFoundInTheNearestRowsAbove(t *testing.T) {
	t.Parallel()
	s, random := fresh(t), rand.New(rand.NewPCG(3, 0))
	var batch schema.Batch
	for offset := range uint64(500) {
		e := event(schema.OpProcess, offset, offset+1)
		e.Key = 1 + random.Uint64N(60)
		batch.Chunks = append(batch.Chunks, schema.Chunk{Stream: pick(random, orders, orders, schema.Stream{Group: "other"}), Events: []schema.Event{e}})
	}
	// Copies of one row must not crowd out the next.
	for range 3 {
		appendApart(t, s, batch)
	}
	for range 10 {
		lookup := schema.KeyLookup{Keys: []uint64{1 + random.Uint64N(30), 31 + random.Uint64N(40)}}
		lookup.Stream, lookup.End = orders, random.Uint64N(100)
		var want []schema.Range
		seen := map[uint64]int{}
		for _, chunk := range batch.ByStream()[orders] {
			if e := chunk.Events[0]; e.Start >= lookup.End && slices.Contains(lookup.Keys, e.Key) && seen[e.Key] < schema.ChunksAbove {
				want = append(want, e.Range)
				seen[e.Key]++
			}
		}
		found, err := (&Inbox{store: s}).ReadKeys(t.Context(), lookup)
		must.Succeed(t, err)
		if got := slices.Compact(offsetsOf(found)); !slices.Equal(got, want) || len(want) == 0 {
			t.Errorf("keys %v above %d: got %v, want %v", lookup.Keys, lookup.End, got, want)
		}
	}
}

func TestOperationsAreSharedOnlyByTwoRecordsOfOneGroup(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	share := func(successes ...schema.Success) (rows []string) {
		shared, err := (&Inbox{store: s}).ShareOperations(t.Context(), successes)
		must.Succeed(t, err)
		for _, one := range shared {
			rows = append(rows, line(one))
		}
		return rows
	}
	first := schema.Success{Stream: orders, Offset: 5, Operation: 1<<63 + 1, Instance: worker.ID(), Ended: 7}
	redone, otherGroup, otherTopic := first, first, first
	redone.Ended, otherGroup.Stream.Group, otherTopic.Stream.Topic = 8, "shipping", "refunds"
	many := []schema.Success{first}
	for i := range uint64(2 * hashesPerQuery) {
		many = append(many, schema.Success{Stream: orders, Offset: 10 + i, Operation: 1 + i})
	}
	assert.Empty(t, slices.Concat(share(many...), share(first, redone, otherGroup)))
	many[0] = otherTopic
	requireRows(t, share(many...), []string{line(first), line(redone), line(otherTopic)})
}

func TestALookupSearchesNoFurtherThanItsReach(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	var rows []*row
	for offset := range uint64(4) {
		e := event(schema.OpProcess, offset, offset+1)
		e.Key = 1 + offset
		rows = append(rows, eventRow(source{stream: orders}, false, []schema.Event{e}))
		rows[offset].events = keyReach / 2
	}
	must.Succeed(t, s.write(rows))
	found, err := (&Inbox{store: s}).ReadKeys(t.Context(), schema.KeyLookup{Extent: schema.Extent{Stream: orders}, Keys: []uint64{2, 3}})
	must.Succeed(t, err)
	assert.Equal(t, []schema.Range{{Start: 1, End: 2}}, offsetsOf(found), "found")
}

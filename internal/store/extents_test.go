package store

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/size"
)

// appendApart stores each chunk as a row of its own.
func appendApart(t *testing.T, s *Store, batch schema.Batch) {
	t.Helper()
	var rows []*row
	for chunks := range slices.Chunk(batch.Chunks, 1) {
		rows = append(rows, eventRows(chunks)...)
	}
	must.Succeed(t, s.write(rows))
}

func TestExtentsGetWhatTouchesThemAndTheNearestAbove(t *testing.T) {
	t.Parallel()
	s, random := fresh(t), rand.New(rand.NewPCG(4, 0))
	other := schema.Stream{Group: "other"}
	var batch schema.Batch
	// Each row holds one event, and no two start at the same offset.
	for _, start := range random.Perm(600) {
		e := withIDs(random, event(pick(random, schema.OpPoll, schema.OpProcess, schema.OpCommit), uint64(start), uint64(start)))
		e.Outcome = pick(random, schema.OK, schema.Failed)
		if e.Op != schema.OpCommit {
			e.End += 1 + random.Uint64N(20)
		}
		batch.Chunks = append(batch.Chunks, schema.Chunk{
			Stream: pick(random, orders, orders, other), Instance: pick(random, worker, schema.Instance{Name: "worker-2"}), Events: []schema.Event{e},
		})
	}
	// Copies of one row must not crowd out the next.
	const sends = schema.ChunksAbove + 1
	for range sends {
		appendApart(t, s, batch)
	}
	slices.SortFunc(batch.Chunks, func(a, b schema.Chunk) int { return cmp.Compare(a.Events[0].Start, b.Events[0].Start) })

	for range size.Pick(15, 40) {
		start := random.Uint64N(620)
		extent := schema.Extent{Stream: orders, Range: schema.Range{Start: start, End: start + 1 + random.Uint64N(30)}, AtHead: random.IntN(3) == 0}
		var want, got []schema.Event
		for _, chunk := range schema.Select(extent, batch.ByStream()[orders], func(c schema.Chunk) schema.Outline {
			return schema.Outline{Instance: &c.Instance, Offsets: c.Events[0].Range, Ops: c.Events[0].OpBit()}
		}) {
			want = append(want, chunk.Events[0])
		}
		must.Succeed(t, s.ReadExtents(t.Context(), []schema.Extent{extent}, func(_ schema.Extent, chunks []schema.Chunk) {
			for _, chunk := range chunks {
				got = append(got, chunk.Events...)
			}
		}))
		slices.SortFunc(got, func(a, b schema.Event) int { return cmp.Compare(a.Start, b.Start) })
		got = slices.Compact(got)
		require.Equal(t, want, got, "extent %v, at head %t", extent.Range, extent.AtHead)
	}
}

func TestEachOfManyHeadsGetsItsOwnEvidence(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	var batch schema.Batch
	var extents []schema.Extent
	for i := range uint64(2*extentsPerQuery + 3) {
		stream := schema.Stream{Group: "billing", Partition: int32(i)}
		extents = append(extents, schema.Extent{Stream: stream, Range: schema.Range{Start: i + 10, End: i + 12}, AtHead: true})
		for _, offset := range []uint64{i, i + 10} {
			batch.Chunks = append(batch.Chunks, schema.Chunk{Stream: stream, Events: []schema.Event{event(schema.OpPoll, offset, offset+1)}})
		}
	}
	appendApart(t, s, batch)
	var visited []schema.Extent
	must.Succeed(t, s.ReadExtents(t.Context(), extents, func(w schema.Extent, chunks []schema.Chunk) {
		visited = append(visited, w)
		assert.Equal(t, []schema.Range{{Start: w.Start, End: w.Start + 1}}, offsetsOf(chunks), "partition %d", w.Stream.Partition)
	}))
	slices.SortFunc(visited, func(a, b schema.Extent) int { return a.Stream.Compare(b.Stream) })
	assert.Equal(t, extents, visited)
}

func TestAnExtentIsSplitByItsEvidenceNotItsWidth(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	whole := schema.Extent{Stream: orders, Range: schema.Range{End: schema.MaxEnd}, AtHead: true}
	read := func() (parts []schema.Extent, inside int) {
		must.Succeed(t, s.ReadExtents(t.Context(), []schema.Extent{whole}, func(w schema.Extent, chunks []schema.Chunk) {
			ranges := offsetsOf(chunks)
			if len(ranges) > extentEvents+10*rowEvents {
				t.Errorf("part %v holds %d events", w.Range, len(ranges))
			}
			parts = append(parts, w)
			inside += len(slices.DeleteFunc(ranges, func(r schema.Range) bool { return !w.Contains(r.Start) }))
		}))
		return parts, inside
	}
	must.Succeed(t, s.Append(t.Context(), batchOf(event(schema.OpPoll, 0, 1<<62))))
	if parts, inside := read(); !slices.Equal(parts, []schema.Extent{whole}) || inside != 1 {
		t.Fatalf("one long run was read as %v, with %d events", parts, inside)
	}

	events := make([]schema.Event, extentEvents*5/4)
	for i := range events {
		events[i] = event(schema.OpProcess, uint64(i), uint64(i+1))
	}
	must.Succeed(t, s.Append(t.Context(), batchOf(events...)))
	parts, inside := read()
	if len(parts) != 2 || parts[0].Start != 0 || parts[0].End != parts[1].Start || parts[1].End != whole.End || parts[0].AtHead || !parts[1].AtHead {
		t.Errorf("parts are %#v", parts)
	}
	assert.Equal(t, len(events)+1, inside, "events in the parts")
}

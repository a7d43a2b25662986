// Package memory answers the reads of a pass from evidence that is held in memory, with no more than a store promises.
package memory

import (
	"cmp"
	"context"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// Evidence is ready for use when zero.
type Evidence struct {
	chunks    map[schema.Stream][]outlined
	successes []schema.Success
}

type outlined struct {
	schema.Chunk
	outline schema.Outline
}

func (m *Evidence) Add(chunks []schema.Chunk) {
	if m.chunks == nil {
		m.chunks = map[schema.Stream][]outlined{}
	}
	for _, chunk := range chunks {
		o := schema.Outline{Instance: &chunk.Instance, Offsets: schema.Range{Start: schema.MaxEnd}}
		for i := range chunk.Events {
			o.Offsets, o.Ops = o.Offsets.Hull(chunk.Events[i].Range), o.Ops|chunk.Events[i].OpBit()
		}
		m.chunks[chunk.Stream] = append(m.chunks[chunk.Stream], outlined{chunk, o})
	}
}

func (m *Evidence) ReadExtents(_ context.Context, extents []schema.Extent, visit func(schema.Extent, []schema.Chunk)) error {
	for _, extent := range extents {
		var chunks []schema.Chunk
		for _, c := range schema.Select(extent, m.chunks[extent.Stream], func(c outlined) schema.Outline { return c.outline }) {
			chunks = append(chunks, c.Chunk)
		}
		visit(extent, chunks)
	}
	return nil
}

func (m *Evidence) ReadKeys(_ context.Context, lookup schema.KeyLookup) (found []schema.Chunk, _ error) {
	above := slices.DeleteFunc(slices.Clone(m.chunks[lookup.Stream]), func(c outlined) bool { return c.outline.Offsets.End <= lookup.End })
	slices.SortStableFunc(above, func(a, b outlined) int { return cmp.Compare(a.outline.Offsets.End, b.outline.Offsets.End) })
	wanted := lookup.Wanted()
	for _, c := range above {
		if wanted.Take(c.Chunk, c.outline.Offsets) {
			found = append(found, c.Chunk)
		}
	}
	return found, nil
}

func (m *Evidence) ShareOperations(_ context.Context, news []schema.Success) ([]schema.Success, error) {
	operations := make(map[uint64]bool, len(news))
	for _, one := range news {
		operations[one.Operation] = true
	}
	m.successes = append(m.successes, news...)
	return slices.DeleteFunc(slices.Clone(m.successes), func(one schema.Success) bool { return !operations[one.Operation] }), nil
}

package store

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// extentEvents bounds what is held in memory for one join.
	extentEvents    = 60_000
	extentsPerQuery = 1024
	termOffsets     = 1 << 14
)

// ReadExtents hands each extent to visit, with the evidence that touches it and the
// nearest above it. An extent with very much evidence is handed over in parts.
func (s *Store) ReadExtents(ctx context.Context, extents []schema.Extent, visit func(schema.Extent, []schema.Chunk)) error {
	return s.readExtents(ctx, extents, math.MaxInt64, func(extent schema.Extent, rows []*row) error { return visitRows(extent, rows, visit) })
}

func visitRows(extent schema.Extent, rows []*row, visit func(schema.Extent, []schema.Chunk)) error {
	var evidence schema.Batch
	for _, r := range rows {
		if err := r.addTo(&evidence); err != nil {
			return err
		}
	}
	visit(extent, evidence.Chunks)
	return nil
}

// readExtents leaves out rows that arrived after until.
func (s *Store) readExtents(ctx context.Context, extents []schema.Extent, until int64, visit func(schema.Extent, []*row) error) error {
	var heads []schema.Extent
	var offsets uint64
	// In the table's order, each query reads a stretch of it, and not a little of everything.
	for _, extent := range slices.SortedStableFunc(slices.Values(extents), func(a, b schema.Extent) int { return cmp.Compare(a.Stream.ID(), b.Stream.ID()) }) {
		parts, err := s.split(ctx, extent)
		if err != nil {
			return err
		}
		for _, part := range parts {
			if !part.AtHead || part.Len() > extentEvents {
				err = s.queryExtents(ctx, until, visit, part)
			} else {
				heads, offsets = append(heads, part), offsets+part.Len()
				if len(heads) == extentsPerQuery || offsets > extentEvents {
					err = s.queryExtents(ctx, until, visit, heads...)
					heads, offsets = nil, 0
				}
			}
			if err != nil {
				return err
			}
		}
	}
	return s.queryExtents(ctx, until, visit, heads...)
}

// queryExtents runs one query for extents at the head, or for one other.
func (s *Store) queryExtents(ctx context.Context, until int64, visit func(schema.Extent, []*row) error, extents ...schema.Extent) error {
	if len(extents) == 0 {
		return nil
	}
	arrived := fmt.Sprintf("toUnixTimestamp64Nano(arrived) <= %d", until)
	var condition string
	if e := extents[0]; e.AtHead {
		condition = headsCondition(extents)
	} else {
		// This is schema.Select, so that ClickHouse sends no more. GROUP BY keeps the copies of a resent row from crowding out the next.
		condition = fmt.Sprintf(`stream = %d AND high >= %d AND (low <= %d OR (high, low) IN (SELECT high, low FROM evidence
			WHERE stream = %[1]d AND high > %[3]d AND low > %[3]d AND %s GROUP BY high, low, service, instance, host, run, ops
			ORDER BY low LIMIT %d BY service, instance, host, run, ops))`, e.Stream.ID(), e.Start, e.End, arrived, schema.ChunksAbove)
	}
	byStream := map[schema.Stream][]*row{}
	err := s.eachRow(ctx, func(r *row) error {
		byStream[r.stream] = append(byStream[r.stream], r)
		return nil
	}, arrived+" AND "+condition)
	if err != nil {
		return fmt.Errorf("read evidence: %w", err)
	}
	for _, e := range extents {
		if err := visit(e, byStream[e.Stream]); err != nil {
			return err
		}
	}
	return nil
}

// headsCondition gives the index the terms that it can use, and tests the rows with one that is far quicker.
func headsCondition(extents []schema.Extent) string {
	lowest := map[schema.ID]uint64{}
	for _, e := range extents {
		if start, known := lowest[e.Stream.ID()]; !known || e.Start < start {
			lowest[e.Stream.ID()] = e.Start
		}
	}
	var terms, streams, starts []string
	// A term takes long to plan, so streams that start near each other share one.
	near := map[uint64][]string{}
	for stream, start := range lowest {
		id, floor := fmt.Sprint(stream), start-start%termOffsets
		streams, starts, near[floor] = append(streams, id), append(starts, fmt.Sprint(start)), append(near[floor], id)
	}
	for floor, ids := range near {
		terms = append(terms, fmt.Sprintf("stream IN (%s) AND high >= %d", strings.Join(ids, ","), floor))
	}
	return fmt.Sprintf("indexHint(%s) AND high >= transform(stream, [%s]::Array(UInt64), [%s]::Array(UInt64), %d)",
		strings.Join(terms, " OR "), strings.Join(streams, ","), strings.Join(starts, ","), uint64(math.MaxUint64))
}

// split cuts a wide extent wherever its evidence reaches extentEvents.
func (s *Store) split(ctx context.Context, extent schema.Extent) ([]schema.Extent, error) {
	if extent.Len() <= extentEvents {
		return []schema.Extent{extent}, nil
	}
	var parts []schema.Extent
	var held uint64
	err := s.each(ctx, func(rows driver.Rows) error {
		var high uint64
		var events uint32
		if err := rows.Scan(&high, &events); err != nil {
			return err
		}
		held += uint64(events)
		if held >= extentEvents && high > extent.Start {
			parts = append(parts, schema.Extent{Stream: extent.Stream, Era: extent.Era, Range: schema.Range{Start: extent.Start, End: high}})
			extent.Start, held = high, 0
		}
		return nil
	}, "SELECT high, events FROM evidence WHERE stream = ? AND high >= ? AND high < ? ORDER BY high", uint64(extent.Stream.ID()), extent.Start, extent.End)
	return slices.Concat(parts, []schema.Extent{extent}), err
}

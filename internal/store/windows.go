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
	// windowEvents bounds what is held in memory for one join.
	windowEvents    = 60_000
	windowsPerQuery = 1024
	termOffsets     = 1 << 14
)

// ReadExtents hands each window to visit, with the evidence that touches it and the
// nearest above it. A window with very much evidence is handed over in parts.
func (s *Store) ReadExtents(ctx context.Context, windows []schema.Extent, visit func(schema.Extent, []schema.Chunk)) error {
	return s.readWindows(ctx, windows, math.MaxInt64, func(window schema.Extent, rows []*row) error { return visitRows(window, rows, visit) })
}

func visitRows(window schema.Extent, rows []*row, visit func(schema.Extent, []schema.Chunk)) error {
	var evidence schema.Batch
	for _, r := range rows {
		if err := r.addTo(&evidence); err != nil {
			return err
		}
	}
	visit(window, evidence.Chunks)
	return nil
}

// readWindows leaves out rows that arrived after until.
func (s *Store) readWindows(ctx context.Context, windows []schema.Extent, until int64, visit func(schema.Extent, []*row) error) error {
	var tails []schema.Extent
	var offsets uint64
	// In the table's order, each query reads a stretch of it, and not a little of everything.
	for _, window := range slices.SortedStableFunc(slices.Values(windows), func(a, b schema.Extent) int { return cmp.Compare(a.Stream.ID(), b.Stream.ID()) }) {
		parts, err := s.split(ctx, window)
		if err != nil {
			return err
		}
		for _, part := range parts {
			if !part.AtHead || part.Len() > windowEvents {
				err = s.queryWindows(ctx, until, visit, part)
			} else if tails, offsets = append(tails, part), offsets+part.Len(); len(tails) == windowsPerQuery || offsets > windowEvents {
				err = s.queryWindows(ctx, until, visit, tails...)
				tails, offsets = nil, 0
			}
			if err != nil {
				return err
			}
		}
	}
	return s.queryWindows(ctx, until, visit, tails...)
}

// queryWindows runs one query for tail windows, or for one other.
func (s *Store) queryWindows(ctx context.Context, until int64, visit func(schema.Extent, []*row) error, windows ...schema.Extent) error {
	if len(windows) == 0 {
		return nil
	}
	arrived := fmt.Sprintf("toUnixTimestamp64Nano(arrived) <= %d", until)
	var condition string
	if w := windows[0]; w.AtHead {
		condition = tailsCondition(windows)
	} else {
		// GROUP BY keeps the copies of a resent row from crowding out the next.
		condition = fmt.Sprintf(`stream = %d AND high >= %d AND (low <= %d OR (high, low) IN (SELECT high, low FROM evidence
			WHERE stream = %[1]d AND high > %[3]d AND low > %[3]d AND %s GROUP BY high, low, service, instance, host, run, ops
			ORDER BY low LIMIT %d BY service, instance, host, run, ops))`, w.Stream.ID(), w.Start, w.End, arrived, schema.ChunksAbove)
	}
	byStream := map[schema.Stream][]*row{}
	err := s.eachRow(ctx, func(r *row) error {
		byStream[r.stream] = append(byStream[r.stream], r)
		return nil
	}, arrived+" AND "+condition)
	if err != nil {
		return fmt.Errorf("read evidence: %w", err)
	}
	for _, w := range windows {
		if err := visit(w, byStream[w.Stream]); err != nil {
			return err
		}
	}
	return nil
}

// tailsCondition gives the index the terms that it can use, and tests the rows with one that is far quicker.
func tailsCondition(windows []schema.Extent) string {
	lowest := map[schema.ID]uint64{}
	for _, w := range windows {
		if start, known := lowest[w.Stream.ID()]; !known || w.Start < start {
			lowest[w.Stream.ID()] = w.Start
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

// split cuts a wide window wherever its evidence reaches windowEvents.
func (s *Store) split(ctx context.Context, window schema.Extent) ([]schema.Extent, error) {
	if window.Len() <= windowEvents {
		return []schema.Extent{window}, nil
	}
	var parts []schema.Extent
	var held uint64
	err := s.each(ctx, func(rows driver.Rows) error {
		var high uint64
		var events uint32
		if err := rows.Scan(&high, &events); err != nil {
			return err
		}
		if held += uint64(events); held >= windowEvents && high > window.Start {
			parts = append(parts, schema.Extent{Stream: window.Stream, Era: window.Era, Range: schema.Range{Start: window.Start, End: high}})
			window.Start, held = high, 0
		}
		return nil
	}, "SELECT high, events FROM evidence WHERE stream = ? AND high >= ? AND high < ? ORDER BY high", uint64(window.Stream.ID()), window.Start, window.End)
	return slices.Concat(parts, []schema.Extent{window}), err
}

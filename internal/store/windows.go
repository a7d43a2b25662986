package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// windowEvents bounds what is held in memory for one join.
	windowEvents    = 1_000_000
	windowsPerQuery = 256

	selectEvidence = "SELECT " + rowColumns + ", arrived, ids FROM evidence WHERE "
)

// ReadWindows hands each window to visit, with the evidence that touches it and the
// nearest above it. A window with very much evidence is handed over in parts.
func (s *Store) ReadWindows(ctx context.Context, windows []schema.Window, visit func(schema.Window, []schema.Chunk)) error {
	var tails []schema.Window
	var offsets uint64
	for _, window := range windows {
		parts, err := s.split(ctx, window)
		if err != nil {
			return err
		}
		for _, part := range parts {
			if !part.Tail || part.Len() > windowEvents {
				err = s.readWindows(ctx, visit, part)
			} else if tails, offsets = append(tails, part), offsets+part.Len(); len(tails) == windowsPerQuery || offsets > windowEvents {
				err = s.readWindows(ctx, visit, tails...)
				tails, offsets = nil, 0
			}
			if err != nil {
				return err
			}
		}
	}
	return s.readWindows(ctx, visit, tails...)
}

// readWindows runs one query for tail windows, or for one other.
func (s *Store) readWindows(ctx context.Context, visit func(schema.Window, []schema.Chunk), windows ...schema.Window) error {
	if len(windows) == 0 {
		return nil
	}
	conditions := make([]string, len(windows))
	for i, w := range windows {
		conditions[i] = fmt.Sprintf("(stream = %d AND high >= %d)", w.Stream.ID(), w.Start)
		if !w.Tail {
			// GROUP BY keeps the copies of a resent row from crowding out the next.
			conditions[i] = fmt.Sprintf(`%s AND (low <= %d OR (high, low) IN (SELECT high, low FROM evidence
				WHERE stream = %d AND high > %[2]d AND low > %[2]d GROUP BY high, low, service, instance, host, run, ops
				ORDER BY low LIMIT %[4]d BY service, instance, host, run, ops))`,
				conditions[i], w.End, w.Stream.ID(), schema.ChunksAbove)
		}
	}
	var evidence schema.Batch
	if err := s.each(inSmallBlocks(ctx), scanInto(&evidence), selectEvidence+strings.Join(conditions, " OR ")); err != nil {
		return fmt.Errorf("read evidence: %w", err)
	}
	chunks := evidence.ByStream()
	for _, w := range windows {
		visit(w, chunks[w.Stream])
	}
	return nil
}

// split cuts a wide window wherever its evidence reaches windowEvents.
func (s *Store) split(ctx context.Context, window schema.Window) ([]schema.Window, error) {
	if window.Len() <= windowEvents {
		return []schema.Window{window}, nil
	}
	var parts []schema.Window
	var held uint64
	err := s.each(ctx, func(rows driver.Rows) error {
		var high uint64
		var events uint32
		if err := rows.Scan(&high, &events); err != nil {
			return err
		}
		if held += uint64(events); held >= windowEvents && high > window.Start {
			parts = append(parts, schema.Window{Stream: window.Stream, Era: window.Era, Range: schema.Range{Start: window.Start, End: high}})
			window.Start, held = high, 0
		}
		return nil
	}, "SELECT high, events FROM evidence WHERE stream = ? AND high >= ? AND high < ? ORDER BY high", uint64(window.Stream.ID()), window.Start, window.End)
	return slices.Concat(parts, []schema.Window{window}), err
}

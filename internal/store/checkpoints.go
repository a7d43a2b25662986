package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	savedCursor    = "cursor"
	savedRetention = "retention"
)

// SaveCheckpoint stores changed state and the cursor that it belongs to, all or nothing.
func (s *Store) SaveCheckpoint(ctx context.Context, saved []schema.Saved, cursor Cursor) error {
	return s.save(ctx, savedCursor, cursor, saved...)
}

func (s *Store) save(ctx context.Context, kind string, value any, more ...schema.Saved) error {
	state, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.insert(ctx, "checkpoints (kind, id, state, `group`, topic, coverage)", func(batch driver.Batch) error {
		for _, one := range append(more, schema.Saved{Kind: kind, State: state}) {
			var stream schema.Stream
			var coverage []byte
			if one.Coverage != nil {
				stream = one.Coverage.Stream
				if coverage, err = json.Marshal(one.Coverage); err != nil {
					return err
				}
			}
			if err := batch.Append(one.Kind, uint64(one.ID), one.State, stream.Group, stream.Topic, coverage); err != nil {
				return err
			}
		}
		return nil
	})
}

// Checkpoint returns the latest of every piece of saved state.
func (s *Store) Checkpoint(ctx context.Context) ([]schema.Saved, error) {
	var saved []schema.Saved
	err := s.each(ctx, func(rows driver.Rows) error {
		var one schema.Saved
		err := rows.Scan(&one.Kind, (*uint64)(&one.ID), &one.State)
		saved = append(saved, one)
		return err
	}, "SELECT kind, id, state FROM checkpoints FINAL WHERE kind NOT IN (?, ?)", savedCursor, savedRetention)
	if err != nil {
		return nil, fmt.Errorf("read the checkpoint: %w", err)
	}
	return saved, nil
}

// Cursor returns the cursor of the last checkpoint. It is zero before the first.
func (s *Store) Cursor(ctx context.Context) (cursor Cursor, err error) {
	err = s.load(ctx, savedCursor, &cursor)
	return cursor, err
}

// load leaves value as it is when nothing of that kind is saved.
func (s *Store) load(ctx context.Context, kind string, value any) error {
	return s.each(ctx, func(rows driver.Rows) error {
		var state []byte
		if err := rows.Scan(&state); err != nil {
			return err
		}
		return json.Unmarshal(state, value)
	}, "SELECT state FROM checkpoints FINAL WHERE kind = ?", kind)
}

package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/internal/health"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	savedCursor    = "cursor"
	savedRetention = "retention"
)

// savedPerBlock bounds the memory that a checkpoint of many streams takes.
const savedPerBlock = 2000

// SaveCheckpoint stores the pieces of state that changed hands over, then the cursor that they belong to, and then
// the health of the groups. The cursor and the watch reports get their stages, which the view pipeline reads.
func (s *Store) SaveCheckpoint(ctx context.Context, changed func(save func(schema.Saved) error) error, cursor Cursor) error {
	now, err := s.Now(ctx)
	if err != nil {
		return err
	}
	staged := struct {
		Cursor
		Stages []health.Stage `json:"stages"`
	}{cursor, health.OfAnalysis(cursor.At, now)}
	written := justWritten{since: now}
	noting := func(save func(schema.Saved) error) error {
		if changed == nil {
			return nil
		}
		return changed(func(one schema.Saved) error {
			if one.Coverage != nil {
				written.coverage = append(written.coverage, one.Coverage)
			}
			return save(one)
		})
	}
	if err := s.save(ctx, savedCursor, staged, noting); err != nil {
		return err
	}
	return s.refreshHealth(ctx, written)
}

func withStages(watchReports []byte) ([]byte, error) {
	var byCluster map[string]*struct {
		schema.WatchReport
		Stages []health.Stage `json:"stages"`
	}
	if err := json.Unmarshal(watchReports, &byCluster); err != nil {
		return nil, err
	}
	for _, report := range byCluster {
		report.Stages = health.OfWatcher(report.WatchReport)
	}
	return json.Marshal(byCluster)
}

func (s *Store) save(ctx context.Context, kind string, value any, before func(save func(schema.Saved) error) error) error {
	state, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.insert(ctx, "checkpoints (kind, id, state, `group`, topic, coverage)", func(batch driver.Batch) error {
		add := func(one schema.Saved) (err error) {
			var stream schema.Stream
			var coverage []byte
			if one.Coverage != nil {
				stream = one.Coverage.Stream
				coverage, err = json.Marshal(one.Coverage)
			} else if one.Kind == schema.SavedWatchReports {
				one.State, err = withStages(one.State)
			}
			if err == nil && batch.Rows() == savedPerBlock {
				err = batch.Flush()
			}
			return cmp.Or(err, batch.Append(one.Kind, uint64(one.ID), one.State, stream.Group, stream.Topic, coverage))
		}
		if before != nil {
			if err := before(add); err != nil {
				return err
			}
		}
		return add(schema.Saved{Kind: kind, State: state})
	})
}

// Checkpoint returns the latest of every piece of saved state.
func (s *Store) Checkpoint(ctx context.Context) ([]schema.Saved, error) {
	saved, err := selectAll(ctx, s, func(one *schema.Saved) []any { return []any{&one.Kind, (*uint64)(&one.ID), &one.State} },
		"SELECT kind, id, state FROM checkpoints FINAL WHERE kind NOT IN (?, ?)", savedCursor, savedRetention)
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

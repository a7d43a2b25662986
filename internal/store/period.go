package store

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/internal/health"
	"github.com/commitaudit/commitaudit/schema"
)

// Analysis says how far the analysis has come, on the store's clock.
type Analysis struct {
	// To is the arrival up to which evidence is judged. It is zero before the first pass.
	To, Now time.Time
}

// Analysis reads how far it has come.
func (s *Store) Analysis(ctx context.Context) (Analysis, error) {
	now, nowErr := s.Now(ctx)
	cursor, cursorErr := s.Cursor(ctx)
	return Analysis{cursor.At, now}, cmp.Or(nowErr, cursorErr)
}

// Behind reports whether an analysis that has run is well short of a moment.
func (a Analysis) Behind(moment time.Time) bool {
	return !a.To.IsZero() && moment.Sub(a.To) > health.AnalysisDelay
}

// Revised gives the time of the last revision of each finding that has had one since then.
func (s *Store) Revised(ctx context.Context, since time.Time) (map[string]time.Time, error) {
	revised := map[string]time.Time{}
	err := s.each(ctx, func(rows driver.Rows) error {
		var id string
		var at time.Time
		err := rows.Scan(&id, &at)
		revised[id] = at
		return err
	}, "SELECT id, max(updated_at) FROM finding_revisions WHERE toUnixTimestamp64Micro(updated_at) >= ? GROUP BY id", since.UnixMicro())
	if err != nil {
		return nil, fmt.Errorf("read when findings changed: %w", err)
	}
	return revised, nil
}

// Arrivals says when a group's spans reached the store.
type Arrivals struct {
	Cluster, Group string
	// Minutes holds the start of each minute in which some did, in no order.
	Minutes []time.Time
	// Imported is set if the group has a history from files, whose time of arrival says nothing of its own.
	Imported bool
}

// Arrivals lists the groups whose spans arrived in a period, or that were ever imported.
func (s *Store) Arrivals(ctx context.Context, since, until time.Time) ([]Arrivals, error) {
	all, err := selectAll(ctx, s, func(a *Arrivals) []any { return []any{&a.Cluster, &a.Group, &a.Minutes, &a.Imported} },
		"SELECT cluster, `group`, "+`groupUniqArrayIf(toStartOfMinute(arrived), kind = 'events'), toBool(max(kind = 'seal')) FROM evidence
		WHERE kind = 'seal' OR (kind = 'events' AND run != ? AND toUnixTimestamp64Micro(arrived) BETWEEN ? AND ?) GROUP BY ALL`,
		schema.Watcher.Run, since.UnixMicro(), until.UnixMicro())
	if err != nil {
		return nil, fmt.Errorf("read when spans arrived: %w", err)
	}
	return all, nil
}

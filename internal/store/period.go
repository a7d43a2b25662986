package store

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
)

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
	var all []Arrivals
	err := s.each(ctx, func(rows driver.Rows) error {
		var a Arrivals
		err := rows.Scan(&a.Cluster, &a.Group, &a.Minutes, &a.Imported)
		all = append(all, a)
		return err
	}, "SELECT cluster, `group`, "+`groupUniqArrayIf(toStartOfMinute(arrived), kind = 'events'), toBool(max(kind = 'seal')) FROM evidence
		WHERE kind = 'seal' OR (kind = 'events' AND run != ? AND toUnixTimestamp64Micro(arrived) BETWEEN ? AND ?) GROUP BY ALL`,
		schema.Watcher.Run, since.UnixMicro(), until.UnixMicro())
	if err != nil {
		return nil, fmt.Errorf("read when spans arrived: %w", err)
	}
	return all, nil
}

package store

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// Retention is how long evidence is kept from its arrival, and a finding from its last change.
type Retention struct {
	Evidence, Findings time.Duration
}

// Retention returns what the tables are set to.
func (s *Store) Retention(ctx context.Context) (Retention, error) {
	const day = 24 * time.Hour
	// These are the TTLs of the first migration.
	kept := Retention{Evidence: 30 * day, Findings: 365 * day}
	err := s.load(ctx, savedRetention, &kept)
	return kept, err
}

// SetRetention changes how long rows are kept, also those already stored. A zero field stays as it is.
func (s *Store) SetRetention(ctx context.Context, wanted Retention) error {
	kept, err := s.Retention(ctx)
	wanted = Retention{cmp.Or(wanted.Evidence, kept.Evidence), cmp.Or(wanted.Findings, kept.Findings)}
	if err != nil || wanted == kept {
		return err
	}
	// Capped, since a long retention would wrap DateTime around into the past.
	const alter = "ALTER TABLE %s MODIFY TTL toDateTime(least(toUnixTimestamp(%s) + %d, 4294967295)) %s"
	for _, statement := range []string{
		fmt.Sprintf(alter, "evidence", "arrived", int64(wanted.Evidence.Seconds()), ""),
		fmt.Sprintf(alter, "finding_revisions", "updated_at", int64(wanted.Findings.Seconds()), ""),
		fmt.Sprintf(alter, "checkpoints", "updated_at", int64(max(wanted.Evidence, wanted.Findings).Seconds()),
			fmt.Sprintf("WHERE kind NOT IN ('%s', '%s')", savedCursor, savedRetention)),
	} {
		if err := s.conn.Exec(with(ctx, clickhouse.Settings{"alter_sync": 0}), statement); err != nil {
			return fmt.Errorf("set retention: %w", err)
		}
	}
	return s.save(ctx, savedRetention, wanted, nil)
}

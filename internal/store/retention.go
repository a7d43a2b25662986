package store

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

const oneDay = 24 * time.Hour

// Retention is how long evidence is kept from its arrival, and a finding from its last change.
type Retention struct {
	Evidence, Findings time.Duration
}

// defaultRetention is what the migrations set.
var defaultRetention = Retention{Evidence: 30 * oneDay, Findings: 365 * oneDay}

// expiry is when the rows of a table go.
type expiry struct {
	table, from string
	after       time.Duration
	where       string
}

func (r Retention) expiries() []expiry {
	longest := max(r.Evidence, r.Findings)
	return []expiry{
		{table: "evidence", from: "arrived", after: r.Evidence},
		{table: "operations", from: "arrived", after: r.Evidence},
		// These count from the start of a day.
		{table: "progress", from: "toDateTime(written)", after: r.Evidence + oneDay},
		{table: "group_activity", from: "toDateTime(written)", after: longest + oneDay},
		{table: "finding_revisions", from: "updated_at", after: r.Findings},
		{table: "acknowledgements", from: "updated_at", after: r.Findings},
		// These outlast what they tell of, or it would be sent again.
		{table: "notifications", from: "updated_at", after: r.Findings + 35*oneDay},
		{table: "checkpoints", from: "updated_at", after: longest, where: fmt.Sprintf("WHERE kind NOT IN ('%s', '%s')", savedCursor, savedRetention)},
	}
}

// appliedRetention also counts the tables that were set, so that those of a later format are set too.
type appliedRetention struct {
	Retention
	Tables int
}

// Retention returns what the tables are set to.
func (s *Store) Retention(ctx context.Context) (Retention, error) {
	kept := defaultRetention
	err := s.load(ctx, savedRetention, &kept)
	return kept, err
}

// SetRetention changes how long rows are kept, also those already stored. A zero field stays as it is.
func (s *Store) SetRetention(ctx context.Context, wanted Retention) error {
	kept := appliedRetention{Retention: defaultRetention}
	err := s.load(ctx, savedRetention, &kept)
	wanted = Retention{cmp.Or(wanted.Evidence, kept.Evidence), cmp.Or(wanted.Findings, kept.Findings)}
	expiries := wanted.expiries()
	if err != nil || (wanted == kept.Retention && (wanted == defaultRetention || kept.Tables == len(expiries))) {
		return err
	}
	for _, e := range expiries {
		// Capped, since a long retention would wrap DateTime around into the past.
		statement := fmt.Sprintf("ALTER TABLE %s MODIFY TTL toDateTime(least(toUnixTimestamp(%s) + %d, 4294967295)) %s", e.table, e.from, int64(e.after.Seconds()), e.where)
		if err := s.conn.Exec(with(ctx, clickhouse.Settings{"alter_sync": 0}), statement); err != nil {
			return fmt.Errorf("set the retention of %s: %w", e.table, err)
		}
	}
	return s.save(ctx, savedRetention, appliedRetention{wanted, len(expiries)}, nil)
}

package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
)

// idsPerQuery keeps a list of ids well below the server's limit on a query's length.
const idsPerQuery = 5000

// Acknowledge records a person's decision on the finding as it is in f, in place of any earlier one.
// The finding is open again as soon as it has a record that f lacks, or is more severe.
func (s *Store) Acknowledge(ctx context.Context, f schema.Finding, by, note string) error {
	err := s.insert(ctx, "acknowledgements (id, cluster, `group`, severity, starts, ends, acknowledged_by, note)", func(batch driver.Batch) error {
		starts, ends := rangeColumns(f.Ranges)
		return batch.Append(f.ID, f.Cluster, f.Group, string(f.Severity), starts, ends, by, note)
	})
	if err != nil {
		return fmt.Errorf("store the acknowledgement: %w", err)
	}
	return s.Shards()[s.ShardOf(f.Cluster, f.Group)].refreshHealth(ctx, justWritten{})
}

// renewAcknowledgements restarts the retention of the decisions on findings whose own has just restarted.
func (s *Store) renewAcknowledgements(ctx context.Context, revised []schema.Finding) error {
	decided, err := selectAll(ctx, s, oneColumn[string], "SELECT DISTINCT id FROM acknowledgements ORDER BY id")
	if err != nil {
		return err
	}
	var ids []string
	for _, f := range revised {
		if _, found := slices.BinarySearch(decided, f.ID); found {
			ids = append(ids, f.ID)
		}
	}
	for some := range slices.Chunk(ids, idsPerQuery) {
		const renew = "INSERT INTO acknowledgements SELECT * REPLACE (now64(9) AS updated_at) FROM acknowledgements FINAL WHERE id IN ?"
		if err := s.conn.Exec(ctx, renew, some); err != nil {
			return err
		}
	}
	return nil
}

package store

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/collector/otlp"
)

// SaveCensus stores counts that are new since the last call.
func (s *Store) SaveCensus(ctx context.Context, census otlp.Census) error {
	return s.insert(ctx, "census (service, telling, counts)", func(batch driver.Batch) error {
		for _, count := range census {
			encoded, err := json.Marshal(count)
			if err != nil {
				return err
			}
			if err := batch.Append(count.Service, count.Evidence()+count.Rejected > 0, encoded); err != nil {
				return err
			}
		}
		return nil
	})
}

// Census sums the last stretch of each service's traffic, so that what has been fixed since is left out.
// Spans that name offsets have a stretch of their own: the empty polls of an idle consumer do not push them out.
func (s *Store) Census(ctx context.Context, stretch time.Duration) (otlp.Census, error) {
	var census otlp.Census
	err := s.each(ctx, func(rows driver.Rows) error {
		var encoded []byte
		var count otlp.Count
		if err := rows.Scan(&count.LastSeen, &encoded); err != nil {
			return err
		}
		err := json.Unmarshal(encoded, &count)
		census.Add(&count)
		return err
	}, `SELECT seen, counts FROM census
		JOIN (SELECT service, telling, max(seen) AS last FROM census GROUP BY service, telling) AS latest USING (service, telling)
		WHERE toUnixTimestamp64Milli(last) - toUnixTimestamp64Milli(seen) <= ? ORDER BY telling DESC, seen`, stretch.Milliseconds())
	if err != nil {
		return nil, fmt.Errorf("read the census: %w", err)
	}
	return census, nil
}

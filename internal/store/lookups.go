package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
)

// hashesPerQuery keeps a query's text within the server's default limit.
const hashesPerQuery = 4096

// ReadKeys answers a lookup.
func (s *Store) ReadKeys(ctx context.Context, lookup schema.KeyLookup) ([]schema.Chunk, error) {
	var found schema.Batch
	for keys := range slices.Chunk(lookup.Keys, hashesPerQuery) {
		err := s.each(inSmallBlocks(ctx), scanInto(&found), selectEvidence+`stream = ? AND high > ? AND (high, low) IN (
			SELECT high, low FROM evidence ARRAY JOIN arrayDistinct(arraySlice(reinterpret(ties, 'Array(UInt64)'), 1, events)) AS key
			WHERE stream = ? AND high > ? AND key IN ? GROUP BY key, high, low ORDER BY high LIMIT ? BY key)`,
			uint64(lookup.Stream.ID()), lookup.End, uint64(lookup.Stream.ID()), lookup.End, keys, schema.ChunksAbove)
		if err != nil {
			return nil, fmt.Errorf("look up keys: %w", err)
		}
	}
	return found.Chunks, nil
}

// ShareOperations stores successes. For each of their operations that has succeeded at several records, it returns every success.
func (s *Store) ShareOperations(ctx context.Context, successes []schema.Success) (shared []schema.Success, err error) {
	if len(successes) == 0 {
		return nil, nil
	}
	const columns = "operation, cluster, `group`, topic, partition, `offset`, instance_id, ended"
	operations := make([]uint64, len(successes))
	err = s.insert(ctx, "operations ("+columns+")", func(batch driver.Batch) error {
		for i, one := range successes {
			operations[i] = one.Operation
			if err := batch.Append(one.Operation, one.Stream.Cluster, one.Stream.Group, one.Stream.Topic, one.Stream.Partition, one.Offset, uint64(one.Instance), one.Ended); err != nil {
				return err
			}
		}
		return nil
	})
	slices.Sort(operations)
	for some := range slices.Chunk(slices.Compact(operations), hashesPerQuery) {
		if err != nil {
			break
		}
		err = s.each(ctx, func(rows driver.Rows) error {
			var one schema.Success
			err := rows.Scan(&one.Operation, &one.Stream.Cluster, &one.Stream.Group, &one.Stream.Topic, &one.Stream.Partition, &one.Offset, (*uint64)(&one.Instance), &one.Ended)
			shared = append(shared, one)
			return err
		}, "SELECT "+columns+" FROM operations WHERE operation IN ? QUALIFY uniqExact(topic, partition, `offset`) OVER (PARTITION BY operation, cluster, `group`) > 1", some)
	}
	if err != nil {
		return nil, fmt.Errorf("look up operations: %w", err)
	}
	return shared, nil
}

package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// hashesPerQuery keeps a query's text within the server's default limit.
	hashesPerQuery = 4096
	// keyReach is how many events above its extent a lookup searches, so that its cost does not grow with the history.
	keyReach = 2_000_000
)

var errSearched = errors.New("the lookup has gone far enough")

// ReadKeys answers a lookup.
func (s *Store) ReadKeys(ctx context.Context, lookup schema.KeyLookup) (found []schema.Chunk, err error) {
	// holding has the offsets of the rows found for each key that needs more. The copies of a resent row count once.
	holding := make(map[uint64][]schema.Range, len(lookup.Keys))
	for _, key := range lookup.Keys {
		holding[key] = nil
	}
	// Rows in order come in blocks of a fixed number, however large they are.
	query, stop := context.WithCancel(with(ctx, clickhouse.Settings{"max_block_size": 32, "max_threads": 1}))
	defer stop()
	searched := 0
	err = s.each(query, scanRow(func(r *row) error {
		chunk, err := r.chunk()
		wanted := false
		for i := range chunk.Events {
			e := &chunk.Events[i]
			held, needed := holding[e.Key]
			if !needed || e.End <= lookup.End {
				continue
			}
			wanted = true
			if !slices.Contains(held, r.offsets) {
				holding[e.Key] = append(held, r.offsets)
			}
			if len(holding[e.Key]) == schema.ChunksAbove {
				delete(holding, e.Key)
			}
		}
		if wanted {
			found = append(found, chunk)
		}
		searched += int(r.weight())
		if err == nil && (len(holding) == 0 || searched >= keyReach) {
			stop()
			return errSearched
		}
		return err
	}), selectEvidence+"stream = ? AND high > ? ORDER BY high", uint64(lookup.Stream.ID()), lookup.End)
	if err != nil && !errors.Is(err, errSearched) {
		return nil, fmt.Errorf("look up keys: %w", err)
	}
	return found, nil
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
		}, "SELECT DISTINCT "+columns+" FROM operations WHERE operation IN ? QUALIFY uniqExact(topic, partition, `offset`) OVER (PARTITION BY operation, cluster, `group`) > 1", some)
	}
	if err != nil {
		return nil, fmt.Errorf("look up operations: %w", err)
	}
	return shared, nil
}

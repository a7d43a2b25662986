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
func (in *Inbox) ReadKeys(ctx context.Context, lookup schema.KeyLookup) (found []schema.Chunk, err error) {
	// Rows in order come in blocks of a fixed number, however large they are.
	query, stop := context.WithCancel(with(ctx, clickhouse.Settings{"max_block_size": 32, "max_threads": 1}))
	defer stop()
	wanted, searched := lookup.Wanted(), 0
	err = in.store.each(query, scanRow(func(r *row) error {
		chunk, err := r.chunk()
		if wanted.Take(chunk, r.offsets) {
			found = append(found, chunk)
		}
		searched += int(r.weight())
		if err == nil && (wanted.Done() || searched >= keyReach) {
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
func (in *Inbox) ShareOperations(ctx context.Context, successes []schema.Success) (shared []schema.Success, err error) {
	if len(successes) == 0 {
		return nil, nil
	}
	const columns = "operation, cluster, `group`, topic, partition, `offset`, instance_id, ended"
	operations := make([]uint64, len(successes))
	err = in.store.insert(ctx, "operations ("+columns+")", func(batch driver.Batch) error {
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
		err = in.store.each(ctx, func(rows driver.Rows) error {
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

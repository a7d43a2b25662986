package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// ErrLocked says that another process is analyzing this store.
var ErrLocked = errors.New("another process is analyzing this store")

const queryIDInUse = 216

// Lock makes the caller the store's only analyzer, until release is called or the
// returned context ends. The lock is an endless query: the server runs only one
// under each id, and ends it when its client dies.
func (s *Store) Lock(ctx context.Context) (held context.Context, release func(), err error) {
	held, cancel := context.WithCancelCause(ctx)
	query := clickhouse.Context(held, clickhouse.WithQueryID("commitaudit-analysis-"+s.options.Auth.Database),
		clickhouse.WithSettings(clickhouse.Settings{"max_block_size": 1, "max_execution_time": 0, "replace_running_query": 0}))
	rows, err := s.conn.Query(query, "SELECT sleep(0.25) FROM numbers(1000000000000)")
	if err != nil {
		cancel(err)
		if hasCode(err, queryIDInUse) {
			err = ErrLocked
		}
		return nil, nil, err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for rows.Next() && held.Err() == nil {
			continue
		}
		cancel(fmt.Errorf("lost the analysis lock: %w", rows.Err()))
		rows.Close()
	}()
	return held, func() { cancel(nil); <-ended }, nil
}

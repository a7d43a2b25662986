package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// ErrLocked says that another process is analyzing this store.
var ErrLocked = errors.New("another process is analyzing this store")

const (
	analysisLock = "analysis"
	queryIDInUse = 216
	// lockLife is the query's deadline. Without one, the driver ends it after its read timeout.
	lockLife = 10 * 365 * 24 * time.Hour
	// lockSilence is how long a holder trusts a server that sends nothing.
	lockSilence = 30 * time.Second
)

// Lock makes the caller the store's only analyzer, until release is called or the
// returned context ends.
func (s *Store) Lock(ctx context.Context) (held context.Context, release func(), err error) {
	return s.lock(ctx, analysisLock)
}

func (s *Store) lockID(name string) clickhouse.QueryOption {
	return clickhouse.WithQueryID("commitaudit-" + name + "-" + s.options.Auth.Database)
}

// lock is an endless query: the server runs only one under each id, and ends it when its client dies.
func (s *Store) lock(ctx context.Context, name string) (held context.Context, release func(), err error) {
	held, cancel := context.WithCancelCause(ctx)
	lose := func(cause error) { cancel(fmt.Errorf("lost the %s lock: %w", name, cause)) }
	silence := time.AfterFunc(lockSilence, func() { lose(errors.New("ClickHouse does not answer")) })
	query, endQuery := context.WithTimeout(held, lockLife)
	query = clickhouse.Context(query, s.lockID(name),
		clickhouse.WithSettings(clickhouse.Settings{"max_block_size": 1, "max_execution_time": 0, "replace_running_query": 0}))
	rows, err := s.conn.Query(query, "SELECT sleep(0.25) FROM system.numbers")
	if err != nil {
		silence.Stop()
		endQuery()
		if hasCode(err, queryIDInUse) {
			err = ErrLocked
		}
		cancel(err)
		return nil, nil, context.Cause(held)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer endQuery()
		defer silence.Stop()
		for rows.Next() && held.Err() == nil {
			silence.Reset(lockSilence)
		}
		lose(rows.Err())
		rows.Close()
	}()
	return held, func() { cancel(nil); <-ended }, nil
}

package store

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// ErrLocked says that another process is analyzing this store.
var ErrLocked = errors.New("another process is analyzing this store")

const (
	analysisLock = "analysis"
	queryIDInUse = 216
	// lockLife is the query's deadline. Without one, the driver ends it after its read timeout.
	lockLife = 10 * 365 * 24 * time.Hour
)

// Lock makes the caller the only analyzer of a store or a shard, until release is called or the
// returned context ends. Queries under that context see all the evidence that has been acknowledged.
func (s *Store) Lock(ctx context.Context) (held context.Context, release func(), err error) {
	if s.isFront() {
		return nil, nil, s.cluster.analyzed(ctx)
	}
	if held, release, err = s.lock(ctx, analysisLock); err != nil || s.cluster == nil {
		return held, release, err
	}
	return s.whileComplete(held, release)
}

// LockWatcher makes the caller the only watcher of a Kafka cluster for this store or shard.
func (s *Store) LockWatcher(ctx context.Context, cluster string) (held context.Context, release func(), err error) {
	return s.lock(ctx, "watcher-"+hex.EncodeToString([]byte(cluster)))
}

// lockID is the same on a front and on its shards.
func (s *Store) lockID(name string) clickhouse.QueryOption {
	database := s.options.Auth.Database
	if s.cluster != nil {
		database = s.cluster.database
	}
	return clickhouse.WithQueryID("commitaudit-" + name + "-" + database)
}

// lock takes a front's locks on its first shard, where every process finds them.
func (s *Store) lock(ctx context.Context, name string) (held context.Context, release func(), err error) {
	if s.isFront() {
		return s.cluster.shards[0].lock(ctx, name)
	}
	return s.lockAll(ctx, name, s.replicas)
}

// lockAll locks every server that answers, so that two holders would have to reach none in common.
// Queries under the lock go to the first of them, and so see each other's writes.
func (s *Store) lockAll(ctx context.Context, name string, servers []replica) (held context.Context, release func(), err error) {
	var releases []func()
	release = func() {
		for _, one := range slices.Backward(releases) {
			one()
		}
	}
	held = ctx
	for _, server := range servers {
		next, releaseOne, failure := s.lockOne(held, name, server)
		if errors.Is(failure, ErrLocked) {
			release()
			return nil, nil, failure
		}
		err = cmp.Or(err, failure)
		if failure != nil {
			continue
		}
		held, releases = next, append(releases, releaseOne)
		if len(releases) == 1 {
			held = pin(held, s, server)
		}
	}
	if len(releases) == 0 {
		return nil, nil, err
	}
	return held, release, nil
}

// lockOne is an endless query: the server runs only one under each id, and ends it when its client dies.
// It takes the lock from a holder whose lock check has stopped.
func (s *Store) lockOne(ctx context.Context, name string, server replica) (held context.Context, release func(), err error) {
	held, cancel := context.WithCancelCause(ctx)
	lose := func(cause error) { cancel(fmt.Errorf("lost the %s lock: %w", name, cause)) }
	silence := time.AfterFunc(lockSilence, func() { lose(errors.New("ClickHouse does not answer")) })
	// Every version that shares the store must give the check the same id.
	check := lockCheck{server, name, s.lockID(name + "-pulse")}
	query, endQuery := context.WithTimeout(held, lockLife)
	take := func(replace int) (driver.Rows, error) {
		settings := clickhouse.Settings{"max_block_size": 1, "max_execution_time": 0, "replace_running_query": replace}
		return server.locks.Query(clickhouse.Context(query, s.lockID(name), clickhouse.WithSettings(settings)), "SELECT sleep(0.25) FROM system.numbers")
	}
	rows, err := take(0)
	if hasCode(err, queryIDInUse) && check.stopped(held) {
		rows, err = take(1)
	}
	if err != nil {
		silence.Stop()
		endQuery()
		if hasCode(err, queryIDInUse) {
			err = ErrLocked
		}
		cancel(err)
		return nil, nil, context.Cause(held)
	}
	var holding sync.WaitGroup
	holding.Go(func() {
		defer silence.Stop()
		check.repeat(held, func() { silence.Reset(lockSilence) })
	})
	holding.Go(func() {
		defer endQuery()
		for rows.Next() {
			if held.Err() != nil {
				break
			}
		}
		lose(rows.Err())
		rows.Close()
	})
	return held, func() { cancel(nil); holding.Wait() }, nil
}

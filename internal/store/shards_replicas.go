package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/internal/wait"
)

const (
	// maxLocks bounds a pool in which each lock that is held keeps two connections.
	maxLocks = 1000
	// completeLease is how long a shard counts as complete after it was made so.
	// It is within what the inbox's overlap leaves beyond the slowest insert.
	completeLease    = 8 * time.Second
	completeInterval = time.Second
)

// replica is one server.
type replica struct {
	queries, locks driver.Conn
	// absences holds an absence for each lock whose holder has lately run no lock check.
	absences *sync.Map
}

func openReplica(options *clickhouse.Options) (server replica, err error) {
	if server.queries, err = clickhouse.Open(options); err != nil {
		return server, err
	}
	server.absences = &sync.Map{}
	wide := *options
	wide.MaxOpenConns = maxLocks
	server.locks, err = clickhouse.Open(&wide)
	return server, err
}

// newShard is a store with a replica at each of the options' addresses.
func newShard(options *clickhouse.Options) (*Store, error) {
	options.ConnOpenStrategy = clickhouse.ConnOpenInOrder
	// A replicated table would drop a block that equals an earlier one.
	options.Settings["insert_deduplicate"] = 0
	s := &Store{options: options}
	for _, address := range options.Addr {
		server, err := openReplica(relocated(options, options.Auth.Database, address))
		if err != nil {
			return nil, err
		}
		s.replicas = append(s.replicas, server)
	}
	first, err := clickhouse.Open(options)
	s.conn = pinnable{first, s}
	return s, err
}

// pinnable sends a query to the replica that its context is pinned to, and otherwise to the first that answers.
type pinnable struct {
	driver.Conn
	shard *Store
}

type pinKey struct{ shard *Store }

func pin(ctx context.Context, shard *Store, to replica) context.Context {
	return context.WithValue(ctx, pinKey{shard}, to.queries)
}

func (p pinnable) of(ctx context.Context) driver.Conn {
	if pinned, ok := ctx.Value(pinKey{p.shard}).(driver.Conn); ok {
		return pinned
	}
	return p.Conn
}

func (p pinnable) Query(ctx context.Context, query string, args ...any) (driver.Rows, error) {
	return p.of(ctx).Query(ctx, query, args...)
}

func (p pinnable) QueryRow(ctx context.Context, query string, args ...any) driver.Row {
	return p.of(ctx).QueryRow(ctx, query, args...)
}

func (p pinnable) Exec(ctx context.Context, query string, args ...any) error {
	return p.of(ctx).Exec(ctx, query, args...)
}

func (p pinnable) PrepareBatch(ctx context.Context, query string, options ...driver.PrepareBatchOption) (driver.Batch, error) {
	return p.of(ctx).PrepareBatch(ctx, query, options...)
}

// complete brings in what was acknowledged elsewhere: parked on other shards, or written to these tables on other replicas.
func (s *Store) complete(ctx context.Context, tables ...string) error {
	if err := s.collectParked(ctx); err != nil || len(s.replicas) == 1 {
		return err
	}
	for _, table := range tables {
		if err := s.conn.Exec(ctx, "SYSTEM SYNC REPLICA "+table+" LIGHTWEIGHT"); err != nil {
			return fmt.Errorf("wait for the other replicas' %s: %w", table, err)
		}
	}
	return nil
}

// whileComplete narrows the analysis lock to the time in which the shard has all its evidence.
// Outside it, a gap of ours could be taken for a consumer's silence.
func (s *Store) whileComplete(locked context.Context, unlock func()) (held context.Context, release func(), err error) {
	s.unasked.Clear()
	if !s.leftComplete(locked) {
		for _, keeper := range s.others() {
			s.unasked.Store(keeper, true)
		}
	}
	var began time.Time
	for time.Since(began) > completeLease/2 {
		began = time.Now()
		if err := s.complete(locked, "evidence", "checkpoints", "finding_revisions", "operations"); err != nil {
			unlock()
			return nil, nil, err
		}
	}
	held, cancel := context.WithCancelCause(locked)
	lease := time.AfterFunc(completeLease-time.Since(began), func() { cancel(errors.New("evidence for this shard is still on its way from other servers")) })
	var renewing sync.WaitGroup
	renewing.Go(func() {
		defer lease.Stop()
		for wait.For(held, completeInterval) {
			began := time.Now()
			if err := s.complete(held, "evidence"); err != nil {
				cancel(err)
			}
			lease.Reset(completeLease - time.Since(began))
		}
	})
	return held, func() {
		complete := held.Err() == nil && !s.mayLackParked()
		cancel(nil)
		renewing.Wait()
		if complete {
			s.leaveComplete(locked)
		}
		unlock()
	}, nil
}

// leaveComplete tells the next analysis that no other shard keeps evidence for this one. Otherwise
// a mere change of analyzer would make this shard wait for any other that is down.
func (s *Store) leaveComplete(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, shardPatience)
	defer cancel()
	_ = s.save(ctx, savedComplete, true, nil) // Without it, the next analysis asks the others.
}

// leftComplete believes the last analysis for one lease, unless the server has been down since.
func (s *Store) leftComplete(ctx context.Context) bool {
	var left bool
	err := s.conn.QueryRow(ctx, "SELECT toBool(count()) FROM checkpoints WHERE kind = ? AND updated_at > now64(9) - least(?, uptime())",
		savedComplete, int64(completeLease.Seconds())).Scan(&left)
	return err == nil && left
}

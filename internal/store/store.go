// Package store keeps evidence, findings and the analysis state in ClickHouse.
// It selects and stores; every verdict is made in package analyzers.
package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// Store is one database, or the front of several shards. It is safe for concurrent use.
type Store struct {
	conn    driver.Conn
	options *clickhouse.Options
	writer  writer
	// replicas are the servers that hold the database. A front has none of its own.
	replicas []replica
	// cluster is set on a front and on its shards. Only the front has the number 0.
	cluster *cluster
	number  int
	outage  outage
	parking parking
	// unasked holds the shards that have not said, since this one's analysis began, what they keep for it.
	unasked sync.Map
}

const unknownDatabase = 81

var errSeveralServers = errors.New("the DSN names several servers, and each would get a part of the evidence: name one, or add cluster=NAME for a new store")

// Open connects to the database that dsn names. It changes nothing there.
func Open(ctx context.Context, dsn string) (*Store, error) {
	options, err := parseDSN(dsn)
	if err != nil {
		return nil, err
	}
	return dial(ctx, options)
}

// OpenOrCreate is Open, and creates the database if the server has none of that name.
// If dsn names a cluster, Migrate spreads a new store over its shards.
func OpenOrCreate(ctx context.Context, dsn string) (*Store, error) {
	options, err := parseDSN(dsn)
	if err != nil {
		return nil, err
	}
	_, own, _ := splitDSN(dsn)
	s, err := dial(ctx, options)
	if len(options.Addr) > 1 && own.cluster == "" {
		if hasCode(err, unknownDatabase) {
			return nil, errSeveralServers
		}
		if err == nil && !s.isFront() {
			return nil, errors.Join(errSeveralServers, s.Close())
		}
	}
	if hasCode(err, unknownDatabase) {
		if err := createDatabase(ctx, options); err != nil {
			return nil, fmt.Errorf("database %q does not exist, and cannot be created: %w", options.Auth.Database, err)
		}
		s, err = dial(ctx, options)
	}
	if err == nil && own.cluster != "" {
		if err := s.spreadOver(ctx, own.cluster); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, err
}

func createDatabase(ctx context.Context, options *clickhouse.Options) error {
	server, err := newStore(relocated(options, "", options.Addr...))
	if err != nil {
		return err
	}
	defer server.Close()
	return server.conn.Exec(ctx, "CREATE DATABASE IF NOT EXISTS "+quoted(options.Auth.Database))
}

func quoted(name string) string {
	return "`" + strings.NewReplacer(`\`, `\\`, "`", "\\`").Replace(name) + "`"
}

// relocated is the same account and settings, for another database or other servers.
func relocated(options *clickhouse.Options, database string, addresses ...string) *clickhouse.Options {
	moved := *options
	moved.Auth.Database, moved.Addr, moved.Settings = database, addresses, clickhouse.Settings{}
	maps.Copy(moved.Settings, options.Settings)
	return &moved
}

// newStore does not connect.
func newStore(options *clickhouse.Options) (*Store, error) {
	server, err := openReplica(options)
	if err != nil {
		return nil, err
	}
	return &Store{conn: server.queries, options: options, replicas: []replica{server}}, nil
}

func dial(ctx context.Context, options *clickhouse.Options) (*Store, error) {
	s, err := newStore(options)
	if err != nil {
		return nil, err
	}
	if err = s.conn.Ping(ctx); err != nil {
		err = fmt.Errorf("connect to ClickHouse at %v: %w", options.Addr, err)
	} else {
		err = s.followLayout(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close waits for the inserts under way, and disconnects.
func (s *Store) Close() (err error) {
	if s.isFront() {
		for _, shard := range s.cluster.shards {
			err = errors.Join(err, shard.Close())
		}
	}
	s.writer.running.Wait()
	for _, server := range s.replicas {
		err = errors.Join(err, server.queries.Close(), server.locks.Close())
	}
	return errors.Join(err, s.conn.Close())
}

func with(ctx context.Context, settings clickhouse.Settings) context.Context {
	return clickhouse.Context(ctx, clickhouse.WithSettings(settings))
}

// insert writes one block, and returns once it is on disk.
func (s *Store) insert(ctx context.Context, into string, fill func(driver.Batch) error) error {
	batch, err := s.conn.PrepareBatch(with(ctx, clickhouse.Settings{"async_insert": 0}), "INSERT INTO "+into)
	if err != nil {
		return err
	}
	defer batch.Close()
	if err := fill(batch); err != nil {
		return err
	}
	return batch.Send()
}

// each calls scan for every row of a query.
func (s *Store) each(ctx context.Context, scan func(driver.Rows) error, query string, args ...any) error {
	rows, err := s.conn.Query(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// selectAll returns a value for every row of a query. Fields says where its columns go.
func selectAll[T any](ctx context.Context, s *Store, fields func(*T) []any, query string, args ...any) (all []T, err error) {
	err = s.each(ctx, func(rows driver.Rows) error {
		all = append(all, *new(T))
		return rows.Scan(fields(&all[len(all)-1])...)
	}, query, args...)
	return all, err
}

func oneColumn[T any](value *T) []any { return []any{value} }

// hasCode reports whether err is the server's error with that code.
func hasCode(err error, code int32) bool {
	exception, ok := errors.AsType[*clickhouse.Exception](err)
	return ok && exception.Code == code
}

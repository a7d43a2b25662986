// Package store keeps evidence, findings and the analysis state in ClickHouse.
// It selects and stores; every verdict is made in package analyzers.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// Store is one database. It is safe for concurrent use.
type Store struct {
	conn    driver.Conn
	options *clickhouse.Options
	writer  writer
}

const unknownDatabase = 81

// Open connects to the database that dsn names. It changes nothing there.
func Open(ctx context.Context, dsn string) (*Store, error) {
	options, err := parseDSN(dsn)
	if err != nil {
		return nil, err
	}
	return dial(ctx, options)
}

// OpenOrCreate is Open, and creates the database if the server has none of that name.
func OpenOrCreate(ctx context.Context, dsn string) (*Store, error) {
	options, err := parseDSN(dsn)
	if err != nil {
		return nil, err
	}
	if s, err := dial(ctx, options); !hasCode(err, unknownDatabase) {
		return s, err
	}
	name, outside := options.Auth.Database, *options
	outside.Auth.Database = ""
	server, err := dial(ctx, &outside)
	if err == nil {
		defer server.Close()
		err = server.conn.Exec(ctx, "CREATE DATABASE IF NOT EXISTS `"+strings.NewReplacer(`\`, `\\`, "`", "\\`").Replace(name)+"`")
	}
	if err != nil {
		return nil, fmt.Errorf("database %q does not exist, and cannot be created: %w", name, err)
	}
	return dial(ctx, options)
}

func parseDSN(dsn string) (*clickhouse.Options, error) {
	options, err := clickhouse.ParseDSN(dsn)
	// A URL error repeats the DSN. A stray / ? or # makes the password read as an address, which later errors would show.
	if _, badURL := errors.AsType[*url.Error](err); badURL || (err == nil && options.Auth.Username+options.Auth.Password == "" && strings.Contains(dsn, "@")) {
		err = errors.New("it is not a URL such as clickhouse://user:password@host:9000/database, with punctuation in the password percent-encoded")
	}
	if err != nil {
		return nil, fmt.Errorf("bad ClickHouse DSN: %w", err)
	}
	options.Auth.Database = cmp.Or(options.Auth.Database, "default")
	return options, nil
}

func dial(ctx context.Context, options *clickhouse.Options) (*Store, error) {
	conn, err := clickhouse.Open(options)
	if err == nil {
		if err = conn.Ping(ctx); err != nil {
			conn.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("connect to ClickHouse at %v: %w", options.Addr, err)
	}
	return &Store{conn: conn, options: options}, nil
}

// Close waits for the inserts under way, and disconnects.
func (s *Store) Close() error {
	s.writer.running.Wait()
	return s.conn.Close()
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

// hasCode reports whether err is the server's error with that code.
func hasCode(err error, code int32) bool {
	exception, ok := errors.AsType[*clickhouse.Exception](err)
	return ok && exception.Code == code
}

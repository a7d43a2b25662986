package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// Condition is what can be told of a store without writing to it.
type Condition struct {
	// Unreachable is why there is no connection. Nothing else is set then, apart from Missing.
	Unreachable error
	// Missing is set if the database or its tables have yet to be created, or are of an older format.
	Missing bool
	Version string
	// TooOld is set if the server cannot run the views.
	TooOld bool
	// BadFormat is why tables that exist cannot be used.
	BadFormat error
	// Denied lists the privileges that the account lacks for serve. ReadOnly is set if its settings forbid writes.
	Denied    []string
	ReadOnly  bool
	Analyzing bool
}

// Readable reports whether findings can be read.
func (c Condition) Readable() bool { return c.Unreachable == nil && !c.Missing && c.BadFormat == nil }

// Examine connects to dsn, and passes the store to read if it is readable.
func Examine(ctx context.Context, dsn string, read func(*Store) error) (Condition, error) {
	options, err := parseDSN(dsn)
	if err != nil {
		return Condition{}, err
	}
	s, err := dial(ctx, options)
	if err != nil {
		return Condition{Unreachable: err, Missing: hasCode(err, unknownDatabase)}, ctx.Err()
	}
	defer s.Close()
	condition, err := s.Condition(ctx)
	// A server that is too old has no CHECK GRANT either.
	if err == nil && !condition.TooOld {
		err = s.checkRights(ctx, &condition)
	}
	if err == nil && condition.Readable() {
		err = read(s)
	}
	return condition, err
}

// Condition leaves out the account's rights.
func (s *Store) Condition(ctx context.Context) (c Condition, err error) {
	if err := s.conn.QueryRow(ctx, "SELECT version()").Scan(&c.Version); err != nil {
		return c, err
	}
	// This is the newest feature that the views use.
	err = s.conn.Exec(ctx, "SELECT reinterpret('12345678', 'Array(UInt64)')")
	if _, c.TooOld = errors.AsType[*clickhouse.Exception](err); err != nil && !c.TooOld {
		return c, err
	}
	if err := s.CheckFormat(ctx); errors.Is(err, errOlderFormat) {
		c.Missing = true
	} else {
		c.BadFormat = err
	}
	// The id is that of Lock's query. This one ends at once, so it keeps nobody from the lock.
	err = s.conn.Exec(clickhouse.Context(ctx, s.lockID(analysisLock)), "SELECT 1")
	if c.Analyzing = hasCode(err, queryIDInUse); c.Analyzing {
		err = nil
	}
	return c, err
}

func (s *Store) checkRights(ctx context.Context, c *Condition) error {
	if err := s.conn.QueryRow(ctx, "SELECT toBool(getSetting('readonly') != 0)").Scan(&c.ReadOnly); err != nil {
		return err
	}
	needed := []string{"SELECT", "INSERT", "ALTER DELETE"}
	if c.Missing {
		needed = append(needed, "CREATE TABLE", "CREATE VIEW")
	}
	for _, privilege := range needed {
		var granted uint8
		// A lone * is every table of the current database.
		if err := s.conn.QueryRow(ctx, "CHECK GRANT "+privilege+" ON *").Scan(&granted); err != nil {
			return fmt.Errorf("check the right to %s: %w", privilege, err)
		}
		if granted == 0 {
			c.Denied = append(c.Denied, privilege)
		}
	}
	return nil
}

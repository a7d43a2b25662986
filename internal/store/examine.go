package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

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
	_, c.TooOld = errors.AsType[*clickhouse.Exception](err)
	if err != nil && !c.TooOld {
		return c, err
	}
	if err := s.CheckFormat(ctx); errors.Is(err, errOlderFormat) {
		c.Missing = true
	} else {
		c.BadFormat = err
	}
	// The id is that of Lock's query. This one ends at once, so it keeps nobody from the lock.
	err = s.conn.Exec(clickhouse.Context(ctx, s.lockID(analysisLock)), "SELECT 1")
	c.Analyzing = hasCode(err, queryIDInUse)
	if c.Analyzing {
		err = nil
	}
	return c, err
}

// Rights are on the store's database, unless they say otherwise. Those on tables cover views. A lock is a query on system.numbers.
var (
	servingRights   = []string{"SELECT", "INSERT", "SELECT ON system.numbers"}
	migratingRights = []string{
		"CREATE TABLE", "DROP TABLE",
		"TABLE ENGINE ON MergeTree", "TABLE ENGINE ON ReplacingMergeTree", "TABLE ENGINE ON AggregatingMergeTree",
	}
)

func (s *Store) checkRights(ctx context.Context, c *Condition) error {
	if err := s.conn.QueryRow(ctx, "SELECT toBool(getSetting('readonly') != 0)").Scan(&c.ReadOnly); err != nil {
		return err
	}
	needed := servingRights
	if c.Missing {
		needed = slices.Concat(servingRights, migratingRights)
	}
	for _, privilege := range needed {
		var granted uint8
		check := "CHECK GRANT " + privilege
		if !strings.Contains(privilege, " ON ") {
			// A lone * is every table of the current database.
			check += " ON *"
		}
		if err := s.conn.QueryRow(ctx, check).Scan(&granted); err != nil {
			return fmt.Errorf("check the right to %s: %w", privilege, err)
		}
		if granted == 0 {
			c.Denied = append(c.Denied, privilege)
		}
	}
	return nil
}

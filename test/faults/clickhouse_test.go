//go:build linux

package faults

import (
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/test/must"
)

// database is an administrator's connection to ClickHouse.
type database struct {
	clickhouse.Conn
	t   *testing.T
	dsn string
}

// ownServer runs a ClickHouse that is no child of serve.
func ownServer(t *testing.T) database { return openDatabase(t, t.TempDir()) }

// openDatabase attaches to the engine of a folder, or starts it.
func openDatabase(t *testing.T, dir string) database {
	t.Helper()
	server, err := engine.Open(t.Context(), engine.Options{Dir: dir})
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, server.Close()) })
	options, err := clickhouse.ParseDSN(server.DSN())
	must.Succeed(t, err)
	conn, err := clickhouse.Open(options)
	must.Succeed(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return database{conn, t, server.DSN()}
}

func (d database) run(statement string) {
	d.t.Helper()
	must.Succeed(d.t, d.Exec(d.t.Context(), statement))
}

func (d database) count(query string) int {
	d.t.Helper()
	var n uint64
	must.Succeed(d.t, d.QueryRow(d.t.Context(), query).Scan(&n))
	return int(n)
}

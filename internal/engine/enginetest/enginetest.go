// Package enginetest gives tests empty databases in a real ClickHouse.
package enginetest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/test/must"
)

var (
	// dir is set by Main, and running by the first call of shared.
	dir       string
	running   *engine.Engine
	databases atomic.Int64
)

var shared = sync.OnceValue(func() (err error) {
	if dir == "" {
		return errors.New("TestMain must call enginetest.Main")
	}
	running, err = engine.Open(context.Background(), engine.Options{Dir: dir, Progress: os.Stderr})
	return err
})

// Main is the whole TestMain of a package whose tests start an engine.
func Main(m interface{ Run() int }) {
	engine.RunIfChild()
	// The tests mostly wait. A -parallel on the command line still wins.
	_ = flag.Set("test.parallel", "6")
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m interface{ Run() int }) (code int, err error) {
	if dir, err = os.MkdirTemp("", "commitaudit-test-"); err != nil {
		return 0, err
	}
	code = m.Run()
	if running != nil {
		err = running.Close()
	}
	return code, errors.Join(err, os.RemoveAll(dir))
}

// DSN returns a new, empty database in the engine that a test binary's tests
// share. The database is dropped when the test ends.
func DSN(t testing.TB) string {
	t.Helper()
	must.Succeed(t, shared())
	name := fmt.Sprintf("test_%d", databases.Add(1))
	conn := Connect(t, running.DSN())
	must.Succeed(t, conn.Exec(t.Context(), "CREATE DATABASE "+name))
	t.Cleanup(func() { must.Succeed(t, conn.Exec(context.Background(), "DROP DATABASE IF EXISTS "+name)) })
	dsn := must.Get(url.Parse(running.DSN()))
	dsn.Path = "/" + name
	return dsn.String()
}

// Connect gives the driver's own connection, until the test ends.
func Connect(t testing.TB, dsn string) clickhouse.Conn {
	conn := must.Get(clickhouse.Open(must.Get(clickhouse.ParseDSN(dsn))))
	t.Cleanup(func() { conn.Close() })
	return conn
}

//go:build linux || darwin

package engine

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/test/must"
)

// ownerVariable turns the test binary into a long-lived owner of the folder that it names.
const ownerVariable = "ENGINE_TEST_OWNER"

func TestMain(m *testing.M) {
	RunIfChild()
	if dir := os.Getenv(ownerVariable); dir != "" {
		e, err := Open(context.Background(), Options{Dir: dir, Share: true})
		if err != nil {
			panic(err)
		}
		fmt.Println(e.DSN())
		_, _ = io.Copy(io.Discard, os.Stdin)
		e.Close()
		return
	}
	// The tests mostly wait. A -parallel on the command line still wins.
	_ = flag.Set("test.parallel", "6")
	os.Exit(m.Run())
}

// startOwner runs an owner in a process group of its own, as a shell would.
func startOwner(t *testing.T, dir string) (owner *os.Process, dsn string) {
	t.Helper()
	self, err := os.Executable()
	must.Succeed(t, err)
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env = append(os.Environ(), ownerVariable+"="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Stderr = os.Stderr
	_, err = cmd.StdinPipe()
	must.Succeed(t, err)
	stdout, err := cmd.StdoutPipe()
	must.Succeed(t, err)
	must.Succeed(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	dsn, err = bufio.NewReader(stdout).ReadString('\n')
	must.Succeed(t, err)
	return cmd.Process, strings.TrimSpace(dsn)
}

func open(t testing.TB, o Options) *Engine {
	t.Helper()
	e, err := Open(t.Context(), o)
	must.Succeed(t, err)
	t.Cleanup(func() { e.Close() })
	return e
}

func connect(t testing.TB, dsn string) *sql.DB {
	t.Helper()
	db := must.Get(sql.Open("clickhouse", dsn))
	t.Cleanup(func() { db.Close() })
	return db
}

func run(t testing.TB, db *sql.DB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, err := db.ExecContext(t.Context(), statement)
		require.NoError(t, err, statement)
	}
}

func number(t testing.TB, db *sql.DB, query string) (n int) {
	t.Helper()
	require.NoError(t, db.QueryRowContext(t.Context(), query).Scan(&n), query)
	return n
}

func wantNumber(t *testing.T, db *sql.DB, query string, want int) {
	t.Helper()
	assert.Equal(t, want, number(t, db, query), query)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		assert.ErrorContains(t, err, part)
	}
}

// errorCode is ClickHouse's code for err, or 0 if the error is not the server's.
func errorCode(err error) int32 {
	if exception, ok := errors.AsType[*clickhouse.Exception](err); ok {
		return exception.Code
	}
	return 0
}

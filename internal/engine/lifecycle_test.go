//go:build linux || darwin

package engine

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

const createTable = "CREATE TABLE t (n UInt64) ENGINE MergeTree ORDER BY n SETTINGS fsync_after_insert = 1"

// childRuns reports whether any engine is alive in the data folder.
func childRuns(t *testing.T, dir string) bool {
	t.Helper()
	lock := flock.New(filepath.Join(dir, folderName, childFolder, childLock))
	defer lock.Close()
	free, err := lock.TryLock()
	must.Succeed(t, err)
	return !free
}

func TestDataSurvivesRestartAndKill(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), `it's "a" <b> & c %d`)
	first := open(t, Options{Dir: dir})
	run(t, connect(t, first.DSN()), createTable,
		"CREATE TABLE doubled (n UInt64) ENGINE MergeTree ORDER BY n SETTINGS fsync_after_insert = 1",
		"CREATE MATERIALIZED VIEW doubling TO doubled AS SELECT 2 * n AS n FROM t",
		"CREATE VIEW total AS SELECT sum(n) FROM doubled",
		"ALTER TABLE t ADD COLUMN note String",
		"INSERT INTO t (n) SELECT 1")
	must.Succeed(t, first.Close())

	owner, dsn := startOwner(t, dir)
	run(t, connect(t, dsn), "INSERT INTO t (n) SELECT 10")
	must.Succeed(t, owner.Kill())
	_, err := owner.Wait()
	must.Succeed(t, err)

	last := open(t, Options{Dir: dir, Share: true})
	run(t, connect(t, last.DSN()), "INSERT INTO t (n, note) SELECT 100, ''")
	wantNumber(t, connect(t, last.ReadOnlyDSN()), "SELECT * FROM total", 222)
}

func TestPartsMergeAfterRestart(t *testing.T) {
	t.Parallel()
	const parts = "SELECT count() FROM system.parts WHERE table = 't' AND active"
	dir := t.TempDir()
	e := open(t, Options{Dir: dir})
	db := connect(t, e.DSN())
	run(t, db, createTable, "SYSTEM STOP MERGES t")
	for range 20 {
		run(t, db, "INSERT INTO t SELECT 1")
	}
	wantNumber(t, db, parts, 20)
	must.Succeed(t, e.Close())

	db = connect(t, open(t, Options{Dir: dir}).DSN())
	kafkatest.Eventually(t, "a merge", func() bool { return number(t, db, parts) < 20 })
	wantNumber(t, db, "SELECT count() FROM t", 20)
	run(t, db, "ALTER TABLE t DELETE WHERE n = 1 SETTINGS mutations_sync = 1")
	wantNumber(t, db, "SELECT count() FROM t", 0)
	run(t, db, "DROP TABLE t SYNC")
}

func TestChildEndsWithKilledOwner(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	owner, _ := startOwner(t, dir)
	require.True(t, childRuns(t, dir), "the child does not hold its lock")
	must.Succeed(t, owner.Kill())
	kafkatest.Eventually(t, "the child to end", func() bool { return !childRuns(t, dir) })
}

func TestOpenWaitsForPreviousChild(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	private, err := makeFolder(dir)
	must.Succeed(t, err)
	// Fetch the library first, so that the wait below is for the child.
	_, err = findLibrary(t.Context(), os.Stderr)
	must.Succeed(t, err)
	previous := flock.New(private.child().path(childLock))
	must.Succeed(t, previous.Lock())
	wantWait(t, Options{Dir: dir}, "previous embedded ClickHouse")
	assert.NoFileExists(t, private.child().path(logFile), "a second child was started")
	must.Succeed(t, previous.Unlock())
	open(t, Options{Dir: dir})
}

func wantWait(t *testing.T, o Options, what string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err := Open(ctx, o)
	wantError(t, err, what, context.DeadlineExceeded.Error())
}

func TestChildOutlastsSignalsMeantForItsOwner(t *testing.T) {
	t.Parallel()
	dir := must.Get(makeFolder(t.TempDir()))
	library, err := findLibrary(t.Context(), os.Stderr)
	must.Succeed(t, err)
	child, at, err := start(t.Context(), dir.child(), library, Options{Progress: os.Stderr})
	must.Succeed(t, err)
	defer func() { must.Succeed(t, child.stop()) }()

	group := must.Get(syscall.Getpgid(child.cmd.Process.Pid))
	assert.NotEqual(t, syscall.Getpgrp(), group, "the child is in the process group that Ctrl-C hits")
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		must.Succeed(t, child.cmd.Process.Signal(signal))
	}
	// Longer than one round of the boot query.
	must.Succeed(t, at.exec(t.Context(), "SELECT sleep(2) FROM numbers(2) SETTINGS max_block_size = 1"))
}

func TestEngineSurvivesBadClients(t *testing.T) {
	t.Parallel()
	e := open(t, Options{Dir: t.TempDir()})
	for _, dsn := range []string{e.endpoint.dsn(writer, "wrong"), e.DSN() + "_missing"} {
		if _, err := connect(t, dsn).Exec("SELECT 1"); errorCode(err) == 0 {
			t.Errorf("got %v, want a refusal", err)
		}
	}
	// A killed client resets its connection.
	options, err := clickhouse.ParseDSN(e.DSN())
	must.Succeed(t, err)
	var socket *net.TCPConn
	options.DialContext = func(_ context.Context, address string) (_ net.Conn, err error) {
		socket, err = net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(address)))
		return socket, err
	}
	client := clickhouse.OpenDB(options)
	defer client.Close()
	run(t, client, "SELECT 1")
	must.Succeed(t, errors.Join(socket.SetLinger(0), socket.Close()))

	run(t, connect(t, e.DSN()), "SELECT sleep(1)")
	must.Succeed(t, e.Close())
}

func TestCrashIsReported(t *testing.T) {
	t.Parallel()
	e := open(t, Options{Dir: t.TempDir()})
	select {
	case <-e.Done():
		t.Fatal("Done is closed while the engine runs")
	default:
	}
	// Ending the boot query ends the engine, perhaps before it can answer.
	_, _ = connect(t, e.DSN()).Exec("KILL QUERY WHERE query LIKE 'SELECT sleep%'")
	select {
	case <-e.Done():
	case <-time.After(time.Minute):
		t.Fatal("the engine outlived its boot query")
	}
	wantError(t, e.Close(), "ClickHouse ended", "QUERY_WAS_CANCELLED")
}

func TestFailedStartQuotesTheLog(t *testing.T) {
	dir := t.TempDir()
	must.Succeed(t, open(t, Options{Dir: dir}).Close())
	definition := filepath.Join(dir, folderName, childFolder, "data", "metadata", database+".sql")
	must.Succeed(t, os.WriteFile(definition, []byte("ATTACH NONSENSE"), 0o600))
	_, err := Open(t.Context(), Options{Dir: dir})
	wantError(t, err, "cannot start", "NONSENSE")

	// The failure above must have freed the folder.
	t.Setenv(libraryVariable, definition)
	_, err = Open(t.Context(), Options{Dir: dir})
	wantError(t, err, "cannot start", "load "+definition)
}

func TestSharedEngine(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	serve := open(t, Options{Dir: dir, Share: true})
	guest := open(t, Options{Dir: dir})
	run(t, connect(t, guest.DSN()), createTable, "INSERT INTO t SELECT 7")
	must.Succeed(t, guest.Close())
	wantNumber(t, connect(t, serve.DSN()), "SELECT n FROM t", 7)
	wantNumber(t, connect(t, open(t, Options{Dir: dir}).ReadOnlyDSN()), "SELECT n FROM t", 7)

	_, err := Open(t.Context(), Options{Dir: dir, Share: true})
	assert.ErrorIs(t, err, ErrShared)
	must.Succeed(t, serve.Close())
	assert.False(t, childRuns(t, dir), "the engine runs after Close")
	open(t, Options{Dir: dir, Share: true})
}

func TestShortLivedOwnersTakeTurns(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := open(t, Options{Dir: dir})
	run(t, connect(t, first.DSN()), createTable)
	wantWait(t, Options{Dir: dir}, "another command")
	wantWait(t, Options{Dir: dir, Share: true}, "another command")

	var commands sync.WaitGroup
	for range 4 {
		commands.Go(func() {
			e, err := Open(t.Context(), Options{Dir: dir})
			if err == nil {
				err = errors.Join(e.endpoint.exec(t.Context(), "INSERT INTO commitaudit.t SELECT count() FROM commitaudit.t"), e.Close())
			}
			assert.NoError(t, err)
		})
	}
	must.Succeed(t, first.Close())
	commands.Wait()
	wantNumber(t, connect(t, open(t, Options{Dir: dir, Share: true}).DSN()), "SELECT sum(n) FROM t", 0+1+2+3)
}

func TestStaleEndpointIsHarmless(t *testing.T) {
	t.Parallel()
	other := open(t, Options{Dir: t.TempDir()})
	dir := t.TempDir()
	private := must.Get(makeFolder(dir))
	// The port has since gone to another engine.
	stale := endpoint{Port: other.endpoint.Port, WriterPassword: "old", ReaderPassword: "old"}
	must.Succeed(t, private.writeEndpoint(stale))
	e := open(t, Options{Dir: dir})
	must.Succeed(t, connect(t, e.DSN()).Ping())

	must.Succeed(t, private.writeEndpoint(stale))
	wantWait(t, Options{Dir: dir}, "another command")
}

func TestFilesArePrivate(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must.Succeed(t, os.Chmod(dir, 0o755))
	e := open(t, Options{Dir: dir, Share: true})
	run(t, connect(t, e.DSN()), createTable, "INSERT INTO t SELECT 1")

	info, err := os.Stat(dir)
	must.Succeed(t, err)
	entries, err := os.ReadDir(dir)
	must.Succeed(t, err)
	assert.Equal(t, os.FileMode(0o755), info.Mode().Perm(), "the user's folder")
	assert.Len(t, entries, 1)
	must.Succeed(t, filepath.Walk(filepath.Join(dir, folderName), func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.Mode()&fs.ModeSymlink != 0 {
			return err
		}
		assert.Zero(t, info.Mode().Perm()&0o077, path)
		if info.IsDir() || info.Name() == endpointFile {
			return nil
		}
		content, err := os.ReadFile(path)
		assert.NotContains(t, string(content), e.endpoint.WriterPassword, path)
		return err
	}))
}

func TestUsersClickHouseVariablesAreIgnored(t *testing.T) {
	t.Setenv("CLICKHOUSE_USER", "someone")
	t.Setenv("CLICKHOUSE_PASSWORD", "secret")
	must.Succeed(t, connect(t, open(t, Options{Dir: t.TempDir()}).DSN()).Ping())
}

func BenchmarkOpenClose(b *testing.B) {
	o := Options{Dir: b.TempDir()}
	e := open(b, o)
	run(b, connect(b, e.DSN()), createTable, "INSERT INTO t SELECT * FROM numbers(1000)")
	must.Succeed(b, e.Close())
	for b.Loop() {
		must.Succeed(b, open(b, o).Close())
	}
}

//go:build linux || darwin

package engine

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

// ClickHouse's error codes.
const (
	readOnly             = 164
	queryIDInUse         = 216
	ddlProhibited        = 392
	accessDenied         = 497
	authenticationFailed = 516
	tooManySessions      = 700
)

func TestLoginsNeedAPassword(t *testing.T) {
	t.Parallel()
	e := open(t, Options{Dir: t.TempDir()})
	for user, want := range map[string]int32{"default": tooManySessions, writer: authenticationFailed, reader: authenticationFailed} {
		if _, err := connect(t, e.endpoint.dsn(user, "")).Exec("SELECT 1"); errorCode(err) != want {
			t.Errorf("%s got %v, want code %d", user, err, want)
		}
	}
}

func TestListensOnOneLoopbackAddress(t *testing.T) {
	t.Parallel()
	e := open(t, Options{Dir: t.TempDir()})
	// Linux routes this address to loopback too, so a wildcard listener would answer on it.
	conn, err := net.DialTimeout("tcp", net.JoinHostPort("127.0.0.2", strconv.Itoa(e.endpoint.Port)), time.Second)
	if err == nil {
		conn.Close()
		t.Error("the engine listens beyond 127.0.0.1")
	}
}

func TestReaderOnlySelects(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	e := open(t, Options{Dir: dir})
	run(t, connect(t, e.DSN()), createTable, "INSERT INTO t SELECT 7",
		"CREATE DATABASE other", "CREATE VIEW other.v AS SELECT 1")
	db := connect(t, e.ReadOnlyDSN())

	// The driver turns a deadline into max_execution_time.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var limit float64
	must.Succeed(t, db.QueryRowContext(ctx, "SELECT toFloat64(getSetting('max_execution_time')) FROM t, numbers(1) AS one").Scan(&limit))
	assert.NotZero(t, limit, "the deadline did not reach the server")

	self := fmt.Sprintf("127.0.0.1:%d", e.endpoint.Port)
	file := filepath.Join(dir, folderName, childFolder, usersFile)
	for _, query := range []string{
		"INSERT INTO t SELECT 1",
		"ALTER TABLE t DELETE WHERE 1",
		"TRUNCATE TABLE t",
		"DROP TABLE t",
		"CREATE TABLE u (n UInt8) ENGINE Memory",
		"CREATE TEMPORARY TABLE u (n UInt8)",
		"SYSTEM STOP MERGES t",
		"SYSTEM STOP LISTEN TCP",
		"SET readonly = 0",
		"SELECT * FROM other.v",
		"SELECT * FROM system.users",
		"SELECT * FROM file('" + file + "', LineAsString)",
		"SELECT * FROM default.`port`",
		"INSERT INTO FUNCTION file('" + file + ".csv') SELECT 1",
		"SELECT * FROM url('http://" + self + "/', LineAsString)",
		"SELECT * FROM s3('http://" + self + "/bucket/key', NOSIGN, LineAsString)",
		"SELECT * FROM remote('" + self + "', commitaudit.t)",
		"SELECT * FROM executable('true', TSV, 'n UInt8')",
	} {
		_, err := db.ExecContext(t.Context(), query)
		assert.Contains(t, []int32{accessDenied, readOnly, ddlProhibited}, errorCode(err), "%s: %v", query, err)
	}
	wantNumber(t, db, "SELECT sum(n) FROM t", 7)
}

func TestQueryIDIsExclusiveUntilKilled(t *testing.T) {
	t.Parallel()
	db := connect(t, open(t, Options{Dir: t.TempDir()}).DSN())
	ctx := clickhouse.Context(t.Context(), clickhouse.WithQueryID("held"))
	rows, err := db.QueryContext(ctx, "SELECT sleep(0.1) FROM numbers() SETTINGS max_block_size = 1")
	must.Succeed(t, err)
	defer rows.Close()
	if _, err := db.ExecContext(ctx, "SELECT 1"); errorCode(err) != queryIDInUse {
		t.Errorf("a second query with the id got %v", err)
	}
	run(t, db, "KILL QUERY WHERE query_id = 'held'")
	kafkatest.Eventually(t, "the id to be free", func() bool {
		_, err := db.ExecContext(ctx, "SELECT 1")
		return err == nil
	})
}

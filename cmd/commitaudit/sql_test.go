package main

import (
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

func TestSQLCannotWrite(t *testing.T) {
	base := newUser(t)
	base.keepEngine()
	base.write("spans", losing("billing", noon))
	dsn := enginetest.DSN(t)
	for _, where := range []string{"COMMITAUDIT_DATA=data", "COMMITAUDIT_CLICKHOUSE=" + dsn, "COMMITAUDIT_CLICKHOUSE=" + dsn + "?readonly=0"} {
		u := base.with(where)
		u.ok("import", "spans")
		const contents = "SELECT (SELECT count() FROM evidence), (SELECT count() FROM findings), (SELECT count() FROM system.tables WHERE database = currentDatabase())"
		before := u.ok("sql", contents)
		for _, statement := range []string{
			"INSERT INTO evidence SELECT * FROM evidence", "INSERT INTO evidence SETTINGS readonly = 0 SELECT * FROM evidence",
			"TRUNCATE TABLE evidence", "ALTER TABLE evidence DELETE WHERE 1", "DROP VIEW findings", "CREATE TABLE notes (n UInt8) ENGINE = Memory",
			"SELECT 1; DROP VIEW findings",
		} {
			u.fails("commitaudit: ", "sql", statement)
		}
		assert.Equal(t, before, u.ok("sql", contents), "contents")
	}
}

func TestSQLFormats(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_CLICKHOUSE=" + enginetest.DSN(t))
	u.ok("import", u.write("spans", repeating("billing", noon)))
	const query = "SELECT offset AS theOffset, instances, 'a?' AS q FROM records WHERE group = 'billing' AND successes > 1 ORDER BY offset LIMIT 1;"
	assert.Equal(t, "theOffset instances q 0 [worker-1 worker-2] a?", strings.Join(strings.Fields(u.ok("sql", query)), " "), "table")
	assert.Equal(t, "theOffset,instances,q\n0,[worker-1 worker-2],a?\n", u.ok("sql", query, "--format", "csv"), "csv")
	assert.Equal(t, "[\n  "+`{"theOffset":"0", "instances":["worker-1","worker-2"], "q":"a?"}`+"\n]\n", u.ok("sql", query, "--format", "json"), "json")
	assert.Contains(t, u.ok("sql", "SELECT NULL AS a, toFloat32(nan) AS b, 1 / 0 AS c, toInt32(-1) AS d, map('k', toUInt64(1)) AS e, min(sent_at) AS f FROM commits", "--format", "json"),
		`{"a":null, "b":null, "c":null, "d":-1, "e":{"k":"1"}, "f":"2025-03-01T12:00:04Z"}`)
	var none []any
	if u.decode(&none, "sql", "SELECT 1 WHERE 0"); none == nil || len(none) > 0 {
		t.Errorf("no rows give %v", none)
	}
	assert.Contains(t, u.ok("sql", "DESCRIBE records"), "disposed_at")
	u.fails("nowhere", "sql", "SELECT * FROM nowhere")
}

func TestWritersCreateTheDatabaseAndReadersDoNot(t *testing.T) {
	u := newUser(t)
	dsn := enginetest.DSN(t)
	u.fails("holds no commitaudit store", "findings", "--clickhouse", dsn)
	imported, served := dsn+url.PathEscape("-odd`name\\"), dsn+"_served"
	u.fails("does not exist", "findings", "--clickhouse", imported)
	u.ok("import", u.write("spans", losing("billing", noon)), "--clickhouse", imported)
	assert.Equal(t, "billing lost 7-9", brief(u.audit("findings", "--clickhouse", imported)), "findings")
	u.serve("--clickhouse", served).Stop()
	assert.Contains(t, u.ok("findings", "--clickhouse", served), "No findings.")
}

func TestImportsStartTogetherOnANewDatabase(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_CLICKHOUSE=" + enginetest.DSN(t) + "_new")
	var imports sync.WaitGroup
	for _, group := range []string{"a", "b", "c"} {
		cmd := u.command("import", u.write(group, losing(group, noon)))
		imports.Go(func() {
			stdout, stderr, err := rig.Try(cmd)
			assert.NoError(t, err, stderr)
			assert.Contains(t, stdout, "7-9")
		})
	}
	imports.Wait()
	assert.Equal(t, "a lost 7-9; b lost 7-9; c lost 7-9", brief(u.audit("findings")), "findings")
}

func TestNoErrorShowsThePassword(t *testing.T) {
	u := newUser(t)
	server, err := url.Parse(enginetest.DSN(t))
	must.Succeed(t, err)
	// This server hangs up on everyone.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	rude := listener.Addr().String()
	login := "clickhouse://writer:hunter2@" + server.Host

	for _, c := range []struct{ dsn, cause string }{
		{login + server.Path, "Authentication failed"},
		{"clickhouse://writer:hunter2@" + rude, "connect to ClickHouse"},
		{"http://writer:hunter2@" + rude, "connect to ClickHouse"},
		{"http://" + rude + "?username=writer&password=hunter2", "connect to ClickHouse"},
		{login + "?dial_timeout=soon", "bad ClickHouse DSN"},
		{"writer:hunter2@" + server.Host, "bad ClickHouse DSN"},
		{"clickhouse://writer:hunter2%zz@" + server.Host, "percent-encoded"},
		{"clickhouse://writer:hunter2#@" + server.Host, "percent-encoded"},
		// Up to the slash, this user and password read as a host and port.
		{"clickhouse://" + server.Host + "/hunter2@" + server.Host, "percent-encoded"},
	} {
		assert.NotContains(t, u.fails(c.cause, "findings", "--clickhouse", c.dsn), "hunter2", c.dsn)
	}
	for _, args := range [][]string{{"findings", login}, {"check", login}, {"check", "-", "--clickhouse=" + login}} {
		assert.NotContains(t, u.fails("commitaudit: ", args...), "hunter2", args)
	}
	assert.NotContains(t, u.with("COMMITAUDIT_CLICKHOUSE="+login).ok("findings", "--help"), "hunter2")
}

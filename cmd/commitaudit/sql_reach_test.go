package main

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/test/rig"
)

func TestSQLReachesNoFileAndNoServer(t *testing.T) {
	base := newUser(t)
	base.keepEngine()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("a query asked for %s", r.URL) }))
	defer server.Close()
	names := strings.NewReplacer("URL", server.URL, "ADDRESS", server.Listener.Addr().String(),
		"NOTES", filepath.Join(base.dir, base.write("notes.txt", "private")), "COPY", filepath.Join(base.dir, "copy.csv"))
	base.write("spans", sound("billing"))
	dsn := enginetest.DSN(t)
	for _, where := range []string{"COMMITAUDIT_DATA=data", "COMMITAUDIT_CLICKHOUSE=" + dsn, "COMMITAUDIT_CLICKHOUSE=" + dsn + "?readonly=2"} {
		u := base.with(where)
		if !strings.HasSuffix(where, "readonly=2") {
			u.ok("import", "spans")
		}
		for statement, refusal := range map[string]string{
			"SELECT file('NOTES')":                                           "use file()",
			"SELECT \"file\" /* quoted */ ('NOTES')":                         "use file()",
			"SELECT * APPLY file FROM (SELECT 'NOTES')":                      "use APPLY",
			"SELECT 1 SETTINGS additional_result_filter = 'file(''NOTES'')'": "use SETTINGS",
			"SELECT '\\'' IN (SELECT * FROM url('URL', CSV, 'a String'))":    "use url()",
			"DESCRIBE url('URL')":                                            "use url()",
			"SELECT hasColumnInTable('ADDRESS', 'a', 'b', 'c')":              "use hasColumnInTable()",
			"SELECT 1 INTO OUTFILE 'COPY'":                                   "use OUTFILE",
			"INSERT INTO FUNCTION file('COPY') SELECT 1":                     "only queries",
			"BACKUP TABLE evidence TO File('COPY')":                          "only queries",
		} {
			u.fails(refusal, "sql", names.Replace(statement))
		}
		assert.Equal(t, "file('x') SETTINGS|3", u.rows("sql", "(SELECT 'file(''x'') SETTINGS' AS file, count() AS `url(` FROM numbers(3)) -- url()"), "the same words as text")
	}
	assert.False(t, base.has("copy.csv"), "a copy")
}

func TestSQLParameters(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_CLICKHOUSE=" + enginetest.DSN(t) + "?session_timezone=Asia/Tokyo")
	const group = `a'b\n"c"; d=e,? $1 {x:y} \`
	u.ok("import", u.write("spans", sound(group)+sound("other")))
	assert.Equal(t, group+"|?", u.rows("sql", "SELECT DISTINCT group, '?' FROM records WHERE group = { group\n: String }", "--param", "group="+group), "a name")
	const period = "SELECT toUnixTimestamp64Milli({since:DateTime64(9)})"
	for since, want := range map[string]string{"2025-03-01": "1740787200000", "2025-03-01T13:00:00.25+01:00": "1740830400250", "1970-01-02": "86400000", "1900-01-01": "0"} {
		assert.Equal(t, want, u.rows("sql", period, "--since", since), since)
	}
	assert.Equal(t, "0", u.rows("sql", period), "no --since")
	age, err := time.ParseDuration(u.rows("sql", "SELECT dateDiff('second', {since:DateTime64(9)}, {until:DateTime64(9)})", "--since", "2h") + "s")
	if err != nil || age < 2*time.Hour || age > 2*time.Hour+*rig.Patience {
		t.Errorf("2h gives %v, %v", age, err)
	}
	u.fails("--since has no effect", "sql", "SELECT * FROM findings", "--since", "2h")
	u.fails("not a time", "sql", period, "--since", "yesterday")
	u.fails("`group` is not set", "sql", "SELECT {group:String}")
}

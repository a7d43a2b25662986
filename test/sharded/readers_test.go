package sharded

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/dashboards"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/grafanasql"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// The same file goes into a sharded store and into a plain one.
func TestReadersSeeTheShardsAsOneStore(t *testing.T) {
	t.Parallel()
	first, second := twoShards(t)
	file := simulate(1000, 1024).file(t)
	sharded, alone := user{t, dsn("audit", second)}, user{t, dsn("alone", first)}
	findings := alone.audit("import", file).Findings
	assert.Equal(t, verdicts(findings), verdicts(user{t, dsn("audit", first) + "&cluster=main"}.audit("import", file).Findings), "import")
	require.GreaterOrEqual(t, len(findings), 20)

	// An import's analysis counts as stopped after a minute, which would come at another moment for each store.
	const upToDate = `.checkpoints (kind, state) VALUES ('cursor', '{"At":"2100-01-01T00:00:00Z","stages":[{"after":0,"status":"ok"}]}')`
	first.Execute("INSERT INTO alone" + upToDate)
	first.Execute("INSERT INTO audit_shard" + upToDate)
	second.Execute("INSERT INTO audit_shard" + upToDate)

	t.Run("a group lives on the shard that ClickHouse's own hash names", func(t *testing.T) {
		for i, s := range []*server{first, second} {
			const hashes = "SELECT DISTINCT reinterpretAsUInt32(SHA256(concat(cluster, '\\0', `group`))) % 2 FROM evidence WHERE kind = 'events'"
			assert.Equal(t, fmt.Sprint(i), s.Rows("audit_shard", hashes), "shards of the groups")
		}
	})
	t.Run("views", func(t *testing.T) {
		views := strings.Split(first.Rows("alone", "SELECT name FROM system.tables WHERE database = 'alone' AND engine = 'View'"), "\n")
		for _, view := range views {
			if strings.HasSuffix(view, "_between") {
				view += "(first = 5, last = 30)"
			}
			query := "SELECT count(), sum(cityHash64(toString(tuple(*)))) FROM (SELECT * EXCEPT ('updated_at|heard_at|last_outcome') FROM " + view + ")"
			assert.Equal(t, first.Rows("alone", query), second.Rows("audit", query), view)
		}
		assert.Greater(t, len(views), 8)
	})
	t.Run("dashboards", func(t *testing.T) { testDashboards(t, first, findings[0]) })
	t.Run("commands", func(t *testing.T) {
		f := findings[0]
		viewer := user{t, strings.Replace(sharded.dsn, "audit@", "viewer@", 1)}
		assert.Equal(t, alone.ok("findings"), viewer.ok("findings"), "findings of a read-only account")
		for _, args := range [][]string{
			{"groups"}, {"trace", f.Group, f.Topic, fmt.Sprint(f.Partition), fmt.Sprint(f.Ranges[0].Start)},
			{"sql", "SELECT count() FROM records WHERE `group` IN (SELECT `group` FROM findings WHERE kind = 'lost')"},
		} {
			assert.Equal(t, alone.ok(args...), sharded.ok(args...), args[0])
		}
		exported := user{t, ""}.audit("check", rig.File(t, sharded.ok("export")), "--fail-on", "never")
		assert.Equal(t, verdicts(findings), verdicts(exported.Findings), "check of an export")
		sharded.ok("report")
		sharded.ok("windows")
		doctor, _, _ := rig.Try(sharded.command("doctor"))
		assert.Contains(t, doctor, "ClickHouse")
	})
	t.Run("an acknowledgement lands beside its finding", func(t *testing.T) {
		for _, s := range []*server{first, second} {
			id := s.Rows("audit_shard", "SELECT min(id) FROM findings WHERE state = 'open'")
			sharded.ok("findings", "ack", id, "--note", "known", "--by", "oncall")
			assert.Equal(t, id, s.Rows("audit_shard", "SELECT id FROM findings WHERE state = 'acknowledged'"), "acknowledged")
		}
	})
	t.Run("one shard's stopped analysis shows", func(t *testing.T) {
		assert.Equal(t, "ok", first.Rows("audit", "SELECT status FROM pipeline"), "before")
		second.Execute(`INSERT INTO audit_shard.checkpoints (kind, state) VALUES ('cursor', '{"At":"2020-01-01T00:00:00Z"}')`)
		assert.Contains(t, first.Rows("audit", "SELECT state FROM checkpoints WHERE kind = 'cursor'"), "2020-01-01")
		assert.Equal(t, "0", first.Rows("audit", "SELECT status = 'ok' FROM pipeline"), "pipeline")
		assert.Contains(t, sharded.ok("report"), "2020-01-01")
		second.Execute("DELETE FROM audit_shard.checkpoints WHERE kind = 'cursor'")
		assert.Equal(t, "never ran", first.Rows("audit", "SELECT status FROM pipeline"), "pipeline")
	})
	t.Run("notifiers on different servers take turns", func(t *testing.T) {
		var told atomic.Int64
		hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { told.Add(1) }))
		defer hook.Close()
		config := rig.File(t, fmt.Sprintf("receivers: [{name: hook, webhook: {url-file: %s}}]\nalerts: [{to: hook}]\n", rig.File(t, hook.URL)))
		both := []*rig.Serve{
			user{t, dsn("audit", second)}.serve("--roles", "notify", "--config", config),
			user{t, dsn("audit", first)}.serve("--roles", "notify", "--config", config),
		}
		rig.Await(t, "alerts and their record", func() string {
			return differs(told.Load() > 0 && first.Rows("audit_shard", "SELECT count() > 0 FROM notifications") == "1", true)
		})
		rig.Await(t, "one to stand by", func() string { return rig.Lacks(both[0].Log()+both[1].Log(), "another process sends them") })
		assert.Equal(t, "0", second.Rows("audit_shard", "SELECT count() FROM notifications"), "notifications on the second shard")
	})
}

var rawSQL = regexp.MustCompile(`"(?:rawSql|query)": ("(?:SELECT|WITH)(?:[^"\\]|\\.)*")`)

// testDashboards runs each query of the panels, variables and alert rules as an account that can change no setting.
func testDashboards(t *testing.T, s *server, f schema.Finding) {
	files, err := dashboards.Files(dashboards.Options{Host: "clickhouse", Port: 9000, Database: "audit", Folder: "/dashboards"})
	must.Succeed(t, err)
	view := grafanasql.View{From: f.FirstAt.Add(-time.Hour), To: f.LastAt.Add(time.Hour), Interval: time.Minute, Variables: map[string]string{
		"cluster": f.Cluster, "group": f.Group, "topic": f.Topic, "partition": fmt.Sprint(f.Partition),
		"first": fmt.Sprint(f.Ranges[0].Start), "last": fmt.Sprint(f.Ranges[0].End),
	}}
	// The two stores were written at different moments, and findings that tie come in any order.
	moments := regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)
	answer := func(account, database, query string) []string {
		rows, err := s.Query(clickhouse.Auth{Username: account, Password: password, Database: database}, query)
		assert.NoError(t, err, "in %s: %.400s", database, query)
		for i, row := range rows {
			rows[i] = moments.ReplaceAllString(row, "")
		}
		return slices.Sorted(slices.Values(rows))
	}
	// Many panels and variables share a query.
	queries := map[string]bool{}
	for _, text := range files {
		for _, match := range rawSQL.FindAllSubmatch(text, -1) {
			var query string
			must.Succeed(t, json.Unmarshal(match[1], &query))
			queries[must.Get(view.Expand(query))] = true
		}
	}
	filled := 0
	for query := range queries {
		want := answer("audit", "alone", query)
		assert.Equal(t, want, answer("viewer", "audit", query), query)
		filled += min(len(want), 1)
	}
	assert.GreaterOrEqual(t, len(queries), 30, "queries")
	assert.GreaterOrEqual(t, filled, len(queries)/2, "queries with rows")
}

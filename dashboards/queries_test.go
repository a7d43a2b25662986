package dashboards_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/internal/health"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/grafanasql"
	"github.com/commitaudit/commitaudit/test/must"
)

const itself = "commitaudit itself"

func offset(n uint64) string { return fmt.Sprint(base + n) }

func viewOf(group string, began time.Time) grafanasql.View {
	return grafanasql.View{From: began.Add(-time.Minute), To: began.Add(time.Hour), Interval: schema.ProgressStep, Variables: map[string]string{
		"cluster": cluster, "group": group, "topic": topic, "partition": "3", "first": offset(102), "last": offset(103),
	}}
}

// The steps share one store, and the later ones damage it.
func TestQueriesOnClickHouse(t *testing.T) {
	g, began := start(t), time.Now().Add(-time.Minute).Truncate(schema.ProgressStep)
	view := viewOf(pool, began)

	t.Run("an empty store is not healthy", func(t *testing.T) {
		g.panel(t, view, "fleet", itself).want(t, "analysis never ran", "value")
		for _, title := range []string{"Critical findings", "Records lost or skipped", "Groups not fully audited"} {
			g.panel(t, view, "fleet", title).want(t, "null", "value")
		}
		g.alert(t, "pipeline").want(t, "analysis|1", "part", "value")
		g.alert(t, "critical").want(t, "")
	})
	// Everything arrives twice, and the second time the analysis starts afresh.
	g.load(t, history(began))
	g.load(t, history(began))

	t.Run("fleet", func(t *testing.T) { testFleet(t, g, view) })
	t.Run("group", func(t *testing.T) { testGroup(t, g, began) })
	t.Run("from a page to the records", func(t *testing.T) { testIncident(t, g, view) })
	t.Run("alerts", func(t *testing.T) { testAlerts(t, g) })
	t.Run("every frame fits its panel and every link resolves", func(t *testing.T) {
		for name, b := range g.boards {
			for _, p := range b.Panels {
				t.Run(name+" "+p.Title, func(t *testing.T) { testFrame(t, g, view, p) })
			}
		}
	})
	t.Run("the user only reads", func(t *testing.T) {
		for _, statement := range []string{"INSERT INTO group_activity (cluster) SELECT 'x'", "DROP VIEW owed", "SELECT 1 SETTINGS max_execution_time = 0"} {
			assert.Error(t, g.reader.Exec(t.Context(), statement), statement)
		}
	})
	t.Run("a dead pipeline is not healthy", func(t *testing.T) { testDeadPipeline(t, g, view) })
	t.Run("only the incident board reads raw evidence", func(t *testing.T) {
		must.Succeed(t, g.admin.Exec(t.Context(), "DROP TABLE evidence"))
		require.Error(t, g.reader.Exec(t.Context(), "SELECT count() FROM events"), "raw evidence can still be read")
		for name, b := range g.boards {
			for _, v := range b.Templating.List {
				if v.Type == "query" {
					g.run(t, view, v.Query)
				}
			}
			for _, p := range b.Panels {
				if name != "incident" {
					g.run(t, view, p.Targets[0].RawSQL)
				}
			}
		}
	})
}

func wantSeconds(t *testing.T, text string, want time.Duration) {
	t.Helper()
	// The history began a minute ago, and the test may be slow.
	if seconds, err := strconv.ParseFloat(text, 64); err != nil || seconds > want.Seconds() || seconds < want.Seconds()-600 {
		t.Errorf("got %s s, want a little under %v", text, want)
	}
}

func testFleet(t *testing.T, g *grafana, view grafanasql.View) {
	for title, want := range map[string]string{itself: "ok", "Critical findings": "1", "Records lost or skipped": "1", "Groups not fully audited": "4"} {
		g.panel(t, view, "fleet", title).want(t, want, "value")
	}
	wantSeconds(t, g.panel(t, view, "fleet", "Nearest replay deadline").of("value"), 2*time.Hour)
	g.panel(t, view, "fleet", "Groups").want(t, "critical|"+pool+"|partial|0; warning|eager|audited|null; warning|lagging|unaudited|40; "+
		"silent|quiet|partial|0; unaudited|spanless|unaudited|7; clean|sound|audited|0", "verdict", "group", "coverage", "lag")

	owed := g.panel(t, view, "windows", "Owed records")
	owed.want(t, "lagging|40|unread|retention_time|-1|null; "+pool+"|1|lost|retention_time|-1|null; spanless|7|unread|retention_time|-1|null",
		"group", "records", "reason", "first clock", "retention_size", "sink_memory")
	for i, left := range []time.Duration{2 * time.Hour, 5 * 24 * time.Hour, week}[:len(owed.rows)] {
		wantSeconds(t, owed.rows[i]["retention_time"], left)
	}
	g.panel(t, view, "health", "Services").want(t, awkward+"|200|4|no topic", "service", "evidence", "rejected", "a rejection")
}

func testGroup(t *testing.T, g *grafana, began time.Time) {
	for group, want := range map[string][2]string{pool: {"2; 2", "6; 1"}, "eager": {"3", "0"}, "sound": {"0", "3"}, "spanless": {"", ""}} {
		g.panel(t, viewOf(group, began), "group", "Committed but not done").want(t, want[0], "records")
		g.panel(t, viewOf(group, began), "group", "Done but not committed").want(t, want[1], "records")
	}
	view, spanless := viewOf(pool, began), viewOf("spanless", began)
	const chart = "Offsets of the chosen partition"
	stamp := func(at time.Time) string { return at.UTC().Format("2006-01-02T15:04:05.000") }
	g.panel(t, view, "group", chart).want(t, fmt.Sprintf("%s|%s|%[2]s|%[2]s; %s|%s|%[4]s|%[4]s",
		stamp(began), offset(110), stamp(began.Add(20*time.Second)), offset(111)), "time", "polled", "done", "committed")
	g.panel(t, spanless, "group", chart).want(t, "null|"+offset(5)+"|"+offset(12), "done", "committed", "log end")
	g.panel(t, view, "group", "Processing latency").want(t, "0.004|0.004; 0.004|0.004", "mean", "longest")
	g.panel(t, view, "group", "Commit latency").want(t, "0.002|0.002; 0.002|0.002", "mean", "longest")
	g.panel(t, view, "group", "Owners in the chosen topic").want(t, "3|worker-1 on host-7; 3|worker-1 on host-7", "lane", "owner")
	g.panel(t, spanless, "group", "Owners in the chosen topic").want(t, "client-1 on 10.0.0.7", "owner")
	g.panel(t, view, "group", "Partitions").want(t, topic+"|3|"+offset(111)+"|9", "topic", "partition", "committed", "delivered")
	g.panel(t, view, "group", "Verdict").want(t, "critical", "verdict")
}

func testIncident(t *testing.T, g *grafana, view grafanasql.View) {
	paged := g.boards["fleet"].Panels[g.rules["critical"].PanelID-1]
	first := g.run(t, view, paged.Targets[0].RawSQL).rows[0]
	frame{rows: []map[string]string{first}}.want(t, "lost|"+pool+"|"+offset(102)+"|1|host-7", "kind", "group", "offsets", "records", "hosts")
	wantSeconds(t, first["time left"], 5*24*time.Hour)
	assert.Contains(t, first["why"], "worker-1")

	board, view := g.click(t, view, paged.links(t)["offsets"], first)
	g.panel(t, view, board, "What happened").want(t, "lost|open", "kind", "state")
	g.panel(t, view, board, "Records").want(t, offset(102)+"|failed|1|host-7", "offset", "outcome", "attempts", "hosts")
	g.panel(t, view, board, "Commits and changes of owner").want(t, offset(110)+"; "+offset(111), "offset")
	if clocks := g.panel(t, view, board, "Time left to replay"); len(clocks.rows) != len(schema.Clocks) || clocks.rows[0]["clock"] != "retention_time" {
		t.Errorf("the clocks are %s", clocks.of("clock", "time left"))
	}
	points := g.panel(t, view, board, "Offsets against time").of("failed", "committed")
	assert.Contains(t, points, offset(102)+"|null; null|"+offset(109)) // A commit follows the failure.
	// Nothing has been typed yet.
	view.Variables["first"], view.Variables["last"] = "", ""
	g.panel(t, view, board, "Records").want(t, "")
}

func testAlerts(t *testing.T, g *grafana) {
	g.alert(t, "critical").want(t, pool+"|lost|1", "group", "kind", "value")
	g.alert(t, "expiring").want(t, "lagging|retention_time|40", "group", "clock", "value")
	g.alert(t, "silent").want(t, "quiet|1", "group", "value")
	g.alert(t, "pipeline").want(t, "0; 0", "value")
	for name, r := range g.rules {
		f := g.alert(t, name)
		assert.Regexp(t, `^(string )*number$`, strings.Join(f.kinds, " "), "the columns of %s", name)
		for _, label := range regexp.MustCompile(`\.Labels\.(\w+)`).FindAllStringSubmatch(r.Annotations["summary"], -1) {
			assert.Contains(t, f.names, label[1], "the labels of %s", name)
		}
	}
}

func testFrame(t *testing.T, g *grafana, view grafanasql.View, p panel) {
	f := g.run(t, view, p.Targets[0].RawSQL)
	shape := map[string]string{
		"timeseries": `^time( number)+$`, "state-timeline": `^time string string$`, "stat": `^(number|string)$`, "table": `^((time|number|string) ?)+$`,
	}[p.Type]
	if !regexp.MustCompile(shape).MatchString(strings.Join(f.kinds, " ")) || len(f.rows) == 0 || (p.Type == "stat" && len(f.rows) > 1) {
		t.Fatalf("a %s got %d rows of %v", p.Type, len(f.rows), f.kinds)
	}
	if times := strings.Split(f.of("time"), "; "); !slices.IsSorted(times) || slices.Contains(times, "null") {
		t.Errorf("the times are %v", times)
	}
	for _, override := range p.FieldConfig.Overrides {
		assert.Contains(t, f.names, override.Matcher.Options, "a styled column")
	}
	for i, name := range f.names {
		if p.Type == "table" && f.kinds[i] == "number" && len(f.rows[0][name]) >= len(offset(0)) {
			t.Errorf("the browser would round the offset in %s", name)
		}
	}
	for _, link := range p.links(t) {
		_, opened := g.click(t, view, link, f.rows[0])
		assert.Equal(t, f.rows[0]["group"], opened.Variables["group"], link)
	}
}

func testDeadPipeline(t *testing.T, g *grafana, view grafanasql.View) {
	change := func(statement string, args ...any) { must.Succeed(t, g.admin.Exec(t.Context(), statement, args...)) }
	verdict := func(want string) {
		t.Helper()
		g.panel(t, viewOf("sound", view.From), "group", "Verdict").want(t, want, "verdict")
	}
	g.reportWatch(t, health.WatcherSilence+time.Second)
	g.panel(t, view, "fleet", itself).want(t, "watcher stopped", "value")
	verdict("unknown")

	// A watcher that was removed stops paging after a day, and its groups still do not look well.
	for age, want := range map[time.Duration][3]string{23 * time.Hour: {"watcher|1", "watcher stopped", "stopped"}, 25 * time.Hour: {"watcher|0", "ok", "unwatched"}} {
		g.reportWatch(t, age)
		assert.Contains(t, g.alert(t, "pipeline").of("part", "value"), want[0])
		g.panel(t, view, "fleet", itself).want(t, want[1], "value")
		assert.Contains(t, g.panel(t, view, "health", "Parts").of("part", "status"), "watcher|"+want[2])
		verdict("unknown")
	}

	g.reportWatch(t, 0)
	change("TRUNCATE TABLE census")
	g.panel(t, view, "fleet", itself).want(t, "no spans", "value")

	must.Succeed(t, g.db.SaveCheckpoint(t.Context(), nil, store.Cursor{At: time.Now().Add(-time.Hour)}))
	g.panel(t, view, "fleet", itself).want(t, "analysis behind", "value")

	stopped := time.Now().Add(-health.AnalysisDelay - time.Second)
	change("INSERT INTO checkpoints (kind, state) VALUES ('cursor', ?)", string(must.Get(json.Marshal(map[string]any{"stages": health.OfAnalysis(stopped, stopped)}))))
	g.panel(t, view, "fleet", itself).want(t, "analysis stopped", "value")
	g.panel(t, view, "windows", "Owed records past a deadline").want(t, "null", "value")
	verdict("unknown")
	assert.Contains(t, g.alert(t, "pipeline").of("part", "value"), "analysis|1")
}

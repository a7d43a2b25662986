package dashboards_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/internal/audit"
	"github.com/commitaudit/commitaudit/internal/health"
	"github.com/commitaudit/commitaudit/internal/query"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/report"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/grafanasql"
	"github.com/commitaudit/commitaudit/test/must"
)

// reportWatch saves a checkpoint of an analysis that is up to date, with a watch report of that age.
func (g *grafana) reportWatch(t *testing.T, age time.Duration) {
	must.Succeed(t, g.db.SaveCheckpoint(t.Context(), func(save func(schema.Saved) error) error {
		return save(schema.Saved{Kind: schema.SavedWatchReports, State: fmt.Appendf(nil, `{%q:{"cluster":%[1]q,"at":%d}}`, cluster, time.Now().Add(-age).UnixNano())})
	}, store.Cursor{At: time.Now()}))
}

// borderline has a group on each side of every line that the page and Grafana both draw.
func borderline(now time.Time) (batch schema.Batch) {
	const beyond = health.SpanSilence + 2*time.Minute
	worked := func(group string, ago time.Duration) *consumer {
		c := newConsumer(group, now.Add(-ago))
		c.polls(0, 1)
		c.ends(schema.OK, 0)
		c.commits(1)
		return c
	}
	doubtful, failing := worked("doubtful", 0), worked("failing", 0)
	doubtful.polls(1, 2)
	doubtful.ends(schema.OK, 1)
	doubtful.chunk.Events[4].Flags = schema.InDoubt
	failing.polls(1, 2)
	failing.ends(schema.Failed, 1)
	failing.commits(2)

	idle, silent := worked("idle", beyond), worked("silent", beyond)
	idle.now, silent.now = now, now
	moved := silent.sample(9, 9, 0)
	moved.Commits = []schema.StoredCommit{{At: moved.At, Offset: moved.Committed}}
	batch.Samples = []schema.Sample{idle.sample(1, 1, 0), moved}
	batch.WatchReports = []schema.WatchReport{{Cluster: cluster, At: now.UnixNano(), SeesEveryCommit: true}}
	for _, c := range []*consumer{doubtful, failing, idle, silent, worked("recent", health.SpanSilence-2*time.Minute), worked("unsampled", beyond)} {
		c.chunk.Imported = true
		batch.Chunks = append(batch.Chunks, c.chunk)
	}
	return batch
}

func TestGrafanaAgreesWithThePageAndTheReport(t *testing.T) {
	t.Parallel()
	g, ctx, now := start(t), t.Context(), time.Now()
	sql := func(sql string) frame { return g.run(t, grafanasql.View{}, sql) }
	groups := func() frame { return sql("SELECT * FROM group_health ORDER BY group") }
	loop := audit.Loop{Store: g.db, Log: slog.New(slog.DiscardHandler)}
	batch := borderline(now)
	must.Succeed(t, g.db.Append(ctx, batch))
	must.Succeed(t, loop.CatchUp(ctx))
	groups().want(t, "doubtful|partial; failing|critical; idle|clean; recent|clean; silent|silent; unsampled|silent", "group", "verdict")

	page := must.Get(query.Audit(ctx, g.db, store.Filter{}))
	var shown []string
	for _, group := range render.GroupsOf(page, now) {
		shown = append(shown, group.Group+"|"+group.Coverage)
	}
	slices.Sort(shown)
	groups().want(t, strings.Join(shown, "; "), "group", "coverage")
	sql("SELECT * FROM streams ORDER BY group").want(t, strings.Join(shown, "; "), "group", "coverage")

	t.Run("idle groups cause no write", func(t *testing.T) {
		passed, running := make(chan struct{}), loop
		// Passed would also tell of a wait for the lock, which the server takes a moment to free.
		running.Ask = func([]schema.Question) { passed <- struct{}{} }
		ctx, stop := context.WithCancel(ctx)
		go func() { running.Run(ctx); close(passed) }()
		// The first pass ends with a checkpoint, which is over by the second. The loop ends with another.
		<-passed
		<-passed
		const written = "SELECT max(updated_at) AS at FROM group_verdicts"
		before := sql(written).of("at")
		stop()
		for range passed {
		}
		sql(written).want(t, before, "at")
	})
	t.Run("silent", func(t *testing.T) {
		// A report goes by when spans arrived.
		for _, chunk := range batch.Chunks {
			must.Succeed(t, g.admin.Exec(ctx, "INSERT INTO evidence (arrived, kind, cluster, group) SELECT toDateTime(?), 'events', ?, ?", chunk.Events[0].Began/1e9, cluster, chunk.Stream.Group))
		}
		must.Succeed(t, g.admin.Exec(ctx, "DELETE FROM evidence WHERE packed != ''"))
		var silent []string
		for _, gap := range must.Get(report.Read(ctx, g.db, report.Scope{Since: now.Add(-time.Hour)})).NotAudited {
			if strings.Contains(gap.Reason, "stopped sending spans") {
				silent = gap.Examples
			}
		}
		if len(silent) != 2 || !strings.Contains(silent[0], "silent") || !strings.Contains(silent[1], "unsampled") {
			t.Errorf("the report calls %q silent", silent)
		}
	})
	t.Run("a decision or an expiry shows without new evidence", func(t *testing.T) {
		const failing = "SELECT verdict FROM group_health WHERE group = 'failing'"
		must.Succeed(t, g.db.Acknowledge(ctx, page.Findings[0], "on-call", ""))
		sql(failing).want(t, "acknowledged", "verdict")
		for _, step := range [][2]string{{"finding_revisions", "clean"}, {"checkpoints", ""}} {
			must.Succeed(t, g.admin.Exec(ctx, "DELETE FROM "+step[0]+" WHERE group = 'failing'"))
			g.reportWatch(t, 0)
			sql(failing).want(t, step[1], "verdict")
		}
	})
	t.Run("behind", func(t *testing.T) {
		for delay, want := range map[time.Duration]string{health.AnalysisDelay / 2: "ok|clean", health.AnalysisDelay + time.Second: "behind|unknown"} {
			must.Succeed(t, g.db.SaveCheckpoint(ctx, nil, store.Cursor{At: time.Now().Add(-delay)}))
			sql("SELECT status, verdict FROM pipeline, group_health WHERE part = 'analysis' AND group = 'idle'").want(t, want, "status", "verdict")
			warned := !must.Get(query.Coverage(ctx, g.db, store.Filter{})).UnjudgedAfter.IsZero()
			assert.Equal(t, want != "ok|clean", warned, fmt.Sprint("whether the page warns at a delay of ", delay))
		}
	})
}

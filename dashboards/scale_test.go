package dashboards_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/dashboards"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/grafanasql"
	"github.com/commitaudit/commitaudit/test/must"
)

// BenchmarkPanels times the panels that read no raw evidence, on 500 groups of 100 partitions that all lag.
// Ten of the groups have rollups for every step, first of 3 hours and then of 30.
func BenchmarkPanels(b *testing.B) {
	g, now := start(b), time.Now()
	batch := schema.Batch{WatchReports: []schema.WatchReport{{Cluster: cluster, At: now.UnixNano()}}}
	for i := range 50_000 {
		sample := newConsumer(fmt.Sprint("group-", i/100), now).sample(5, 12, time.Minute)
		sample.Stream.Partition = int32(i % 100)
		batch.Samples = append(batch.Samples, sample)
	}
	g.load(b, batch)
	view := viewOf("group-5", now)
	view.From, view.To = now.Add(-time.Hour), now
	filled := 0
	for _, hours := range []int{3, 30} {
		must.Succeed(b, g.admin.Exec(b.Context(), `INSERT INTO progress (cluster, "group", topic, partition, instance, at, polled, done, committed, attempts, commits, exposure)
			SELECT ?, concat('group-', toString(number % 10)), ?, intDiv(number, 10) % 100, 'worker', now() - 10 * intDiv(number, 1000),
				1e9 - number AS reached, reached, reached, 100, 2, (1, 0, number % 50) FROM numbers(?, ?)`,
			cluster, topic, filled*360_000, (hours-filled)*360_000))
		filled = hours
		timePanels(b, g, view, fmt.Sprint(hours, "h"))
	}
}

func timePanels(b *testing.B, g *grafana, view grafanasql.View, history string) {
	for _, query := range dashboards.Queries() {
		if query.Board != "Incident" {
			b.Run(history+"/"+query.Board+"/"+query.Title, func(b *testing.B) {
				for b.Loop() {
					g.run(b, view, query.SQL)
				}
			})
		}
	}
}

package store

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestRollupsOfOneStepMerge(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	for _, row := range []schema.Progress{
		{Polled: 9, Attempts: schema.Timing{Count: 1}, Measured: true, Exposure: schema.Exposure{Undone: 5}},
		{Polled: 4, Attempts: schema.Timing{Count: 2}, Measured: true, Exposure: schema.Exposure{Undone: 1, Uncommitted: 2}},
		{Done: 7},
	} {
		// Years old, as an import may be.
		row.Stream, row.At = orders, 1e18
		must.Succeed(t, s.SaveProgress(t.Context(), []schema.Progress{row}))
	}
	execute(t, s, "OPTIMIZE TABLE progress FINAL")
	requireRows(t, lines(t, s, "SELECT max(polled), max(done), sum(attempts), max(exposure).2, max(exposure).3 FROM progress"), []string{line(9, 7, 3, 1, 2)})
}

func TestWildClocksNeitherStopTheRollupsNorVouchForTheFuture(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	rows := []schema.Progress{{Stream: orders, At: math.MinInt64}, {Stream: orders, At: math.MaxInt64}}
	for day := range int64(400) {
		rows = append(rows, schema.Progress{Stream: orders, At: 1e18 + day*int64(24*time.Hour)})
	}
	must.Succeed(t, s.SaveProgress(t.Context(), rows))
	assert.Equal(t, len(rows), number(t, s, "SELECT count() FROM progress"), "rows stored")
	assert.LessOrEqual(t, number(t, s, "SELECT max(span_at) - now() FROM group_activity"), 0, "seconds that the last span is ahead")
}

// BenchmarkSaveProgress stores a step of 10,000 partitions that take about 100 records a second each.
func BenchmarkSaveProgress(b *testing.B) {
	s := fresh(b)
	random, rows := rand.New(rand.NewPCG(1, 1)), make([]schema.Progress, 10_000)
	timing := func(count uint64) schema.Timing {
		return schema.Timing{Count: count, Total: time.Duration(count) * time.Duration(1e6+random.IntN(1e6)), Longest: time.Duration(random.IntN(5e7))}
	}
	for step := int64(0); b.Loop(); step++ {
		for i := range rows {
			records := 500 + random.Uint64N(1000)
			done := rows[i].Done + records
			rows[i] = schema.Progress{
				Stream: schema.Stream{Group: "billing", Partition: int32(i)}, At: 1e18 + step*int64(schema.ProgressStep), Instance: "worker",
				Polled: done + random.Uint64N(50), Done: done, Committed: done - random.Uint64N(50), Attempts: timing(records), Commits: timing(records / 50),
				Measured: true, Exposure: schema.Exposure{Uncommitted: random.Uint64N(100)},
			}
		}
		must.Succeed(b, s.SaveProgress(b.Context(), rows))
	}
	execute(b, s, "OPTIMIZE TABLE progress FINAL")
	var size float64
	must.Succeed(b, s.conn.QueryRow(b.Context(), `SELECT sum(bytes_on_disk) / sum(rows) FROM system.parts
		WHERE active AND database = currentDatabase() AND table = 'progress'`).Scan(&size))
	b.ReportMetric(size, "bytes/row")
}

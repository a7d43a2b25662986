//go:build linux

package faults

import (
	"flag"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

var soak = flag.Duration("soak", 0, "how long TestSoak runs, such as 20m")

const soakSamples = 120

// gauge is a series that has to level off.
type gauge struct {
	name string
	read func() int
	// slack is the growth that is put down to chance, in percent.
	slack  int
	series []int
}

func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("runs with -soak 20m")
	}
	dir := t.TempDir()
	s := newServe(t, "--data", dir)
	s.Start()
	db, engine, began := rig.NewClickHouse(t, dir).Start(), s.engine(), time.Now()
	count := func(query string) int { return must.Get(strconv.Atoi(db.Rows("", query))) }
	gauges := []*gauge{
		{name: "serve, MiB", slack: 15, read: func() int { return mebibytes(t, s.Cmd.Process.Pid, "RssAnon") }},
		{name: "engine, MiB", slack: 15, read: func() int { return mebibytes(t, engine, "RssAnon") }},
		{name: "active parts", slack: 50, read: func() int { return count("SELECT count() FROM system.parts WHERE active") }},
		// A part that was merged away stays on the disk for a while.
		{name: "parts on disk", slack: 25, read: func() int { return count("SELECT count() FROM system.parts") }},
	}
	scripts := consumers(4, 100, began)
	l := startLoad(t, s, began, scripts)
	for sample := 1; sample <= soakSamples; sample++ {
		time.Sleep(time.Until(began.Add(*soak * time.Duration(sample) / soakSamples)))
		var line []any
		for _, g := range gauges {
			g.series = append(g.series, g.read())
			line = append(line, g.name+":", g.series[sample-1], "")
		}
		t.Log(append([]any{time.Since(began).Round(time.Second)}, line...)...)
	}
	steps := l.finish()
	s.awaitAudit("state=all", func(got audit) (wrong string) {
		for _, one := range scripts {
			wrong += one.wrong(steps, got)
		}
		return wrong
	})
	t.Logf("%d requests acknowledged, %d tries failed", l.acknowledged.Load(), l.failed.Load())
	for _, g := range gauges {
		var medians []int
		for fifth := range slices.Chunk(g.series, soakSamples/5) {
			medians = append(medians, slices.Sorted(slices.Values(fifth))[len(fifth)/2])
		}
		t.Logf("%s, the median of each fifth: %v", g.name, medians)
		// The first two fifths fill the caches.
		middle, last := medians[2], medians[4]
		assert.LessOrEqual(t, last*100, middle*(100+g.slack), "%s grew from %d to %d, by over %d%%", g.name, middle, last, g.slack)
	}
}

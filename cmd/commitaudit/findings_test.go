package main

import (
	"encoding/csv"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

func TestFindingsFilters(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_CLICKHOUSE=" + enginetest.DSN(t))
	disproved := newScript("late", noon).poll(0, 2)
	attempt := newScript("late", disproved.clock).process(0, 2, "ok")
	disproved.clock = attempt.clock
	u.ok("import", u.write("first", losing("a,b", noon)+repeating("now", time.Now().Add(-time.Hour))+disproved.commit(2).String()+
		strings.ReplaceAll(losing("paid", noon.AddDate(0, 0, 2)), `"orders"`, `"payments"`)))
	late := u.audit("import", u.write("second", attempt.String()))
	assert.Empty(t, late.Findings)
	assert.Len(t, late.Coverage.Streams, 1, "import tells only of its own partition")

	const old, recent, paid, retracted = "a,b lost 7-9", "now duplicate 0-4", "paid lost 7-9", "late lost 0-1"
	for flags, want := range map[string][]string{
		"":                                      {old, recent, paid},
		"--group a,b":                           {old},
		"--group now --group paid":              {recent, paid},
		"--group nobody":                        {},
		"--topic payments":                      {paid},
		"--kind duplicate,rewind":               {recent},
		"--severity critical --topic orders":    {old},
		"--state retracted":                     {retracted},
		"--state all":                           {old, retracted, recent, paid},
		"--since 1d":                            {recent},
		"--since 1m":                            {},
		"--until 1d":                            {old, paid},
		"--since 2025-03-02 --until 2025-03-04": {paid},
		"--until 2025-03-01T13:30:00+01:00":     {old},
		"--until 2025-03-01T12:30:00+01:00":     {},
	} {
		assert.Equal(t, strings.Join(want, "; "), brief(u.audit(strings.Fields("findings "+flags)...)), flags)
	}
	assert.Contains(t, u.ok("findings", "--kind", "rewind"), "No findings match these filters.")
	u.fails("--since must be before --until", "findings", "--since", "1h", "--until", "2h")
	u.fails("--kind", "findings", "--kind", "mislaid")
	u.fails(`"yesterday" is not a time`, "findings", "--since", "yesterday")

	stdout, stderr := u.exits(0, "findings", "--group", "a,b", "--format", "csv")
	records, err := csv.NewReader(strings.NewReader(stdout)).ReadAll()
	must.Succeed(t, err)
	assert.Equal(t, "2 [group topic partition ranges records] [a,b orders 0 [7,10) 3]", fmt.Sprint(len(records), records[0][7:12], records[1][7:12]), "CSV")
	assert.Contains(t, stderr, "Coverage: 1 group, 1 partition, delivered records: 10.")
}

func TestFindingsNamesScatteredRecordsAndAStoppedAnalysis(t *testing.T) {
	dsn := enginetest.DSN(t)
	u := newUser(t).with("COMMITAUDIT_CLICKHOUSE=" + dsn)
	spans := newScript("billing", noon).poll(0, 10)
	for offset := uint64(0); offset < 10; offset += 2 {
		spans.process(offset, offset+1, "ok").process(offset+1, offset+2, "failed")
	}
	const unknown, stopped = "Left to replay: unknown (the broker is not watched).", "what arrived after 2025-03-01 12:00:00 UTC has not been judged"
	rig.Contains(t, u.ok("import", u.write("spans", spans.commit(10).String())), "Offsets: 1, 3, 5, 7, 9.", unknown, "No broker is watched")
	assert.Contains(t, u.ok("trace", "billing", "orders", "0", "9"), unknown)
	assert.Contains(t, u.ok("replay-plan", "--group", "billing", "--topic", "orders"), "1, 3, 5, 7, 9 (5)")

	db, err := store.Open(t.Context(), dsn)
	must.Succeed(t, err)
	defer db.Close()
	must.Succeed(t, db.SaveCheckpoint(t.Context(), nil, store.Cursor{At: noon}))
	for _, command := range []string{"findings", "groups", "windows"} {
		assert.Contains(t, strings.Join(strings.Fields(u.ok(command)), " "), stopped)
	}
	assert.True(t, u.audit("findings").Coverage.UnjudgedAfter.Equal(noon), "in JSON")
}

func TestAHugeRangeIsExactInEveryCommand(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_DATA=data")
	u.keepEngine()
	const end, start = math.MaxInt64, math.MaxInt64 - 1<<62
	u.write("spans", newScript("g", noon).poll(start, end).process(start, end, "failed").commit(end).String())
	checked := u.audit("check", "spans", "--fail-on", "never")
	assert.Equal(t, "g lost 4611686018427387903-9223372036854775806", brief(checked), "check")
	assert.Equal(t, uint64(1<<62), checked.Findings[0].Records, "records")
	for _, args := range [][]string{{"import", "spans"}, {"import", "spans"}, {"findings"}} {
		got := u.audit(args...)
		assert.Equal(t, checked.Findings, got.Findings, "findings of "+args[0])
		assert.Equal(t, checked.Coverage.Streams, got.Coverage.Streams, "coverage of "+args[0])
	}
	for offset, verdict := range map[uint64]string{start - 1: "unseen", start: "lost", end - 1: "lost", end: "unseen"} {
		var story analyzers.Story
		u.decode(&story, "trace", "g", "orders", "0", fmt.Sprint(offset))
		assert.Equal(t, verdict, story.Verdict, fmt.Sprint("verdict on ", offset))
	}
	u.fails("not a whole number", "trace", "g", "orders", "0", fmt.Sprint(schema.MaxEnd))
	assert.Contains(t, u.ok("sql", "SELECT ranges, (SELECT offset FROM commits) AS c FROM findings", "--format", "json"),
		`{"ranges":[["4611686018427387903","9223372036854775807"]], "c":"9223372036854775807"}`)
	assert.Equal(t, "offset,truncated\n4611686018427387903,true\n", u.ok("sql", "SELECT offset, truncated FROM records ORDER BY offset LIMIT 1", "--format", "csv"), "records view")
}

func TestTraceFollowsARecordAcrossInstances(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_CLICKHOUSE=" + enginetest.DSN(t))
	u.ok("import", u.write("spans", repeating("billing", noon)))
	var story analyzers.Story
	u.decode(&story, "trace", "billing", "orders", "0", "3")
	var steps []string
	for i, step := range story.Steps {
		steps = append(steps, fmt.Sprintf("%d %s %s", step.Delivery, step.Instance, step.Op))
		assert.Equal(t, traceID(noon.Add(time.Duration(i)*time.Second)), step.TraceID, "trace id")
	}
	assert.Equal(t, "1 worker-1 poll, 1 worker-1 process, 2 worker-2 poll, 2 worker-2 process, 2 worker-2 commit", strings.Join(steps, ", "), "steps")
	rig.Contains(t, u.ok("trace", "billing", "orders", "0", "3"), "host-of-worker-1", "commit 10", traceID(noon), "Verdict: duplicate")
	assert.Contains(t, u.ok("trace", "billing", "orders", "0", "7"), "Verdict: processed.")
	assert.Contains(t, u.ok("trace", "nobody", "orders", "0", "7"), "Verdict: unseen.")

	east := newScript("billing", noon)
	east.cluster = "east"
	u.ok("import", u.write("east", east.poll(0, 10).process(0, 10, "failed").commit(10).String()))
	u.fails(`--cluster as one of ["default" "east"]`, "trace", "billing", "orders", "0", "3")
	assert.Contains(t, u.ok("trace", "billing", "orders", "0", "3", "--cluster", "east"), "Verdict: lost")
}

package audit

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// The store in testdata was written by the code of commit 986dfbb, and dumped as one statement a line. It imported 66 scripted,
// recorded and simulated histories, picked to hold every kind of finding and as many causes and checkpoint fields as they could.
// It then judged unprocessed in the groups revised, retracted and waiting, the last within its grace, and stored but never
// read the same in the group unread. Its binary acknowledged five findings, and printed the report beside the dump.
// The calendar changes nothing: the retention is a century, and a pass 60 years later changed no finding.

// report is the output of `findings --state all --format json`, with a digest of each view.
type report struct {
	Findings []schema.Finding
	Coverage struct {
		Streams  []schema.Coverage
		Clusters []schema.WatchReport
	}
	Views map[string]string
}

func unzipped(name string) []byte {
	file := must.Get(os.Open(name))
	defer file.Close()
	reader := must.Get(gzip.NewReader(file))
	return must.Get(io.ReadAll(reader))
}

// releasedStore opens that store with a grace that does not run out.
func releasedStore(t *testing.T) (r *rig, released report) {
	dsn := enginetest.DSN(t)
	loader := enginetest.Connect(t, dsn)
	for statement := range strings.Lines(string(unzipped("testdata/986dfbb.sql.gz"))) {
		must.Succeed(t, loader.Exec(t.Context(), statement))
	}
	must.Succeed(t, json.Unmarshal(unzipped("testdata/986dfbb.json.gz"), &released))
	r = newRig(t, dsn, time.Hour)
	r.Config.StallAfter = 5 * time.Minute
	return r, released
}

func (r *rig) column(sql string) (values []string) {
	must.Succeed(r.t, r.Store.Query(r.t.Context(), sql, func([]string) {}, func(row []any) error {
		values = append(values, row[0].(string))
		return nil
	}))
	return values
}

func requireSame[T any](t *testing.T, when string, got, want []T) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		require.Equal(t, want[i], got[i], when)
	}
	require.Len(t, got, len(want), when)
}

func TestAStoreOf986dfbbOpensWhole(t *testing.T) {
	t.Parallel()
	r, released := releasedStore(t)
	must.Succeed(t, r.Store.CheckFormat(t.Context()))
	findings := func(groups ...string) []schema.Finding {
		found, err := r.Store.Findings(t.Context(), store.Filter{Groups: groups, States: store.AllStates})
		must.Succeed(t, err)
		return found
	}
	requireReleased := func(when string) {
		t.Helper()
		coverage, err := r.Store.Coverage(t.Context(), store.Filter{})
		must.Succeed(t, err)
		watched, err := r.Store.WatchReports(t.Context())
		must.Succeed(t, err)
		requireSame(t, when, findings(), released.Findings)
		requireSame(t, when, slices.DeleteFunc(coverage, func(c schema.Coverage) bool { return c.Group == "unread" }), released.Coverage.Streams)
		requireSame(t, when, watched, released.Coverage.Clusters)
	}
	requireReleased("once migrated")
	// No pass has run, and the views already agree with the page.
	var groups []string
	for _, g := range render.GroupsOf(render.Audit{Findings: released.Findings, Coverage: render.Coverage{Streams: released.Coverage.Streams}}, time.Now()) {
		verdict := map[schema.Severity]string{schema.Critical: "critical", schema.Warning: "warning"}[g.Worst]
		groups = append(groups, fmt.Sprint(g.Group, " ", cmp.Or(verdict, "unknown"), " ", g.Coverage, " ", len(g.Partitions)))
	}
	slices.Sort(groups)
	requireSame(t, "health", r.column("SELECT concatWithSeparator(' ', group, verdict, coverage, partitions) AS line FROM group_health ORDER BY line"), groups)
	for view, want := range released.Views {
		requireSame(t, view, r.column("SELECT toString((count(), sum(sipHash64(toString(tuple(*)))))) FROM "+view), []string{want})
	}

	// A seal has a stream judged and saved again, so the second round reads checkpoints of this version's own.
	var seals schema.Batch
	for _, c := range released.Coverage.Streams {
		if c.Group != "waiting" {
			seals.Seals = append(seals.Seals, c.Stream)
		}
	}
	r.judge(schema.Batch{})
	requireReleased("after a pass")
	for _, when := range []string{"judged from the old checkpoints", "judged from the new checkpoints"} {
		r.judge(seals)
		requireReleased(when)
	}
	require.Zero(t, r.published.Load(), "findings were published again")

	r.Config.Grace = 0
	r.judge(schema.Batch{})
	requireLoss(t, findings("waiting"), schema.Open, "4-9")
	requireLoss(t, findings("unread"), schema.Open, "4-9")

	// This needs the old rows and the old checkpoint, beside a new row.
	id := requireLoss(t, findings("revised"), schema.Acknowledged, "4-9")
	r.judge(spans("revised", step(3, schema.OpProcess, 4, 7)))
	assert.Equal(t, id, requireLoss(t, findings("revised"), schema.Acknowledged, "7-9"))
	assert.EqualValues(t, 3, r.published.Load())
}

func TestANewStoreIsDefinedAsAnUpgradedOneIs(t *testing.T) {
	t.Parallel()
	upgraded, _ := releasedStore(t)
	// An upgrade keeps this empty column and an old comment, rather than rewrite all evidence.
	upgraded.execute("ALTER TABLE evidence DROP COLUMN timeline, COMMENT COLUMN ids 'trace ids, 16 bytes an event'")
	kept, err := upgraded.Store.Retention(t.Context())
	must.Succeed(t, err)
	definitions := func(r *rig) []string {
		must.Succeed(t, r.Store.SetRetention(t.Context(), kept))
		return r.column("SELECT replaceAll(create_table_query, database, '') FROM system.tables WHERE database = currentDatabase() ORDER BY name")
	}
	requireSame(t, "definitions", definitions(newRig(t, enginetest.DSN(t), 0)), definitions(upgraded))
}

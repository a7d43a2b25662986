package audit

import (
	"context"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestMain(m *testing.M) { enginetest.Main(m) }

// rig is one process's loop.
type rig struct {
	Loop
	t                testing.TB
	dsn              string
	passes, failures atomic.Int64
	published        atomic.Int64
}

func newRig(t testing.TB, dsn string, grace time.Duration) *rig {
	db, err := store.Open(t.Context(), dsn)
	must.Succeed(t, err)
	t.Cleanup(func() { db.Close() })
	must.Succeed(t, db.Migrate(t.Context()))
	r := &rig{t: t, dsn: dsn}
	r.Loop = Loop{
		Store: db, Config: analyzers.Config{Skew: time.Minute, Grace: grace}, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Published: func(findings []schema.Finding) { r.published.Add(int64(len(findings))) },
		Passed: func(err error) {
			if err != nil {
				r.failures.Add(1)
			} else {
				r.passes.Add(1)
			}
		},
	}
	return r
}

// run returns after the first pass.
func (r *rig) run() (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(stop)
	kafkatest.Eventually(r.t, "a pass", func() bool { return r.passes.Load() > 0 })
	return stop
}

func (r *rig) append(batch schema.Batch) { must.Succeed(r.t, r.Store.Append(r.t.Context(), batch)) }

// judge stores evidence, has it judged from the last checkpoint on, and returns every finding.
func (r *rig) judge(batch schema.Batch) []schema.Finding {
	r.append(batch)
	must.Succeed(r.t, r.CatchUp(r.t.Context()))
	return r.findings()
}

func (r *rig) findings() []schema.Finding {
	findings, err := r.Store.Findings(r.t.Context(), store.Filter{States: store.EveryState})
	must.Succeed(r.t, err)
	return findings
}

func (r *rig) execute(statement string) {
	must.Succeed(r.t, enginetest.Connect(r.t, r.dsn).Exec(r.t.Context(), statement))
}

// step is a span that begins some seconds into the history.
func step(second int64, op schema.Op, start, end uint64) schema.Event {
	began := (1_798_000_000 + second) * int64(time.Second)
	return schema.Event{Op: op, Range: schema.Range{Start: start, End: end}, Began: began, Ended: began + 1000, SpanID: [8]byte{byte(second)}}
}

func spans(group string, events ...schema.Event) schema.Batch {
	return schema.Batch{Chunks: []schema.Chunk{{
		Stream:   schema.Stream{Cluster: schema.DefaultCluster, Group: group, Topic: "orders"},
		Instance: schema.Instance{Name: group + "-1", Run: "run"}, Events: events,
	}}}
}

// unprocessed commits 0-9, and shows an attempt only for 0-3.
func unprocessed(group string) schema.Batch {
	return spans(group, step(1, schema.OpPoll, 0, 10), step(2, schema.OpProcess, 0, 4), step(5, schema.OpCommit, 10, 10))
}

func requireLoss(t *testing.T, findings []schema.Finding, state schema.State, offsets string) (id string) {
	t.Helper()
	if len(findings) != 1 || findings[0].Kind != schema.Lost || findings[0].State != state || findings[0].Ranges.String() != offsets {
		t.Fatalf("got %+v, want one %s loss of %s", findings, state, offsets)
	}
	return findings[0].ID
}

func TestLateEvidenceRevisesAndRetractsUnderOneID(t *testing.T) {
	t.Parallel()
	r := newRig(t, enginetest.DSN(t), 0)
	ids := []string{
		requireLoss(t, r.judge(unprocessed("billing")), schema.Open, "4-9"),
		requireLoss(t, r.judge(spans("billing", step(3, schema.OpProcess, 4, 7))), schema.Open, "7-9"),
		requireLoss(t, r.judge(spans("billing", step(4, schema.OpProcess, 7, 10))), schema.Retracted, "7-9"),
		requireLoss(t, r.judge(unprocessed("billing")), schema.Retracted, "7-9"),
	}
	assert.Len(t, slices.Compact(ids), 1)
	assert.EqualValues(t, 3, r.published.Load(), "revisions")
}

func TestSilenceIsALossOnlyAfterTheGrace(t *testing.T) {
	t.Parallel()
	const grace = 2 * time.Second
	r := newRig(t, enginetest.DSN(t), grace)
	r.run()
	sent := time.Now()
	r.append(unprocessed("billing"))
	kafkatest.Eventually(t, "the loss", func() bool { return r.published.Load() > 0 })
	assert.GreaterOrEqual(t, time.Since(sent), grace)
	requireLoss(t, r.findings(), schema.Open, "4-9")
}

func TestWithinTheGraceRecordsArePending(t *testing.T) {
	t.Parallel()
	r := newRig(t, enginetest.DSN(t), time.Hour)
	findings := r.judge(unprocessed("billing"))
	coverage, err := r.Store.Coverage(t.Context(), store.Filter{})
	must.Succeed(t, err)
	if len(findings) > 0 || len(coverage) != 1 || coverage[0].Delivered != 10 || coverage[0].Pending != 6 {
		t.Errorf("findings are %+v, and coverage %+v", findings, coverage)
	}
}

func TestARestartReadsOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	dsn := enginetest.DSN(t)
	first := newRig(t, dsn, 0)
	stop := first.run()
	first.append(unprocessed("billing"))
	kafkatest.Eventually(t, "the loss", func() bool { return first.published.Load() > 0 })
	stop()
	before := first.findings()

	// From here on, to read one of the old rows is an error.
	first.execute("ALTER TABLE evidence UPDATE packed = 'damaged' WHERE 1 SETTINGS mutations_sync = 1")
	second := newRig(t, dsn, 0)
	after := second.judge(unprocessed("shipping"))
	if len(after) != 2 || !reflect.DeepEqual(after[:1], before) || second.published.Load() != 1 {
		t.Errorf("published %d, and the findings went from %+v to %+v", second.published.Load(), before, after)
	}
}

func TestImportBesideARunningLoopReturnsOnceJudged(t *testing.T) {
	t.Parallel()
	dsn := enginetest.DSN(t)
	serving, importing := newRig(t, dsn, time.Hour), newRig(t, dsn, time.Hour)
	serving.run()
	history := unprocessed("billing")
	must.Succeed(t, importing.Import(t.Context(), history))

	checked := analyzers.Check(analyzers.Config{Skew: time.Minute}, history)
	coverage, err := importing.Store.Coverage(t.Context(), store.Filter{})
	must.Succeed(t, err)
	requireLoss(t, importing.findings(), schema.Open, "4-9")
	assert.Equal(t, checked.Findings(), importing.findings())
	assert.Equal(t, checked.Coverage(), coverage)
	assert.Zero(t, importing.passes.Load(), "the import analyzed out of turn")
}

func TestAWaitingLoopTakesOver(t *testing.T) {
	t.Parallel()
	dsn := enginetest.DSN(t)
	first, second := newRig(t, dsn, 0), newRig(t, dsn, 0)
	stop := first.run()
	second.run()
	stop()
	second.append(unprocessed("billing"))
	kafkatest.Eventually(t, "the loss", func() bool { return second.published.Load() > 0 })
	requireLoss(t, second.findings(), schema.Open, "4-9")
}

func TestAFailedPassIsMadeAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, enginetest.DSN(t), 0)
	r.run()
	r.execute("RENAME TABLE finding_revisions TO away")
	r.append(unprocessed("billing"))
	kafkatest.Eventually(t, "a failure", func() bool { return r.failures.Load() > 0 })
	r.execute("RENAME TABLE away TO finding_revisions")
	kafkatest.Eventually(t, "the loss", func() bool { return r.published.Load() > 0 })
	requireLoss(t, r.findings(), schema.Open, "4-9")
}

func TestAStopDuringAPassStillSavesIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, enginetest.DSN(t), 0)
	r.append(unprocessed("billing"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.Ask = func([]schema.Question) { cancel(); time.Sleep(50 * time.Millisecond) }
	r.Run(ctx)
	assert.Len(t, must.Get(r.Store.Coverage(t.Context(), store.Filter{})), 1)
}

package replay_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log/slog"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/audit"
	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/replay"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestMain(m *testing.M) { enginetest.Main(m) }

const day = 24 * time.Hour

func equal(t testing.TB, what string, got any, want string) {
	t.Helper()
	assert.Equal(t, want, fmt.Sprint(got), what)
}

// rig writes the history of a group on one partition, which began an hour ago.
type rig struct {
	t      testing.TB
	db     *store.Store
	stream schema.Stream
	policy schema.Policy
	// sample and watchReport are what the watcher says at the next judging, unless it is off.
	sample      schema.Sample
	watchReport schema.WatchReport
	unwatched   bool
	isolation   string
	began, now  time.Time
	spans       uint64
	pending     schema.Batch
}

func openStore(t testing.TB) *store.Store {
	db, err := store.Open(t.Context(), enginetest.DSN(t))
	must.Succeed(t, err)
	t.Cleanup(func() { db.Close() })
	must.Succeed(t, db.Migrate(t.Context()))
	return db
}

// newRig has a cluster of its own, on which every clock is known.
func newRig(t testing.TB, db *store.Store, name string) *rig {
	began := time.Now().Add(-time.Hour).Truncate(time.Second).UTC()
	return &rig{
		t: t, db: db, stream: schema.Stream{Cluster: name, Group: "billing-" + name, Topic: "orders"}, began: began, now: began, isolation: schema.ReadCommitted,
		policy: schema.Policy{SourceHistory: 14 * day, SinkMemory: 2 * day}, watchReport: schema.WatchReport{ClusterID: "cluster-1", SeesEveryCommit: true},
		sample: schema.Sample{
			TopicID: "topic-1", Members: schema.Subscribed, Settings: &schema.TopicSettings{Retention: 7 * day, RetentionBytes: -1},
			Ages: []schema.AgeBoundary{{Age: 7 * day}, {Age: 14 * day}, {Age: 2 * day}},
		},
	}
}

var worker = schema.Instance{Service: "billing", Name: "worker", Run: "1"}

func (r *rig) event(op schema.Op, start, end uint64, outcome schema.Outcome) schema.Event {
	r.spans, r.now = r.spans+1, r.now.Add(time.Millisecond)
	e := schema.Event{Op: op, Range: schema.Range{Start: start, End: end}, Outcome: outcome, Began: r.now.UnixNano(), Ended: r.now.UnixNano() + 1000}
	binary.BigEndian.PutUint64(e.SpanID[:], r.spans)
	return e
}

func (r *rig) add(on, peer schema.Stream, e schema.Event) {
	chunks, by := r.pending.Chunks, worker
	by.Run = r.stream.Group
	if e.Op >= schema.OpVerified && !e.Op.Links() {
		by = schema.Watcher
	}
	if n := len(chunks) - 1; n < 0 || chunks[n].Stream != on || chunks[n].Peer != peer || chunks[n].Instance != by || len(chunks[n].Events) == 1000 {
		chunks = append(chunks, schema.Chunk{Stream: on, Peer: peer, Instance: by, Imported: true})
	}
	chunks[len(chunks)-1].Events, r.pending.Chunks = append(chunks[len(chunks)-1].Events, e), chunks
}

func (r *rig) do(op schema.Op, start, end uint64, outcome schema.Outcome) *rig {
	r.add(r.stream, schema.Stream{}, r.event(op, start, end, outcome))
	return r
}

func (r *rig) poll(start, end uint64) *rig { return r.do(schema.OpPoll, start, end, schema.OK) }
func (r *rig) ok(start, end uint64) *rig   { return r.do(schema.OpProcess, start, end, schema.OK) }
func (r *rig) fail(start, end uint64) *rig { return r.do(schema.OpProcess, start, end, schema.Failed) }

func (r *rig) commit(offset uint64) *rig {
	r.sample.Committed, r.sample.LogEnd = offset, max(r.sample.LogEnd, offset)
	return r.do(schema.OpCommit, offset, offset, schema.OK)
}

// losing loses 3-4 and 7 of ten records.
func (r *rig) losing() *rig {
	return r.poll(0, 10).ok(0, 3).fail(3, 5).ok(5, 7).fail(7, 8).ok(8, 10).commit(10)
}

// copyOf is where a record's copy goes.
func (r *rig) copyOf(offset uint64, topic string) schema.Record {
	at := schema.Record{Stream: r.stream, Offset: 1000 + offset}
	at.Topic = topic
	return at
}

func (r *rig) forward(offset uint64, outcome schema.Outcome, to schema.Record) *rig {
	e := r.fail(offset, offset+1).event(schema.OpProcess, offset, offset+1, outcome)
	e.Flags = schema.Forwarding
	schema.Link(&e, r.stream, schema.Record{}, to, r.add)
	r.add(r.stream, schema.Stream{}, e)
	return r
}

// redrive is an attempt at a record's dead letter.
func (r *rig) redrive(offset uint64, outcome schema.Outcome) *rig {
	letter := r.copyOf(offset, "orders.dlt")
	e := r.event(schema.OpProcess, letter.Offset, letter.Offset+1, outcome)
	schema.Link(&e, letter.Stream, schema.Record{Stream: r.stream, Offset: offset}, schema.Record{}, r.add)
	r.add(letter.Stream, schema.Stream{}, e)
	return r
}

func (r *rig) config() analyzers.Config {
	return analyzers.Config{Skew: time.Minute, Policy: func(schema.Stream) schema.Policy { return r.policy }}
}

// take returns what has happened since the last call. The watcher says that the records at stamped were written when the history began.
func (r *rig) take(stamped ...uint64) schema.Batch {
	batch, by := r.pending, worker
	by.Run = r.stream.Group
	batch.Presence = []schema.Presence{{Instance: by, Isolation: r.isolation}}
	if sample, watchReport := r.sample, r.watchReport; !r.unwatched {
		if sample.At == 0 {
			sample.At = time.Now().UnixNano()
		}
		sample.Stream, sample.LastStable, watchReport.Cluster, watchReport.At = r.stream, sample.LogEnd, r.stream.Cluster, sample.At
		batch.Samples, batch.WatchReports, r.sample.Reset = []schema.Sample{sample}, []schema.WatchReport{watchReport}, nil
		for _, offset := range stamped {
			batch.Stamps = append(batch.Stamps, schema.Stamp{Stream: r.stream, Offset: offset, At: sample.At, Appended: r.began.UnixNano()})
		}
	}
	r.pending = schema.Batch{}
	return batch
}

func (r *rig) judge(stamped ...uint64) *rig {
	r.t.Helper()
	judge(r.t, r.db, r.config(), r.take(stamped...))
	return r
}

func judge(t testing.TB, db *store.Store, config analyzers.Config, batch schema.Batch) {
	t.Helper()
	loop := audit.Loop{Store: db, Config: config, Log: slog.New(slog.DiscardHandler)}
	must.Succeed(t, loop.Import(t.Context(), batch))
}

func (r *rig) findings(kind schema.Kind) []schema.Finding {
	found, err := r.db.Findings(r.t.Context(), store.Filter{Groups: []string{r.stream.Group}, Kinds: []string{string(kind)}})
	must.Succeed(r.t, err)
	return found
}

var forbidden = regexp.MustCompile("(?i)safe|commitaudit|kafka-consumer-groups|--[a-z]|`")

// plan returns the plan as it is read back from its JSON, and so checked against the published schema.
func (r *rig) plan(request replay.Request) replay.Plan {
	r.t.Helper()
	request.Group, request.Topic = r.stream.Group, r.stream.Topic
	plan, err := replay.Make(r.t.Context(), r.db, r.config(), request)
	must.Succeed(r.t, err)
	var file, text bytes.Buffer
	must.Succeed(r.t, render.ReplayPlan(&file, render.JSON, plan))
	must.Succeed(r.t, render.ReplayPlan(&text, render.Table, plan))
	assert.NotRegexp(r.t, forbidden, file.String()+text.String())
	assert.Contains(r.t, text.String(), "Verdict: "+string(plan.Verdict))
	plan, err = replay.Read(&file)
	must.Succeed(r.t, err)
	return plan
}

func (r *rig) verify(plan replay.Plan) replay.Verification {
	r.t.Helper()
	result, err := replay.Verify(r.t.Context(), r.db, r.config(), plan)
	must.Succeed(r.t, err)
	return result
}

func within(start, end uint64) replay.Request {
	return replay.Request{Partition: new(int32), Range: &schema.Range{Start: start, End: end}}
}

func list(offsets replay.Offsets) string {
	text, _ := offsets.Set.MarshalText()
	return string(text)
}

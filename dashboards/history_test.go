package dashboards_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/internal/audit"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

const (
	// awkward would break any query that took it for more than text.
	awkward = `it's "a", {b} $c 100%+? grüße\`
	cluster = "east " + awkward
	topic   = "orders " + awkward
	pool    = "pool " + awkward
	// base is beyond what a JSON number holds exactly.
	base uint64 = 1<<53 + 1
	week        = 7 * 24 * time.Hour
)

// consumer writes one instance's evidence, an event every 10 ms.
type consumer struct {
	chunk schema.Chunk
	now   time.Time
}

func newConsumer(group string, at time.Time) *consumer {
	return &consumer{now: at, chunk: schema.Chunk{
		Stream:   schema.Stream{Cluster: cluster, Group: group, Topic: topic, Partition: 3},
		Instance: schema.Instance{Name: "worker-1", Host: "host-7", Run: group},
	}}
}

func (c *consumer) does(op schema.Op, outcome schema.Outcome, took time.Duration, r schema.Range) {
	n := len(c.chunk.Events) + 1
	c.chunk.Events = append(c.chunk.Events, schema.Event{
		Op: op, Outcome: outcome, Range: schema.Range{Start: base + r.Start, End: base + r.End},
		Began: c.now.UnixNano(), Ended: c.now.Add(took).UnixNano(), TraceID: [16]byte{1}, SpanID: [8]byte{byte(n)},
	})
	c.now = c.now.Add(10 * time.Millisecond)
}

func (c *consumer) polls(start, end uint64) {
	c.does(schema.OpPoll, schema.OK, 0, schema.Range{Start: start, End: end})
}

func (c *consumer) ends(outcome schema.Outcome, offsets ...uint64) {
	for _, offset := range offsets {
		c.does(schema.OpProcess, outcome, 4*time.Millisecond, schema.Range{Start: offset, End: offset + 1})
	}
}

func (c *consumer) commits(offset uint64) {
	c.does(schema.OpCommit, schema.OK, 2*time.Millisecond, schema.Range{Start: offset, End: offset})
}

// sample is the broker's word on a stream whose oldest waiting record has that age.
func (c *consumer) sample(committed, end uint64, age time.Duration) schema.Sample {
	s := schema.Sample{
		Stream: c.chunk.Stream, At: c.now.UnixNano(), Committed: base + committed, LogStart: base, LogEnd: base + end, LastStable: base + end,
		Members: schema.Subscribed, Owner: schema.Member{ClientID: "client-1", Host: "10.0.0.7"},
		Settings: &schema.TopicSettings{Retention: week, RetentionBytes: -1}, Ages: []schema.AgeBoundary{{Age: week}},
	}
	if committed < end {
		s.OldestAt = c.now.Add(-age).UnixNano()
	}
	if age > week-schema.Horizon(week) {
		s.Ages[0].NearBelow = s.LogEnd
	}
	return s
}

// history is the known incident, which starts on a step's edge.
func history(began time.Time) (batch schema.Batch) {
	// A pool commits past 102, which failed, and past 103, which ends two steps later. 105 and 106 were compacted away.
	p := newConsumer(pool, began)
	p.polls(100, 105)
	p.polls(107, 110)
	p.ends(schema.OK, 100, 101, 104, 109, 107, 108)
	p.ends(schema.Failed, 102)
	p.commits(110)
	p.now = began.Add(2 * schema.ProgressStep)
	p.ends(schema.OK, 103)
	p.polls(110, 111)
	p.ends(schema.OK, 110)
	p.commits(111)
	batch.Samples = append(batch.Samples, p.sample(111, 111, 0))
	batch.Stamps = []schema.Stamp{{Stream: p.chunk.Stream, Offset: base + 102, At: p.now.UnixNano(), Appended: began.Add(-48 * time.Hour).UnixNano()}}

	eager, sound := newConsumer("eager", began), newConsumer("sound", began)
	for at := uint64(0); at < 9; at += 3 {
		eager.polls(at, at+3)
		eager.commits(at + 3)
		eager.ends(schema.OK, at, at+1, at+2)
		sound.polls(at, at+3)
		sound.ends(schema.OK, at, at+1, at+2)
		sound.commits(at + 3)
	}
	// The spans of quiet stopped an hour ago, and its commits have not.
	quiet := newConsumer("quiet", began.Add(-time.Hour))
	quiet.polls(0, 1)
	quiet.ends(schema.OK, 0)
	quiet.commits(1)
	quiet.now = began
	moved := quiet.sample(50, 50, 0)
	moved.Commits = []schema.StoredCommit{{At: moved.At, Offset: moved.Committed}}

	batch.Samples = append(batch.Samples, sound.sample(9, 9, 0), moved,
		newConsumer("spanless", began).sample(5, 12, time.Minute), newConsumer("lagging", began).sample(0, 40, week-2*time.Hour))
	batch.Chunks = []schema.Chunk{p.chunk, eager.chunk, sound.chunk, quiet.chunk}
	batch.WatchReports = []schema.WatchReport{{Cluster: cluster, At: time.Now().UnixNano(), SeesEveryCommit: true}}
	return batch
}

// load stores and judges evidence, and counts it as the receivers would.
func (g *grafana) load(t testing.TB, batch schema.Batch) {
	loop := audit.Loop{Store: g.db, Config: analyzers.Config{Skew: time.Minute}, Log: slog.New(slog.DiscardHandler)}
	must.Succeed(t, loop.Import(t.Context(), batch))
	var census otlp.Census
	census.Add(&otlp.Count{Source: otlp.Source{Service: awkward}, Polls: 10, Attempts: 80, Commits: 10, Rejected: 2, FirstRejection: "no topic"})
	must.Succeed(t, g.db.SaveCensus(t.Context(), census))
}

package rollup_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/internal/rollup"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	rollupStep   = int64(schema.ProgressStep)
	rollupOrigin = 170_000_000 * rollupStep
	rollupSecond = int64(time.Second)
)

// rolledUp merges rows as the store does.
type rolledUp map[int64]schema.Progress

func (r rolledUp) add(rows []schema.Progress) {
	for _, row := range rows {
		sum := r[row.At]
		sum.Polled, sum.Done, sum.Committed = max(sum.Polled, row.Polled), max(sum.Done, row.Done), max(sum.Committed, row.Committed)
		if row.Measured {
			sum.Measured, sum.Exposure = true, row.Exposure
		}
		r[row.At] = sum
	}
}

func rollupEvent(op schema.Op, start, end uint64, at int64) schema.Event {
	return schema.Event{Op: op, Range: schema.Range{Start: start, End: end}, Began: rollupOrigin + at, Ended: rollupOrigin + at}
}

func rollupBatch(events ...schema.Event) schema.Batch {
	return schema.Batch{Chunks: []schema.Chunk{{Stream: schema.Stream{Group: "g"}, Instance: schema.Instance{Name: "w"}, Events: events}}}
}

// randomWork is a consumer on a log with missing offsets, which may commit first, work in a pool and drop records. No two events share a tick.
func randomWork(random *rand.Rand, tick int64) []schema.Event {
	var events []schema.Event
	var offset uint64
	var now int64
	add := func(op schema.Op, start, end uint64) {
		now += tick * (1 + random.Int64N(5))
		events = append(events, rollupEvent(op, start, end, now+1))
	}
	var waiting []uint64
	pool, first := random.IntN(2) == 0, random.IntN(3) == 0
	for range 1 + random.IntN(12) {
		for range 1 + random.IntN(8) {
			offset += uint64(random.IntN(5) / 3)
			add(schema.OpPoll, offset, offset+1)
			waiting, offset = append(waiting, offset), offset+1
		}
		if first {
			add(schema.OpCommit, offset, offset)
		}
		for len(waiting) > 0 && (!pool || random.IntN(8) > 0) {
			i := 0
			if pool {
				i = random.IntN(len(waiting))
			}
			add(schema.OpProcess, waiting[i], waiting[i]+1)
			if random.IntN(10) == 0 {
				events[len(events)-1].Outcome = schema.Failed
				continue
			}
			if pool && random.IntN(4) == 0 {
				add(schema.OpCommit, waiting[i]+1, waiting[i]+1)
			}
			waiting = slices.Delete(waiting, i, i+1)
		}
		add(schema.OpCommit, offset, offset)
		if len(events) > 20 && random.IntN(6) == 0 {
			events[len(events)-1].Outcome = schema.Failed
		}
	}
	return events
}

// countedOneByOne plays events in order, and counts every record before and after each.
func countedOneByOne(events []schema.Event) rolledUp {
	want, done := rolledUp{}, map[uint64]bool{}
	for _, e := range events {
		if e.Op == schema.OpPoll {
			done[e.Start] = false
		}
	}
	var highest uint64
	for _, e := range events {
		at := e.Ended - e.Ended%rollupStep
		row := want[at]
		count := func() {
			var now schema.Exposure
			for offset, finished := range done {
				if !finished && offset < highest {
					now.Undone++
				} else if finished && offset >= highest {
					now.Uncommitted++
				}
			}
			row.Measured, row.Undone, row.Uncommitted = true, max(row.Undone, now.Undone), max(row.Uncommitted, now.Uncommitted)
		}
		count()
		switch {
		case e.Outcome != schema.OK:
		case e.Op == schema.OpPoll:
			row.Polled = max(row.Polled, e.End)
		case e.Op == schema.OpProcess:
			row.Done, done[e.Start] = max(row.Done, e.End), true
		default:
			row.Committed, highest = max(row.Committed, e.Start), max(highest, e.Start)
		}
		count()
		want[at] = row
	}
	return want
}

func TestRollupsAgreeWithCountingEveryRecord(t *testing.T) {
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 1))
		// Events within one grain are exact if they come in one pass; others also across passes and checkpoints.
		dense := seed%2 == 0
		tick := int64(200 * time.Millisecond)
		if dense {
			tick = int64(time.Millisecond)
		}
		events := randomWork(random, tick)
		requests := slices.Collect(slices.Chunk(events, 1+random.IntN(30)))
		for range 3 {
			requests = append(requests, requests[random.IntN(len(requests))])
		}
		random.Shuffle(len(requests), func(i, j int) { requests[i], requests[j] = requests[j], requests[i] })

		var progress rollup.Progress
		got := rolledUp{}
		for pass := range slices.Chunk(requests, map[bool]int{true: len(requests), false: 1 + len(requests)/10}[dense]) {
			var batch schema.Batch
			for _, request := range pass {
				batch.Add(rollupBatch(request...))
			}
			progress.Observe(batch)
			got.add(progress.Take())
		}
		require.Equal(t, countedOneByOne(events), got, "seed %d", seed)
	}
}

func TestRollupsOfALongHistoryForgetOnlyWhatIsSettled(t *testing.T) {
	for seed := range uint64(200) {
		events := randomWork(rand.New(rand.NewPCG(seed, 2)), rollupSecond)
		var progress rollup.Progress
		got := rolledUp{}
		for i, e := range events {
			progress.Observe(rollupBatch(e))
			got.add(progress.Take())
			// A poll that is resent long after its record was finished reopens nothing.
			if i == 60 {
				progress.Observe(rollupBatch(events[0]))
			}
		}
		firstCommit := events[slices.IndexFunc(events, func(e schema.Event) bool { return e.Covers() })].Began
		for at, want := range countedOneByOne(events) {
			if at > firstCommit && (got[at].Undone != want.Undone || !got[at].Measured) {
				t.Fatalf("seed %d at %d: got %+v, want %+v", seed, at, got[at], want)
			}
		}
	}
}

func TestRollupsCountNoUndoneRecordsWhereThereAreNone(t *testing.T) {
	with := func(e schema.Event, flags schema.Flags, ended int64) schema.Event {
		e.Flags, e.Ended = flags, rollupOrigin+ended
		return e
	}
	poll, commit := rollupEvent(schema.OpPoll, 50, 60, 1), rollupEvent(schema.OpCommit, 60, 60, 5)
	for name, events := range map[string][]schema.Event{
		"a stock span encloses its commit":  {poll, with(rollupEvent(schema.OpProcess, 50, 60, 2), schema.Stock, 9), commit},
		"only receipt is traced":            {with(poll, schema.ReceiptOnly, 1), commit},
		"the exporter dropped the attempts": {poll, commit, rollupEvent(schema.OpDropped, 50, 60, 6)},
		"the partition was away for a while": {
			poll, rollupEvent(schema.OpRelease, 60, 60, 2),
			rollupEvent(schema.OpPoll, 80, 81, 3), rollupEvent(schema.OpProcess, 80, 81, 4), rollupEvent(schema.OpCommit, 81, 81, 5),
		},
		"the instance seeks back": {
			poll, rollupEvent(schema.OpProcess, 50, 60, 2), commit,
			rollupEvent(schema.OpPoll, 0, 60, rollupSecond), rollupEvent(schema.OpProcess, 0, 55, 2*rollupSecond),
		},
	} {
		var progress rollup.Progress
		progress.Observe(rollupBatch(events...))
		if rows := progress.Take(); len(rows) != 1 || !rows[0].Measured || rows[0].Undone != 0 {
			t.Errorf("%s: got %+v", name, rows)
		}
	}
}

func TestRollupsTellAHandoverFromALaterReplay(t *testing.T) {
	for finishedElsewhere, want := range map[int64]uint64{3: 0, 7: 10} {
		batch, other := rollupBatch(rollupEvent(schema.OpPoll, 50, 60, 1), rollupEvent(schema.OpCommit, 60, 60, 5)),
			rollupBatch(rollupEvent(schema.OpProcess, 50, 60, finishedElsewhere))
		other.Chunks[0].Instance.Name = "other"
		batch.Add(other)
		var progress rollup.Progress
		progress.Observe(batch)
		if got := progress.Take()[0]; got.Undone != want || !got.Measured {
			t.Errorf("finished at %d: got %+v, want %d undone", finishedElsewhere, got, want)
		}
	}
}

func TestRollupsTakeSamplesButNeitherLinksNorReads(t *testing.T) {
	batch := rollupBatch(rollupEvent(schema.OpLinked, 1, 2, 1))
	batch.Chunks = append(batch.Chunks, schema.Chunk{Instance: schema.Watcher, Events: []schema.Event{rollupEvent(schema.OpLogged, 1, 2, 1)}})
	batch.Samples = []schema.Sample{{At: rollupOrigin + 5, Committed: 7, LogEnd: 9, Owner: schema.Member{ClientID: "c", Host: "h"}}}
	var progress rollup.Progress
	progress.Observe(batch)
	want := []schema.Progress{{At: rollupOrigin, Broker: true, Instance: "c", Host: "h", Committed: 7, LogEnd: 9}}
	assert.Equal(t, want, progress.Take(), "rows")
}

func TestAnIdleStreamMakesNoRows(t *testing.T) {
	var progress rollup.Progress
	progress.Observe(rollupBatch(rollupEvent(schema.OpPoll, 0, 2, 1), rollupEvent(schema.OpCommit, 2, 2, 2)))
	rows := 0
	for range 50 {
		rows += len(progress.Take())
	}
	assert.Equal(t, 1, rows, "rows")
}

// BenchmarkProgress feeds passes of 100 partitions, each with a poll of 500 records, their attempts and a commit.
func BenchmarkProgress(b *testing.B) {
	for name, workers := range map[string]uint64{"in order": 1, "pool": 4} {
		b.Run(name, func(b *testing.B) {
			const records = 500
			batch := schema.Batch{Chunks: make([]schema.Chunk, 100)}
			for i := range batch.Chunks {
				events := []schema.Event{rollupEvent(schema.OpPoll, 0, records, 0)}
				for n := range uint64(records) {
					offset := n ^ (workers - 1)
					events = append(events, rollupEvent(schema.OpProcess, offset, offset+1, int64(n+1)*rollupSecond/1024))
				}
				events = append(events, rollupEvent(schema.OpCommit, records, records, rollupSecond/2-1))
				batch.Chunks[i] = schema.Chunk{Stream: schema.Stream{Partition: int32(i)}, Events: events}
			}
			var progress rollup.Progress
			b.ReportAllocs()
			for pass := 1; b.Loop(); pass++ {
				if progress.Observe(batch); pass%10 == 0 {
					progress.Take()
				}
				b.StopTimer()
				for _, chunk := range batch.Chunks {
					for i := range chunk.Events {
						e := &chunk.Events[i]
						e.Start, e.End, e.Began, e.Ended = e.Start+records, e.End+records, e.Began+rollupSecond/2, e.Ended+rollupSecond/2
					}
				}
				b.StartTimer()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(batch.Chunks)*(records+2)), "ns/event")
		})
	}
}

package store

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/size"
)

func offsetsOf(chunks []schema.Chunk) (ranges []schema.Range) {
	for _, chunk := range chunks {
		for _, e := range chunk.Events {
			ranges = append(ranges, e.Range)
		}
	}
	return ranges
}

// arrival is a batch in the inbox with a stamp of the test's choosing. It names one offset, and says that it holds weight events.
type arrival struct {
	offset uint64
	at     time.Time
	weight uint32
}

func arrive(t *testing.T, s *Store, arrivals ...arrival) {
	t.Helper()
	must.Succeed(t, s.insert(t.Context(), "evidence ("+rowColumns+", stream, batch, arrived)", func(batch driver.Batch) error {
		for _, a := range arrivals {
			for _, r := range append(eventRows(attempt(a.offset).Chunks), &row{kind: kindReceipt, events: a.weight}) {
				must.Succeed(t, batch.Append(r.values(r.key(), ^a.offset, a.at)...))
			}
		}
		return nil
	}))
}

// drain reads until nothing waits. It returns the offsets in the order read, and the number of reads.
func drain(t *testing.T, in *Inbox) (offsets []uint64, reads int) {
	t.Helper()
	for more := true; more; reads++ {
		var news schema.Batch
		var err error
		news, more, err = in.Read(t.Context())
		must.Succeed(t, err)
		for _, r := range offsetsOf(news.Chunks) {
			offsets = append(offsets, r.Start)
		}
	}
	return offsets, reads
}

func requireNews(t *testing.T, in *Inbox, want ...uint64) {
	t.Helper()
	if got, _ := drain(t, in); !slices.Equal(got, want) {
		t.Fatalf("read %v, want %v", got, want)
	}
}

func TestInboxGivesEachKindOfEvidenceOnce(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	sent := batchOf(event(schema.OpPoll, 3, schema.MaxEnd))
	sent.Presence = []schema.Presence{{Instance: worker, Runs: []schema.SeqRun{{Seqs: schema.Range{Start: 1, End: 9}}}, Closed: true}}
	sent.Samples = []schema.Sample{{Stream: orders, At: 5, Committed: schema.MaxEnd - 1, Settings: &schema.TopicSettings{Retention: -1}}}
	sent.Seals = []schema.Stream{orders}
	before := time.Now()
	must.Succeed(t, s.Append(t.Context(), sent))

	in := s.OpenInbox(Cursor{})
	got, more, err := in.Read(t.Context())
	must.Succeed(t, err)
	arrived := time.Unix(0, got.Chunks[0].Arrived)
	sent.Chunks[0].Arrived = arrived.UnixNano()
	assert.Equal(t, sent, got)
	assert.False(t, more)
	assert.WithinRange(t, arrived, before, in.Cursor.At)
	requireNews(t, in)
}

func TestInboxGivesARowThatBecomesVisibleLate(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	in := s.OpenInbox(Cursor{})
	must.Succeed(t, s.Append(t.Context(), attempt(1)))
	requireNews(t, in, 1)
	arrive(t, s, arrival{offset: 2, at: in.Cursor.At.Add(-insertTimeout)})
	requireNews(t, in, 2)
	requireNews(t, in)
}

func TestBacklogIsReadInOrderAndInBoundedSteps(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		batches int
		weight  uint32
		apart   time.Duration
	}{
		"many batches":                {2*readBatches + 1, 1, time.Second},
		"many batches in the overlap": {2*readBatches + 1, 1, time.Millisecond},
		"heavy batches":               {5, readEvents / 2, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			s, start := fresh(t), time.Now().Add(-24*time.Hour)
			var arrivals []arrival
			var want []uint64
			for i := range c.batches {
				arrivals, want = append(arrivals, arrival{uint64(i), start.Add(time.Duration(i) * c.apart), c.weight}), append(want, uint64(i))
			}
			arrive(t, s, arrivals...)

			in := s.OpenInbox(Cursor{})
			news, more, err := in.Read(t.Context())
			must.Succeed(t, err)
			if last := arrivals[len(news.Chunks)-1].at; !more || !in.Cursor.At.Equal(last) {
				t.Fatalf("more is %t, and the cursor is at %v after reading up to %v", more, in.Cursor.At, last)
			}
			if rest, reads := drain(t, in); reads != 2 || !slices.Equal(rest, want[len(news.Chunks):]) {
				t.Errorf("%d batches, then %d more in %d reads; want %d in all, in order", len(news.Chunks), len(rest), reads, len(want))
			}
			assert.Empty(t, in.Cursor.Read, "the cursor still lists old batches")
		})
	}
}

func TestInboxSurvivesAClockThatIsSetBack(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	must.Succeed(t, s.Append(t.Context(), attempt(1)))
	requireNews(t, s.OpenInbox(Cursor{At: time.Now().Add(time.Hour)}), 1)
}

func TestOwnInsertsAreNotReadBack(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	in := s.OpenInbox(Cursor{})
	cached := func(start uint64) (offsets schema.Ranges) {
		extent := schema.Extent{Stream: orders, Range: schema.Range{Start: start, End: 9}, AtHead: true}
		must.Succeed(t, in.ReadExtents(t.Context(), []schema.Extent{extent}, func(_ schema.Extent, chunks []schema.Chunk) { offsets = schema.Normalize(offsetsOf(chunks)) }))
		return offsets
	}
	must.Succeed(t, s.Append(t.Context(), attempt(5)))
	requireNews(t, in, 5)
	cached(5)
	must.Succeed(t, s.Append(t.Context(), attempt(6)))
	execute(t, s, "ALTER TABLE evidence UPDATE packed = 'damaged' WHERE 1 SETTINGS mutations_sync = 1")
	requireNews(t, in, 6)
	assert.Equal(t, "5-6", cached(5).String(), "the cache")
}

// Whatever comes from memory, an extent gets what it would get from ClickHouse alone.
func TestInboxExtentsAgreeWithTheStore(t *testing.T) {
	t.Parallel()
	dsn, random := enginetest.DSN(t), rand.New(rand.NewPCG(2, 0))
	s, other := migrated(t, dsn), connect(t, dsn)
	in := s.OpenInbox(Cursor{})
	read := func(from func(context.Context, []schema.Extent, func(schema.Extent, []schema.Chunk)) error, extent schema.Extent) (rows []string) {
		must.Succeed(t, from(t.Context(), []schema.Extent{extent}, func(_ schema.Extent, chunks []schema.Chunk) {
			for _, chunk := range chunks {
				rows = append(rows, fmt.Sprint(chunk))
			}
		}))
		slices.Sort(rows)
		return slices.Compact(rows)
	}
	fromMemory, steps := 0, size.Pick(15, 30)
	for step := range uint64(steps) {
		// Now and then a row is late, but no two start at the same offset.
		start := pick(random, 64*step, 64*step, 64*random.Uint64N(step+1)) + step
		must.Succeed(t, pick(random, s, other).Append(t.Context(), batchOf(withIDs(random, event(schema.OpProcess, start, start+1+random.Uint64N(90))))))
		drain(t, in)
		if cached := in.cache.streams[orders]; cached != nil && step%7 == 0 {
			cached.cut(cached.bytes / 2)
		}
		for range 3 {
			start := random.Uint64N(65*step + 1)
			extent := schema.Extent{Stream: orders, Range: schema.Range{Start: start, End: start + 9}, AtHead: random.IntN(2) == 0}
			if _, held := in.cache.around(extent); held {
				fromMemory++
			}
			if got, want := read(in.ReadExtents, extent), read(s.ReadExtents, extent); !slices.Equal(got, want) {
				t.Fatalf("step %d, extent %+v: got %v, want %v", step, extent, got, want)
			}
		}
	}
	if fromMemory < 2*steps/3 || fromMemory > 3*steps-2 {
		t.Errorf("%d of %d extents came from memory", fromMemory, 3*steps)
	}
}

func TestABusyStreamDoesNotPushOutTheQuietOnes(t *testing.T) {
	c, quiet := cache{streams: map[schema.Stream]*cachedStream{}}, schema.Extent{Stream: schema.Stream{Group: "quiet"}, AtHead: true}
	c.start(quiet, []*row{{source: source{stream: quiet.Stream}}})
	c.start(schema.Extent{Stream: orders}, nil)
	for i := range uint64(100) {
		c.add(&row{source: source{stream: orders}, offsets: schema.Range{Start: i, End: i + 1}, packed: make([]byte, cacheBytes/50)})
		c.trim()
	}
	_, old := c.around(schema.Extent{Stream: orders, AtHead: true})
	recent, _ := c.around(schema.Extent{Stream: orders, Range: schema.Range{Start: 90}, AtHead: true})
	if kept, _ := c.around(quiet); len(kept) != 1 || old || len(recent) != 11 || c.streams[orders].bytes > cacheBytes+2*bytesPerStream {
		t.Errorf("%d quiet rows, %d recent ones, and %d bytes", len(kept), len(recent), c.bytes)
	}
}

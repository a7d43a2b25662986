package store

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
)

func offsetsOf(chunks []schema.Chunk) (ranges []schema.Range) {
	for _, chunk := range chunks {
		for _, e := range chunk.Events {
			ranges = append(ranges, e.Range)
		}
	}
	return ranges
}

// arrival is a batch in the inbox with a stamp of the test's choosing. It names one offset, and claims to hold weight events.
type arrival struct {
	offset uint64
	at     time.Time
	weight uint32
}

func arrive(t *testing.T, s *Store, arrivals ...arrival) {
	t.Helper()
	must(t, s.insert(t.Context(), "inbox ("+rowColumns+", batch, arrived)", func(batch driver.Batch) error {
		for _, a := range arrivals {
			rows, err := rowsOf(attempt(a.offset))
			must(t, err)
			rows[0].events = a.weight
			must(t, batch.Append(rows[0].values(^a.offset, a.at)...))
		}
		return nil
	}))
}

// drain reads until nothing waits. It returns the offsets in the order read, and the number of reads.
func drain(t *testing.T, s *Store, cursor *Cursor) (offsets []uint64, reads int) {
	t.Helper()
	for more := true; more; reads++ {
		var news schema.Batch
		var err error
		news, more, err = s.ReadInbox(t.Context(), cursor)
		must(t, err)
		for _, r := range offsetsOf(news.Chunks) {
			offsets = append(offsets, r.Start)
		}
	}
	return offsets, reads
}

func requireNews(t *testing.T, s *Store, cursor *Cursor, want ...uint64) {
	t.Helper()
	if got, _ := drain(t, s, cursor); !slices.Equal(got, want) {
		t.Fatalf("read %v, want %v", got, want)
	}
}

func TestInboxGivesEachKindOfEvidenceOnce(t *testing.T) {
	s := fresh(t)
	sent := batchOf(event(schema.OpPoll, 3, schema.MaxEnd))
	sent.Presence = []schema.Presence{{Instance: worker, Runs: []schema.SeqRun{{Seqs: schema.Range{Start: 1, End: 9}}}, Closed: true}}
	sent.Samples = []schema.Sample{{Stream: orders, At: 5, Committed: schema.MaxEnd - 1, Settings: &schema.TopicSettings{Retention: -1}}}
	sent.Seals = []schema.Stream{orders}
	before := time.Now()
	must(t, s.Append(t.Context(), sent))

	var cursor Cursor
	got, more, err := s.ReadInbox(t.Context(), &cursor)
	must(t, err)
	arrived := time.Unix(0, got.Chunks[0].Arrived)
	if sent.Chunks[0].Arrived = arrived.UnixNano(); more || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v, more %t; want %+v", got, more, sent)
	}
	if arrived.Before(before) || arrived.After(cursor.At) {
		t.Errorf("arrived at %v, outside %v to %v", arrived, before, cursor.At)
	}
	requireNews(t, s, &cursor)
}

func TestInboxGivesARowThatBecomesVisibleLate(t *testing.T) {
	s := fresh(t)
	var cursor Cursor
	must(t, s.Append(t.Context(), attempt(1)))
	requireNews(t, s, &cursor, 1)
	arrive(t, s, arrival{offset: 2, at: cursor.At.Add(-insertTimeout)})
	requireNews(t, s, &cursor, 2)
	requireNews(t, s, &cursor)
}

func TestBacklogIsReadInOrderAndInBoundedSteps(t *testing.T) {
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

			var cursor Cursor
			news, more, err := s.ReadInbox(t.Context(), &cursor)
			must(t, err)
			if last := arrivals[len(news.Chunks)-1].at; !more || !cursor.At.Equal(last) {
				t.Fatalf("more is %t, and the cursor is at %v after reading up to %v", more, cursor.At, last)
			}
			if rest, reads := drain(t, s, &cursor); reads != 2 || !slices.Equal(rest, want[len(news.Chunks):]) {
				t.Errorf("%d batches, then %d more in %d reads; want %d in all, in order", len(news.Chunks), len(rest), reads, len(want))
			}
			if len(cursor.Read) > 0 {
				t.Errorf("the cursor still lists %d old batches", len(cursor.Read))
			}
		})
	}
}

func TestInboxSurvivesAClockThatIsSetBack(t *testing.T) {
	s := fresh(t)
	must(t, s.Append(t.Context(), attempt(1)))
	requireNews(t, s, &Cursor{At: time.Now().Add(time.Hour)}, 1)
}

func TestTrimInboxDropsOnlyHoursThatWereRead(t *testing.T) {
	s, hour := fresh(t), time.Now().Truncate(time.Hour).Add(-5*time.Hour)
	arrive(t, s, arrival{offset: 1, at: hour.Add(-2 * time.Hour)}, arrival{offset: 2, at: hour.Add(-time.Second)},
		arrival{offset: 3, at: hour.Add(time.Second)}, arrival{offset: 4, at: hour.Add(time.Hour)})
	for _, step := range []struct {
		cursor time.Time
		left   []uint64
	}{
		{time.Time{}, []uint64{1, 2, 3, 4}},
		// A reader here still looks back into the hour before.
		{hour.Add(overlap / 2), []uint64{2, 3, 4}},
		{hour.Add(30 * time.Minute), []uint64{3, 4}},
	} {
		must(t, s.TrimInbox(t.Context(), Cursor{At: step.cursor}))
		requireNews(t, s, &Cursor{}, step.left...)
	}
}

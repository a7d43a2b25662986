package store

import (
	"cmp"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/commitaudit/commitaudit/schema"
)

// witnessed is an event with all that its chunk says of it.
type witnessed struct {
	schema.Stream
	by schema.Instance
	schema.Event
}

func (w witnessed) traceID() string { return hex.EncodeToString(w.TraceID[:]) }
func (w witnessed) spanID() string  { return hex.EncodeToString(w.SpanID[:]) }

// appendWithResends stores 30 events under each awkward name, and some of them again in other company.
func appendWithResends(t *testing.T, s *Store, draw func(*rand.Rand) schema.Event) (all []witnessed) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 0))
	var first, again schema.Batch
	for i, name := range awkwardNames {
		stream := schema.Stream{Cluster: name, Group: name, Topic: name, Partition: int32(i)}
		for _, by := range []schema.Instance{worker, {Name: name}} {
			events := make([]schema.Event, 15)
			for i := range events {
				events[i] = draw(random)
				all = append(all, witnessed{stream, by, events[i]})
			}
			first.Chunks = append(first.Chunks, schema.Chunk{Stream: stream, Instance: by, Events: events})
			again.Chunks = append(again.Chunks, schema.Chunk{Stream: stream, Instance: by, Events: slices.Concat(events[9:], events[:3])})
		}
	}
	first.Presence, first.Samples, first.Seals = []schema.Presence{{Instance: worker}}, []schema.Sample{{Stream: orders}}, []schema.Stream{orders}
	for _, batch := range []schema.Batch{first, again, first} {
		must(t, s.Append(t.Context(), batch))
	}
	return all
}

func requireRows(t *testing.T, got, want []string) {
	t.Helper()
	slices.Sort(got)
	slices.Sort(want)
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("row %d:\n got %s\nwant %s", i, got[i], want[i])
		}
	}
}

func TestEventsAndCommitsViewsShowEachSpanOnce(t *testing.T) {
	s := fresh(t)
	var events, commits []string
	for _, w := range appendWithResends(t, s, extremeEvent) {
		events = append(events, line(w.Cluster, w.Group, w.Topic, w.Partition, w.by.Name, w.by.Host, w.by.Run,
			w.Op, w.Start, w.End, w.Outcome, w.Seq, w.traceID(), w.spanID(), w.Began, w.Ended))
		if w.Op == schema.OpCommit {
			commits = append(commits, line(w.Cluster, w.Group, w.Topic, w.Partition, w.Start, w.Outcome, w.by.Name, w.by.Host, w.traceID(), w.spanID(), w.Began, w.Ended))
		}
	}
	requireRows(t, lines(t, s, "SELECT * EXCEPT (began_at, ended_at), reinterpretAsInt64(began_at), reinterpretAsInt64(ended_at) FROM events"), events)
	requireRows(t, lines(t, s, "SELECT * EXCEPT (sent_at, answered_at), reinterpretAsInt64(sent_at), reinterpretAsInt64(answered_at) FROM commits"), commits)
}

func TestRecordsViewAgreesWithCountingByHand(t *testing.T) {
	s := fresh(t)
	type record struct {
		schema.Stream
		offset uint64
	}
	records := map[record][]witnessed{}
	for _, w := range appendWithResends(t, s, func(random *rand.Rand) schema.Event {
		e := extremeEvent(random)
		e.Start = pick(random, 0, schema.MaxEnd-12) + random.Uint64N(8)
		e.End, e.Began = e.Start+1+random.Uint64N(5), 1_798_000_000e9+random.Int64N(1e12)
		e.Ended, e.Op = e.Began+random.Int64N(1e12), pick(random, e.Op, schema.OpProcess)
		return e
	}) {
		for offset := w.Start; offset < w.End && (w.Op == schema.OpPoll || w.Op == schema.OpProcess); offset++ {
			records[record{w.Stream, offset}] = append(records[record{w.Stream, offset}], w)
		}
	}
	set := func(names []string) []string {
		slices.Sort(names)
		return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
	}
	var want []string
	for r, spans := range records {
		slices.SortFunc(spans, func(a, b witnessed) int { return cmp.Compare(a.Ended, b.Ended) })
		var polls, successes int
		var last string
		var delivered []int64
		var disposed any
		var instances, hosts, traces []string
		for _, w := range spans {
			instances, hosts = append(instances, w.by.Name), append(hosts, w.by.Host)
			if w.Op == schema.OpPoll {
				polls, delivered = polls+1, append(delivered, w.Ended)
				continue
			}
			last, delivered, traces = w.Outcome.String(), append(delivered, w.Began), append(traces, w.traceID())
			if w.Outcome == schema.OK {
				successes++
			}
			if disposed == nil && w.Outcome.Disposes() {
				disposed = w.Ended
			}
		}
		want = append(want, line(r.Cluster, r.Group, r.Topic, r.Partition, r.offset, polls, len(spans)-polls, successes, last,
			slices.Min(delivered), disposed, set(instances), set(hosts), set(traces), false))
	}
	requireRows(t, lines(t, s, "SELECT * FROM records"), want)
}

func TestRecordsViewCutsAHugeRunAndSaysSo(t *testing.T) {
	for _, length := range []uint64{1 << 62, schema.MaxEnd} {
		s := fresh(t)
		must(t, s.Append(t.Context(), batchOf(event(schema.OpPoll, 0, length))))
		requireRows(t, lines(t, s, "SELECT start_offset, end_offset FROM events"), []string{line(0, length)})
		requireRows(t, lines(t, s, "SELECT count(), max(offset), min(truncated) FROM records"), []string{line(1_000_000, 999_999, true)})
	}
}

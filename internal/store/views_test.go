package store

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// sourcedEvent is an event with all that its chunk says of it.
type sourcedEvent struct {
	schema.Stream
	by   schema.Instance
	peer schema.Stream
	schema.Event
}

func (w sourcedEvent) traceID() string { return hex.EncodeToString(w.TraceID[:]) }

func (w sourcedEvent) spanID() string {
	id := w.SpanID
	if w.Flags&schema.Stock != 0 {
		if w.Began != w.Ended && (w.Began%1000 != 0 || w.Ended%1000 != 0) {
			return ""
		}
		return hex.EncodeToString([]byte{id[0] ^ id[2] ^ id[4] ^ id[6], id[1] ^ id[3] ^ id[5] ^ id[7]})
	}
	return hex.EncodeToString(id[:])
}

// appendWithResends stores 30 events under each awkward name, and some of them again in other company.
func appendWithResends(t *testing.T, s *Store, draw func(*rand.Rand) schema.Event) (all []sourcedEvent) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 0))
	var first, again schema.Batch
	for i, name := range awkwardNames {
		stream := schema.Stream{Cluster: name, Group: name, Topic: name, Partition: int32(i)}
		peer := schema.Stream{Cluster: "c" + name, Group: "g" + name, Topic: "t" + name, Partition: int32(i + 1)}
		for _, by := range []schema.Instance{worker, {Name: name}} {
			events := make([]schema.Event, 15)
			for i := range events {
				events[i] = draw(random)
				all = append(all, sourcedEvent{stream, by, peer, events[i]})
			}
			first.Chunks = append(first.Chunks, schema.Chunk{Stream: stream, Instance: by, Peer: peer, Events: events})
			again.Chunks = append(again.Chunks, schema.Chunk{Stream: stream, Instance: by, Peer: peer, Events: slices.Concat(events[9:], events[:3])})
		}
	}
	first.Presence, first.Samples, first.Seals = []schema.Presence{{Instance: worker}}, []schema.Sample{{Stream: orders}}, []schema.Stream{orders}
	for _, batch := range []schema.Batch{first, again, first} {
		must.Succeed(t, s.Append(t.Context(), batch))
	}
	return all
}

func requireRows(t *testing.T, got, want []string) {
	t.Helper()
	slices.Sort(got)
	slices.Sort(want)
	require.NotEmpty(t, want)
	require.Equal(t, want, got)
}

func TestEventsAndCommitsViewsShowEachSpanOnce(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	var events, commits []string
	for _, w := range slices.Concat(appendWithResends(t, s, extremeEvent), appendWithResends(t, s, plainEvent)) {
		events = append(events, line(w.Cluster, w.Group, w.Topic, w.Partition, w.by.Name, w.by.Host, w.by.Run,
			w.Op, w.Start, w.End, w.Outcome, w.Seq, w.traceID(), w.spanID(), w.Key, w.Operation, w.Flags&schema.Forwarding != 0, w.Flags&schema.InDoubt != 0,
			w.peer.Cluster, w.peer.Group, w.peer.Topic, w.peer.Partition, w.PeerOffset, w.Began, w.Ended))
		if w.Op == schema.OpCommit {
			commits = append(commits, line(w.Cluster, w.Group, w.Topic, w.Partition, w.Start, w.Outcome, w.by.Name, w.by.Host, w.traceID(), w.spanID(), w.Began, w.Ended))
		}
	}
	requireRows(t, lines(t, s, "SELECT * EXCEPT (began_at, ended_at), reinterpretAsInt64(began_at), reinterpretAsInt64(ended_at) FROM events"), events)
	requireRows(t, lines(t, s, "SELECT * EXCEPT (sent_at, answered_at), reinterpretAsInt64(sent_at), reinterpretAsInt64(answered_at) FROM commits"), commits)
}

func TestRecordsViewAgreesWithCountingByHand(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	type record struct {
		schema.Stream
		offset uint64
	}
	records := map[record][]sourcedEvent{}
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
	var want, between []string
	for r, spans := range records {
		slices.SortFunc(spans, func(a, b sourcedEvent) int { return cmp.Compare(a.Ended, b.Ended) })
		var polls, attempts, successes int
		var key, operation uint64
		var inDoubt bool
		var last string
		var delivered []int64
		var disposed any
		var instances, hosts, traces []string
		for _, w := range spans {
			instances, hosts = append(instances, w.by.Name), append(hosts, w.by.Host)
			key, operation, inDoubt = max(key, w.Key), max(operation, w.Operation), inDoubt || w.Flags&schema.InDoubt != 0
			if w.Op == schema.OpPoll {
				polls, delivered = polls+1, append(delivered, w.Ended)
				continue
			}
			last, delivered, traces = w.Outcome.String(), append(delivered, w.Began), append(traces, w.traceID())
			if w.Flags&schema.Forwarding == 0 {
				attempts++
				if w.Outcome == schema.OK {
					successes++
				}
			}
			if disposed == nil && w.Outcome.Disposes() {
				disposed = w.Ended
			}
		}
		want = append(want, line(r.Cluster, r.Group, r.Topic, r.Partition, r.offset, polls, attempts, successes, last,
			slices.Min(delivered), disposed, set(instances), set(hosts), set(traces), false, key, operation, inDoubt))
		if r.offset >= 3 && r.offset <= 6 {
			between = append(between, want[len(want)-1])
		}
	}
	requireRows(t, lines(t, s, "SELECT * FROM records"), want)
	requireRows(t, lines(t, s, "SELECT * FROM records_between(first = 3, last = 6)"), between)
}

func TestRecordsViewCutsAHugeRunAndSaysSo(t *testing.T) {
	t.Parallel()
	for _, length := range []uint64{1 << 62, schema.MaxEnd} {
		s := fresh(t)
		must.Succeed(t, s.Append(t.Context(), batchOf(event(schema.OpPoll, 0, length))))
		requireRows(t, lines(t, s, "SELECT start_offset, end_offset FROM events"), []string{line(0, length)})
		requireRows(t, lines(t, s, "SELECT count(), max(offset), min(truncated) FROM records"), []string{line(1_000_000, 999_999, true)})
	}
}

func TestFilteredViewsReadFewRows(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	const partitions, offsets = 4, 5000
	var batch schema.Batch
	for i := range uint64(partitions * offsets) {
		stream, start := orders, i/partitions
		stream.Partition = int32(i % partitions)
		events := []schema.Event{event(schema.OpProcess, start, start+1), event(schema.OpCommit, start+1, start+1)}
		batch.Chunks = append(batch.Chunks, schema.Chunk{Stream: stream, Events: events})
	}
	appendApart(t, s, batch)
	for view, c := range map[string]struct{ rows, read int }{
		"records": {offsets, 2 * offsets},
		"commits": {offsets, 2 * offsets},
		"events":  {2 * offsets, 2 * offsets},
		"records_between(first = 2000, last = 2009)": {10, offsets / 3},
		"events_between(first = 2000, last = 2009)":  {20, offsets / 3},
	} {
		query := "SELECT count() FROM %s WHERE cluster = 'default' AND group = 'billing' AND topic = 'orders' AND partition = 2 SETTINGS max_rows_to_read = %d"
		assert.Equal(t, c.rows, number(t, s, fmt.Sprintf(query, view, c.read)), "rows of "+view)
	}
}

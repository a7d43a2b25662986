package analyzers

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/commitaudit/commitaudit/schema"
)

// journeys builds evidence too large to script, a microsecond apart.
type journeys struct {
	chunks map[[2]schema.Stream][]schema.Event
	spans  uint64
}

func (b *journeys) attempt(at, origin, copied schema.Record, e schema.Event) {
	b.spans++
	e.Op, e.Range = cmp.Or(e.Op, schema.OpProcess), schema.Range{Start: at.Offset, End: at.Offset + 1}
	if e.Op == schema.OpCommit {
		e.End = e.Start
	}
	e.Began = scriptTime.UnixNano() + int64(b.spans)*1000
	e.Ended = e.Began + 500
	binary.BigEndian.PutUint64(e.SpanID[:], b.spans)
	add := func(on, peer schema.Stream, e schema.Event) {
		b.chunks[[2]schema.Stream{on, peer}] = append(b.chunks[[2]schema.Stream{on, peer}], e)
	}
	schema.Link(&e, at.Stream, origin, copied, add)
	add(at.Stream, schema.Stream{}, e)
}

// BenchmarkJourneys times Check and Tell on the shapes that could cost more than their size. The time for a step should not grow with the steps.
func BenchmarkJourneys(b *testing.B) {
	var none schema.Record
	source := func(offset uint64) schema.Record { return schema.Record{Stream: testStream, Offset: offset} }
	retry := func(offset uint64) schema.Record {
		return schema.Record{Stream: schema.Stream{Cluster: testStream.Cluster, Group: "retriers", Topic: "retry"}, Offset: offset}
	}
	for _, shape := range []struct {
		name string
		step func(j *journeys, i, steps uint64)
	}{
		{"attempts at one record", func(j *journeys, i, _ uint64) {
			j.attempt(source(0), none, none, schema.Event{Outcome: schema.Outcome(i % 2 * uint64(schema.Failed)), Key: 1, Operation: i + 1})
		}},
		{"deliveries of one record", func(j *journeys, _, _ uint64) {
			j.attempt(source(0), none, none, schema.Event{Op: schema.OpPoll})
			j.attempt(source(0), none, none, schema.Event{Outcome: schema.Failed, Key: 1})
		}},
		{"transactions in doubt at one record", func(j *journeys, i, _ uint64) {
			j.attempt(source(0), none, none, schema.Event{Op: schema.OpPoll})
			j.attempt(source(0), none, retry(i), schema.Event{Outcome: schema.DeadLettered, Flags: schema.InDoubt, Key: 1})
			j.attempt(source(1), none, none, schema.Event{Op: schema.OpCommit, Outcome: schema.Unknown})
		}},
		{"attempts in doubt at one copy", func(j *journeys, _, _ uint64) {
			j.attempt(retry(0), source(0), none, schema.Event{Flags: schema.InDoubt, Key: 1})
		}},
		{"a chain of copies", func(j *journeys, i, _ uint64) {
			j.attempt(retry(i), source(0), retry(i+1), schema.Event{Outcome: schema.Deferred, Key: 1})
		}},
		{"copies that all succeed", func(j *journeys, i, _ uint64) {
			j.attempt(source(0), none, retry(i), schema.Event{Outcome: schema.Deferred, Key: 1, Operation: i + 1})
			j.attempt(retry(i), source(0), none, schema.Event{Key: 1, Operation: i + 1})
		}},
		{"dead letters", func(j *journeys, i, _ uint64) {
			j.attempt(source(2*i), none, retry(i), schema.Event{Outcome: schema.DeadLettered, Key: i + 1})
		}},
		{"deferred and resolved", func(j *journeys, i, _ uint64) {
			j.attempt(source(2*i), none, retry(i), schema.Event{Outcome: schema.Deferred, Key: i + 1, Operation: i + 1})
			j.attempt(retry(i), source(2*i), none, schema.Event{Key: i + 1, Operation: i + 1})
		}},
		{"a hot key and operation in reverse", func(j *journeys, i, steps uint64) {
			j.attempt(source(2*(steps-i)), none, none, schema.Event{Key: 1, Operation: 1})
		}},
	} {
		for _, steps := range []uint64{1000, 100_000} {
			b.Run(fmt.Sprint(shape.name, "/", steps), func(b *testing.B) {
				j := &journeys{chunks: map[[2]schema.Stream][]schema.Event{}}
				for i := range steps {
					shape.step(j, i, steps)
				}
				var whole schema.Batch
				for on, events := range j.chunks {
					whole.Chunks = append(whole.Chunks, schema.Chunk{Stream: on[0], Peer: on[1], Instance: schema.Instance{Name: "a"}, Events: events})
				}
				for b.Loop() {
					Tell([]schema.Coverage{{Stream: testStream}}, 0, whole.ByStream()[testStream], Check(testConfig, whole).Findings())
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(steps), "ns/step")
			})
		}
	}
}

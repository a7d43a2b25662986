package analyzers

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// BenchmarkPass times passes over one span a record, as agents send them: 40 requests of 500 spans a pass.
func BenchmarkPass(b *testing.B) {
	const request, requests = 500, 40
	for _, shape := range []struct {
		name    string
		stride  uint64
		workers int
		commits string
	}{
		{"in order", 1, 1, ""}, {"commits", 1, 1, "after"}, {"pool", 1, 64, "after"}, {"compacted", 2, 1, "after"}, {"early", 1, 1, "before"},
	} {
		b.Run(shape.name, func(b *testing.B) {
			random, a, now := rand.New(rand.NewPCG(1, 1)), New(testConfig), scriptTime
			var next uint64
			span := func(op schema.Op, offsets schema.Range) schema.Event {
				now = now.Add(25 * time.Microsecond)
				e := schema.Event{Range: offsets, Op: op, Began: now.UnixNano(), Ended: now.UnixNano() + 9000}
				binary.LittleEndian.PutUint64(e.SpanID[:], random.Uint64())
				return e
			}
			var recent []schema.Chunk
			for b.Loop() {
				b.StopTimer()
				var news schema.Batch
				for range requests {
					first := next
					next += request * shape.stride
					chunk := schema.Chunk{Stream: testStream, Instance: schema.Instance{Name: "a"}}
					commit := func(when string) {
						if shape.commits == when {
							chunk.Events = append(chunk.Events, span(schema.OpCommit, schema.Range{Start: next, End: next}))
						}
					}
					commit("before")
					for i := range uint64(request) {
						e := span(schema.OpProcess, schema.Range{Start: first + i*shape.stride, End: first + i*shape.stride + 1})
						if e.Flags, e.Key = schema.Stock, random.Uint64()>>16; shape.workers > 1 {
							e.Ended += random.Int64N(25_000 * int64(min(shape.workers, request-int(i))))
						}
						chunk.Events = append(chunk.Events, e)
					}
					now = now.Add(time.Millisecond)
					commit("after")
					news.Chunks = append(news.Chunks, chunk)
				}
				recent = append(recent[max(len(recent)-requests, 0):], news.Chunks...)
				b.StartTimer()
				a.Observe(news, now)
				for _, window := range a.Windows() {
					touching := recent
					for len(touching) > requests && touching[1].Events[1].Start < window.Start {
						touching = touching[1:]
					}
					a.Join(window, touching, now)
				}
				a.Judge(now)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*request*requests), "ns/span")
		})
	}
}

package analyzers

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/memory"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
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
			random, a, now := rand.New(rand.NewPCG(1, 1)), must.Get(Restore(testConfig, nil, nil, scriptTime)), scriptTime
			var next uint64
			span := func(op schema.Op, offsets schema.Range) schema.Event {
				now = now.Add(25 * time.Microsecond)
				e := schema.Event{Range: offsets, Op: op, Began: now.UnixNano(), Ended: now.UnixNano() + 9000}
				binary.LittleEndian.PutUint64(e.SpanID[:], random.Uint64())
				return e
			}
			var earlier []schema.Chunk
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
						e.Flags, e.Key = schema.Stock, random.Uint64()>>16
						if shape.workers > 1 {
							e.Ended += random.Int64N(25_000 * int64(min(shape.workers, request-int(i))))
						}
						chunk.Events = append(chunk.Events, e)
					}
					now = now.Add(time.Millisecond)
					commit("after")
					news.Chunks = append(news.Chunks, chunk)
				}
				source := &memory.Evidence{}
				source.Add(slices.Concat(earlier, news.Chunks))
				earlier = news.Chunks
				b.StartTimer()
				must.Get(a.Pass(b.Context(), Pass{News: news, Source: source, Now: now}))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*request*requests), "ns/span")
		})
	}
}

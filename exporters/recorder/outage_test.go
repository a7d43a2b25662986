package recorder

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/commitaudit/commitaudit/exporters/internal/spantest"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestAnOutageWithinTheBufferLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var collector spantest.Collector
		var log errorLog
		collector.Down.Store(true)
		r := start(t, Options{Exporter: &collector, OnError: log.add})
		for offset := range int64(3600) {
			r.Polled(orders, offset, offset)
			r.Done(untraced, orders, offset, schema.OK)
			commit(r, orders, offset+1)
			time.Sleep(time.Second)
		}
		collector.Down.Store(false)
		must.Succeed(t, r.Close())
		collector.CheckComplete(t)
		spans := collector.Spans()
		assert.Equal(t, 3*3600+1, len(spans))
		for _, s := range collector.Refused() {
			require.Equal(t, spans[s.Seq-1].SpanContext(), s.SpanContext(), "span %d was resent under new ids", s.Seq)
		}
		if n := log.count("the collector is down"); n < 1 || n > 121 {
			t.Errorf("an hour's outage was reported %d times", n)
		}
	})
}

func TestDroppedEvidenceIsDeclared(t *testing.T) {
	for _, ending := range []string{"recovery", "close"} {
		t.Run(ending, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { testDrops(t, ending == "recovery") })
		})
	}
}

func testDrops(t *testing.T, recovers bool) {
	const limit, records, tenure = 4096, 5000, 100
	var collector spantest.Collector
	var log errorLog
	collector.Down.Store(true)
	r := start(t, Options{Exporter: &collector, OnError: log.add, BufferBytes: limit})
	var consumed schema.Ranges
	var releasedAt []int64
	for i := range int64(records) {
		offset := 3 * i
		r.Polled(orders, offset, offset)
		r.Done(untraced, orders, offset, schema.OK)
		commit(r, orders, offset+1)
		consumed = consumed.Append(schema.Range{Start: uint64(offset), End: uint64(offset + 1)})
		time.Sleep(time.Millisecond)
		if i%tenure == tenure-1 {
			releasedAt = append(releasedAt, time.Now().UnixNano())
			r.Release(orders)
		}
	}
	r.queue.mu.Lock()
	if g := r.queue.gap[orders]; r.queue.size > limit+256 || len(g.dropped.offsets) > maxGapRanges || len(g.releases) > 2 {
		t.Errorf("holding %d bytes, %d dropped ranges and %d releases", r.queue.size, len(g.dropped.offsets), len(g.releases))
	}
	r.queue.mu.Unlock()

	collector.Down.Store(false)
	made := 3*records + len(releasedAt) + 1
	if recovers {
		time.Sleep(time.Minute)
		commit(r, orders, 3*records)
		made++
	}
	must.Succeed(t, r.Close())

	spans := collector.Spans()
	tail := "dropped; release; release; close"
	if recovers {
		tail = "dropped; release; release; settle; close"
	}
	gapAt := slices.IndexFunc(spans, func(s spantest.Span) bool { return s.Kind == schema.EventDropped })
	var kinds []spantest.Span
	for _, s := range spans[max(gapAt, 0):] {
		kinds = append(kinds, spantest.Span{Kind: s.Kind})
	}
	if got := story(kinds); got != tail || spans[gapAt-1].Seq != int64(gapAt) || spans[len(spans)-1].Seq != int64(made+3) {
		t.Fatalf("after %d spans came %s, up to seq %d of %d made", gapAt, got, spans[len(spans)-1].Seq, made)
	}
	for _, kind := range []string{schema.OperationReceive, schema.OperationProcess} {
		assert.Empty(t, consumed.Subtract(collector.Offsets(0, kind, schema.EventDropped)), "%s: neither sent nor declared dropped", kind)
	}
	first, last := spans[gapAt+1], spans[gapAt+2]
	if first.Start != releasedAt[0] || first.Position != 3*tenure-2 || last.Start != releasedAt[len(releasedAt)-1] || last.Position != 3*records-2 {
		t.Errorf("releases at %d (%d) and %d (%d)", first.Start, first.Position, last.Start, last.Position)
	}
	assert.Equal(t, 1, log.count("being dropped"), "reports: %v", &log.errors)
}

// stuck ignores its context, as a careless exporter might.
type stuck struct {
	spantest.Collector
	free chan struct{}
}

func (s *stuck) ExportSpans(context.Context, []sdktrace.ReadOnlySpan) error {
	<-s.free
	return nil
}

func TestAStuckCollectorHoldsUpOnlyCloseAndNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		collector := &stuck{free: make(chan struct{})}
		defer close(collector.free)
		var log errorLog
		r := start(t, Options{Exporter: collector, OnError: log.add, BufferBytes: 4096, CloseTimeout: 3 * time.Second})
		began := time.Now()
		for offset := range int64(10_000) {
			r.Done(untraced, orders, offset, schema.OK)
			commit(r, orders, offset+1)
		}
		consuming := time.Since(began)
		err := r.Close()
		if consuming != 0 || time.Since(began) != 3*time.Second || !errors.Is(err, context.DeadlineExceeded) || log.count("closed before") != 1 {
			t.Errorf("consumed in %s, closed after %s with %v, reported %v", consuming, time.Since(began), err, log.errors)
		}
	})
}

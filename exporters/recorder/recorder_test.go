package recorder

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"

	"github.com/commitaudit/commitaudit/exporters/internal/spantest"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

var (
	orders   = Partition{Topic: "orders"}
	untraced = context.Background()
)

type errorLog struct {
	mu     sync.Mutex
	errors []error
}

func (l *errorLog) add(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.errors = append(l.errors, err)
}

func (l *errorLog) count(text string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(fmt.Sprint(l.errors), text)
}

func start(t testing.TB, options Options) *Recorder {
	t.Helper()
	if options.OnError == nil {
		options.OnError = func(err error) { t.Errorf("unexpected report: %v", err) }
	}
	if options.CloseTimeout == 0 {
		options.CloseTimeout = time.Minute
	}
	r, err := New(Consumer{Group: "billing", Isolation: "read_committed", ResetPolicy: "earliest"}, options)
	must.Succeed(t, err)
	t.Cleanup(func() {
		_ = r.Close()
		time.Sleep(requestSpacing) // A synctest bubble must outlive the sender.
	})
	return r
}

// collecting starts a recorder whose spans stay in memory.
func collecting(t *testing.T, options Options) (*Recorder, *spantest.Collector) {
	collector := &spantest.Collector{}
	options.Exporter = collector
	return start(t, options), collector
}

var succeeded = Always(schema.OK)

func commit(r *Recorder, at Partition, offset int64) {
	r.StartCommit(map[Partition]int64{at: offset}).End(succeeded)
}

func story(spans []spantest.Span) string {
	var lines []string
	for _, s := range spans {
		words := []string{s.Kind, s.Outcome, s.Offsets.String()}
		if s.Position != 0 {
			words = append(words, fmt.Sprint(s.Position))
		}
		lines = append(lines, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	return strings.Join(lines, "; ")
}

// The clock stands still in a synctest bubble, so no timer cuts a batch, and
// any order in the times is the recorder's own doing.
func TestBatchesAreCutOnlyWhereOrderNeedsIt(t *testing.T) {
	done := func(r *Recorder, outcome schema.Outcome, offsets ...int64) {
		for _, offset := range offsets {
			r.Done(untraced, orders, offset, outcome)
		}
	}
	for name, c := range map[string]struct {
		run  func(*Recorder)
		want string
	}{
		"polls and attempts merge": {func(r *Recorder) {
			r.Polled(orders, 0, 1)
			done(r, schema.OK, 1, 0)
			r.Polled(orders, 4, 6)
			done(r, schema.OK, 6, 4)
			done(r, schema.Filtered, 5)
			commit(r, orders, 7)
		}, "receive 0-1, 4-6; process ok 0-1, 4, 6; process filtered 5; settle ok 7; close"},
		"a repeat": {func(r *Recorder) { done(r, schema.OK, 3, 4, 3) }, "process ok 3-4; process ok 3; close"},
		"a retry":  {func(r *Recorder) { done(r, schema.Failed, 3); done(r, schema.OK, 3) }, "process failed 3; process ok 3; close"},
		"a poll goes back": {func(r *Recorder) {
			r.Polled(orders, 5, 6)
			done(r, schema.OK, 5)
			r.Polled(orders, 2, 6)
			done(r, schema.OK, 6)
		}, "receive 5-6; process ok 5; receive 2-6; process ok 6; close"},
		"a replay reaches a record that was just done": {func(r *Recorder) {
			r.Polled(orders, 0, 4)
			done(r, schema.OK, 7)
			r.Polled(orders, 5, 9)
		}, "receive 0-4; process ok 7; receive 5-9; close"},
		"a release": {func(r *Recorder) {
			r.Release(orders)
			r.Polled(orders, 5, 9)
			r.Polled(orders, 5, 6)
			r.Release(orders)
			r.Release(orders)
		}, "receive 5-9; receive 5-6; release 10; close"},
		"a commit that is never answered": {func(r *Recorder) {
			pending := r.StartCommit(map[Partition]int64{orders: 4})
			done(r, schema.OK, 3)
			_ = r.Close()
			pending.End(succeeded)
		}, "process ok 3; settle unknown 4; close"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, collector := collecting(t, Options{})
				c.run(r)
				must.Succeed(t, r.Close())
				collector.CheckComplete(t)
				spans := collector.Spans()
				assert.Equal(t, c.want, story(spans))
				ends := map[int64]bool{}
				for _, s := range spans {
					ends[s.End] = true
				}
				if len(ends) != len(spans) || slices.ContainsFunc(spans, func(s spantest.Span) bool { return s.End > spans[len(spans)-1].Start }) {
					t.Error("two spans end at once, or one ends after the close")
				}
			})
		})
	}
}

func TestEvidenceLeavesAroundCommitsAndOnATimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, collector := collecting(t, Options{})
		expect := func(after time.Duration, want string) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			require.Equal(t, want, story(collector.Spans()))
		}
		r.Polled(orders, 0, 1)
		r.Done(untraced, orders, 0, schema.OK)
		expect(100*time.Millisecond, "")
		pending := r.StartCommit(map[Partition]int64{orders: 1})
		expect(0, "receive 0-1; process ok 0")
		pending.End(succeeded)
		expect(requestSpacing, "receive 0-1; process ok 0; settle ok 1")
		r.Done(untraced, orders, 1, schema.OK)
		expect(idleInterval, "receive 0-1; process ok 0; settle ok 1; process ok 1")

		before := collector.Requests()
		for offset := range int64(1000) {
			commit(r, orders, offset)
			time.Sleep(time.Millisecond)
		}
		assert.LessOrEqual(t, collector.Requests()-before, 42, "requests for 1,000 commits in a second")
	})
}

func TestAnAttemptJoinsTheApplicationsTraceEvenIfUnsampled(t *testing.T) {
	r, collector := collecting(t, Options{})
	parent := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}})
	r.Done(trace.ContextWithSpanContext(untraced, parent), orders, 7, schema.Failed)
	r.Done(untraced, orders, 7, schema.OK)
	must.Succeed(t, r.Close())
	spans := collector.Spans()
	require.Equal(t, "process failed 7; process ok 7; close", story(spans))
	assert.Equal(t, parent.TraceID(), spans[0].SpanContext().TraceID())
	assert.Equal(t, parent.SpanID(), spans[0].Parent().SpanID())
	assert.False(t, spans[1].Parent().IsValid(), "the second attempt has a parent")
}

func TestMisuseIsReportedAndHarmless(t *testing.T) {
	for name, c := range map[string]struct {
		run          func(*Recorder)
		report, want string
	}{
		"negative offset": {func(r *Recorder) { r.Done(untraced, orders, -1, schema.OK) }, "ignored offsets", "close"},
		"endless offset":  {func(r *Recorder) { r.Polled(orders, 0, math.MaxInt64) }, "ignored offsets", "close"},
		"no such outcome": {func(r *Recorder) { r.Done(untraced, orders, 1, 99) }, "outcome 99", "process failed 1; close"},
		"after close": {func(r *Recorder) {
			_ = r.Close()
			r.Polled(orders, 0, 1)
			r.Done(untraced, orders, 0, schema.OK)
			r.Done(untraced, orders, 1, schema.OK)
			commit(r, orders, 2)
			r.Release(orders)
			_ = r.Flush(untraced)
		}, ErrClosed.Error(), "close"},
	} {
		t.Run(name, func(t *testing.T) {
			var log errorLog
			r, collector := collecting(t, Options{OnError: log.add})
			c.run(r)
			must.Succeed(t, r.Close())
			assert.Equal(t, c.want, story(collector.Spans()))
			assert.Equal(t, 1, log.count(c.report), "reports: %v", &log.errors)
		})
	}
}

func TestRecordsCostNoAllocation(t *testing.T) {
	for name, committed := range map[string]int64{"before their commit": 0, "after it": 1 << 40} {
		synctest.Test(t, func(t *testing.T) {
			r, _ := collecting(t, Options{})
			commit(r, orders, committed)
			synctest.Wait()
			var offset int64
			if n := testing.AllocsPerRun(10, func() {
				for range 500 {
					r.Polled(orders, offset, offset+1)
					r.Done(untraced, orders, offset+1, schema.OK)
					r.Done(untraced, orders, offset, schema.OK)
					offset += 2
				}
			}); n > 0 {
				t.Errorf("%s, 1,000 records took %v allocations", name, n)
			}
		})
	}
}

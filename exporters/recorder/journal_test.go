//go:build linux || darwin

package recorder

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/commitaudit/commitaudit/exporters/internal/spantest"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// doomed starts a recorder whose collector is down.
func doomed(t *testing.T, options Options) *Recorder {
	collector := &spantest.Collector{}
	collector.Down.Store(true)
	options.Exporter, options.Instance, options.OnError = collector, "dead", func(error) {}
	if options.BufferBytes == 0 {
		options.BufferBytes = 1 << 20
	}
	return start(t, options)
}

// die leaves the journal as a kill would between two calls. It needs a synctest bubble.
func die(t *testing.T, r *Recorder) {
	r.closed.Store(true)
	r.sender.cancel()
	synctest.Wait()
	must.Succeed(t, r.journal.Close(true))
}

// nextStart runs a recorder on the folder, and returns the spans that it shipped for others.
func nextStart(t *testing.T, folder string, onError func(error)) []spantest.Span {
	var collector spantest.Collector
	must.Succeed(t, start(t, Options{Exporter: &collector, Journal: folder, BufferBytes: 1 << 20, OnError: onError}).Close())
	spans := collector.Spans()
	return spans[:len(spans)-1]
}

func journals(t *testing.T, folder string) []string {
	paths, err := filepath.Glob(filepath.Join(folder, "*"))
	must.Succeed(t, err)
	return paths
}

func work(r *Recorder, offsets ...int64) {
	for _, offset := range offsets {
		r.started(orders, offset)
		r.Done(untraced, orders, offset, schema.OK)
	}
}

func TestTheNextStartShipsWhatAKillCaught(t *testing.T) {
	upTo10 := map[Partition]int64{orders: 10}
	for want, steps := range map[string]func(*Recorder){
		"receive 0-9; running 2, 4; process ok 0-1, 3; killed": func(r *Recorder) {
			r.started(orders, 2)
			work(r, 3, 0, 1)
			r.started(orders, 4)
		},
		"receive 0-9; settle unknown 10; process ok 0; killed": func(r *Recorder) {
			r.StartCommit(upTo10)
			synctest.Wait() // for the sender to be stuck, so that the next batch stays open
			work(r, 0)
		},
		"receive 0-9; process ok 0-1; running; killed": func(r *Recorder) {
			work(r, 0)
			r.Done(untraced, orders, 1, schema.OK) // without Started
		},
		"receive 0-9; process rolled_back 0-1; process failed 2; killed": func(r *Recorder) {
			r.BeginTransaction()
			work(r, 0, 1)
			r.cut()
			r.Done(untraced, orders, 2, schema.Failed)
			r.started(orders, 3)
		},
		"receive 0-9; process ok 0-1; settle unknown 10; killed; in doubt": func(r *Recorder) {
			r.BeginTransaction()
			work(r, 0, 1)
			r.StartCommit(upTo10)
		},
		"receive 0-9; process rolled_back 0; settle rolled_back 10; killed": func(r *Recorder) {
			r.BeginTransaction()
			work(r, 0)
			r.StartCommit(upTo10)
			r.EndTransaction(schema.RolledBack)
		},
		"receive 0-9; process ok 0; settle ok 10; process rolled_back 1; killed": func(r *Recorder) {
			r.BeginTransaction()
			work(r, 0)
			sent := r.StartCommit(upTo10)
			r.EndTransaction(schema.OK)
			sent.End(succeeded)
			r.BeginTransaction()
			work(r, 1)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			folder := t.TempDir()
			r := doomed(t, Options{Journal: folder, ReportsStarts: true})
			r.Polled(orders, 0, 9)
			steps(r)
			die(t, r)
			spans := nextStart(t, folder, nil)
			got := story(spans)
			for i, s := range spans {
				if s.Text(schema.AttrInDoubt) != "" {
					got += "; in doubt"
				}
				if s.Seq != int64(i+1) || !s.Resource().Equal(r.sender.encoder.encode([]span{{}})[0].Resource()) {
					t.Errorf("span %d has number %d and the resource %v", i+1, s.Seq, s.Resource())
				}
			}
			assert.Equal(t, want, got)
			assert.Empty(t, journals(t, folder))
		})
	}
}

func fingerprints(spans []spantest.Span) (lines []string) {
	for _, s := range spans {
		lines = append(lines, fmt.Sprint(s.SpanContext().TraceID(), s.SpanContext().SpanID(), s.Parent().SpanID(), s.Start, s.End, s.Attributes()))
	}
	return lines
}

// unanswered stores spans, and then fails as if the answer was lost.
type unanswered struct{ *spantest.Collector }

func (u unanswered) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	_ = u.Collector.ExportSpans(ctx, spans)
	return context.DeadlineExceeded
}

func TestASpanIsTheSameWhoeverSendsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := t.TempDir()
		var byItself, byFirst spantest.Collector
		r := start(t, Options{Exporter: unanswered{&byItself}, Journal: folder, Cluster: "eu", BufferBytes: 1 << 20, OnError: func(error) {}})
		traced := trace.ContextWithSpanContext(untraced, trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}}))
		place := &schema.Record{Stream: schema.Stream{Group: "other", Topic: "first", Partition: 3}, Offset: 4}
		r.Polled(orders, 0, 9)
		r.record(untraced, &attemptReport{Partition: orders, Offset: 1, Key: 5, Operation: 6})
		r.record(traced, &attemptReport{Partition: orders, Offset: 2, Outcome: schema.Failed, Origin: place})
		synctest.Wait()
		r.mu.Lock()
		r.partition(orders).flush()
		r.queue.push(span{op: schema.OpProcess, outcome: schema.Deferred, partition: orders, offsets: schema.Ranges{{Start: 2, End: 3}}, start: 9, end: 9, forwarding: true, copy: place})
		r.mu.Unlock()
		time.Sleep(idleInterval)
		r.record(untraced, &attemptReport{Partition: orders, Offset: 5, Key: 7})
		r.record(untraced, &attemptReport{Partition: orders, Offset: 3, Key: 8})
		die(t, r)

		// The first to ship it dies too, before any answer.
		options := Options{Exporter: unanswered{&byFirst}, Journal: folder, Cluster: "eu", BufferBytes: 1 << 20, OnError: func(error) {}}
		first := start(t, options)
		synctest.Wait()
		die(t, first)
		var bySecond spantest.Collector
		options.Exporter, options.OnError = &bySecond, nil
		must.Succeed(t, start(t, options).Close())

		shipped := bySecond.Spans()
		want := fingerprints(shipped[:len(shipped)-1])
		require.Len(t, want, 7)
		assert.Equal(t, want[:4], fingerprints(byItself.Spans())[:4], "what the dead run sent")
		assert.Equal(t, want, fingerprints(byFirst.Spans()), "what the first start sent")
		if open := shipped[4].Attempts; len(open) != 2 || open[0].Key != 7 || open[1].Offset != 3 || open[1].Ended <= open[0].Ended {
			t.Errorf("the open batch became %+v", open)
		}
	})
}

func TestPastItsSizeAJournalDeclaresWhatItDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const records = 5000
		folder := t.TempDir()
		r := doomed(t, Options{Journal: folder, ReportsStarts: true, BufferBytes: 8 << 10})
		for offset := range int64(records) {
			r.Polled(orders, offset, offset)
			work(r, offset)
			commit(r, orders, offset+1)
			if offset%100 == 99 {
				r.Release(orders)
			}
		}
		die(t, r)
		spans := nextStart(t, folder, nil)
		var named schema.Ranges
		for _, s := range spans {
			if s.Kind == schema.OperationProcess || s.Kind == schema.EventDropped {
				named = named.Union(s.Offsets)
			}
		}
		last := spans[len(spans)-1]
		if !strings.HasSuffix(story(spans), "release 100; release 5000; killed") || named.Len() != records || last.Seq < 3*records {
			t.Errorf("the records named are %s, and the last number is %d, in %s", named, last.Seq, story(spans))
		}
	})
}

func TestACopyGivesOnlySpansThatCouldNotChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder, elsewhere := t.TempDir(), t.TempDir()
		r := doomed(t, Options{Journal: folder, ReportsStarts: true})
		r.Polled(orders, 0, 9)
		commit(r, orders, 10)
		synctest.Wait() // for the sender to be stuck, so that the next batch stays open
		work(r, 0)
		must.Succeed(t, os.CopyFS(elsewhere, os.DirFS(folder)))
		die(t, r)
		var log errorLog
		assert.Equal(t, "receive 0-9; settle ok 10", story(nextStart(t, elsewhere, log.add)))
		assert.Equal(t, 1, log.count("it is a copy"), "reports: %v", &log.errors)
	})
}

func TestConsumersShareAFolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := filepath.Join(t.TempDir(), "made", "on demand")
		t.Setenv(journalVariable, folder)
		neighbour := doomed(t, Options{})
		stranger := doomed(t, Options{Cluster: "another"})
		neighbour.Polled(orders, 0, 9)
		stranger.Polled(orders, 10, 19)
		die(t, stranger)
		foreign := filepath.Join(folder, neighbour.sender.prefix+"foreign"+JournalSuffix)
		must.Succeed(t, os.WriteFile(foreign, []byte("some notes"), 0o600))

		var log errorLog
		r, collector := collecting(t, Options{BufferBytes: 1 << 20, OnError: log.add})
		time.Sleep(3 * sweepInterval)
		assert.Empty(t, story(collector.Spans()), "shipped a live journal, or another cluster's")
		die(t, neighbour)
		time.Sleep(2 * sweepInterval)
		must.Succeed(t, r.Close())
		assert.Equal(t, "receive 0-9; running; killed; close", story(collector.Spans()))
		assert.Len(t, journals(t, folder), 2)
		require.Len(t, log.errors, 1)
		assert.ErrorContains(t, log.errors[0], foreign+": it is not a commitaudit journal")
	})
}

func TestACloseDuringAnOutageLeavesTheRestToTheNextStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := t.TempDir()
		r := doomed(t, Options{Journal: folder})
		r.Polled(orders, 0, 0)
		work(r, 0)
		assert.ErrorContains(t, r.Close(), "waits in the journal")
		assert.Equal(t, "receive 0; process ok 0; close", story(nextStart(t, folder, nil)))
	})
}

func TestAJournalFolderThatCannotBeMadeIsAnError(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must.Succeed(t, os.WriteFile(file, nil, 0o600))
	_, err := New(Consumer{Group: "billing"}, Options{Exporter: &spantest.Collector{}, Journal: file})
	assert.ErrorContains(t, err, file)
}

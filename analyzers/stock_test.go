package analyzers

import (
	"fmt"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

func TestCommitsThatOnlyTheBrokerShows(t *testing.T) {
	started := func() *script { return play("").broker(0, 0, 20) }
	const work = "A stock 0; wait 40s; A stock 1; wait 40s; A stock 2"
	const early = "early_commit 2 warning probable commit_before_process"
	live := started().broker(3, 0, 20).then(work).expect(t, testConfig, early)
	if doubtful := live.auditor.Coverage()[0].WithinSkew; doubtful != 2 {
		t.Errorf("%d records are within the skew bound, want 2", doubtful)
	}
	started().then("A clock 50s;"+work).broker(3, 0, 20).expect(t, testConfig)
	// These may have been processed before the audit, and are now replayed.
	play("").broker(3, 0, 20).then(work).expect(t, testConfig)

	tight := testConfig
	tight.Skew = time.Second
	started().broker(3, 0, 20).then(work).expect(t, tight, "early_commit 1-2 warning probable commit_before_process")

	started().broker(10, 0, 20).then(work+"; wait 45s; B stock 10").broker(11, 0, 20).then("log 3-9").
		expect(t, testConfig, early, "lost 3-9 critical probable silent_tail")
	started().then(work+"; wait 45s; B stock 10").broker(11, 0, 20).then("log 3-9").
		expect(t, testConfig, "blind_spot 3-9 info probable unseen_records")
}

func TestASampledConsumerHasOneBlindSpot(t *testing.T) {
	play("A poll 0; A poll 5; A poll 9; A poll 20").then("A stock 0; A stock 5; A stock 9; A stock 20").broker(25, 0, 25).then("log 1-4; log 6-8; log 10-19; log 21-24").
		expect(t, testConfig, "blind_spot 1-4, 6-8, 10-19 and 4 more info probable sampling")
}

func TestASendInTheSameTraceClearsAStockFailure(t *testing.T) {
	sent := func(trace byte, at time.Time) *script {
		s := play("A stock 0 failed; wait 1s; A commit 1")
		send := schema.Send{Trace: schema.TraceKey([16]byte{trace}), Began: at.UnixNano()}
		s.batches = append(s.batches, schema.Batch{Presence: []schema.Presence{{Instance: schema.Instance{Name: "A"}, Sends: []schema.Send{send}}}})
		return s
	}
	const lost = "lost 0 warning probable swallowed_failure"
	sent(0, scriptTime.Add(time.Second)).expect(t, testConfig)
	sent(1, scriptTime.Add(time.Second)).expect(t, testConfig, lost)
	// The send that produced the record is in its trace too.
	sent(0, scriptTime).expect(t, testConfig, lost)
}

func TestATombstoneWithoutAStockSpanRaisesNothing(t *testing.T) {
	history := func() *script { return play("A stock 0; wait 1s; A stock 2").broker(3, 0, 3).then("log 1") }
	history().expect(t, testConfig, "blind_spot 1 info probable unseen_records")
	history().then("empty 1").expect(t, testConfig)
}

func TestAMeasuredClockShowsAnEarlyCommitWithinTheSkewBound(t *testing.T) {
	for _, clock := range []string{"A clock 0s", "A clock 30s"} {
		s, history := newService(t, testConfig), play(clock).broker(0, 0, 20).broker(4, 0, 20)
		for offset := range 4 {
			// The work is spread so that the rounding of how late it was decides nothing.
			history.then(fmt.Sprintf("A stock %d", offset))
			s.now = history.now.Add(10 * time.Millisecond)
			for _, batch := range history.batches {
				for i := range batch.Chunks {
					batch.Chunks[i].Imported = false
				}
				s.receive(batch)
			}
			s.pass(0)
			history.batches = nil
			history.then([]string{"wait 2s", "wait 18s", "wait 2s", ""}[offset])
		}
		s.want("early_commit 2-3 warning probable commit_before_process")
	}
}

func TestAStockSpanAndItsExportedCopyAreOneAttempt(t *testing.T) {
	for _, nanos := range []int64{0, 7} {
		history := play("A stock 0; wait 1s; A stock 1; wait 1s; A stock 1")
		for _, batch := range history.batches {
			chunk := batch.Chunks[0]
			chunk.Events[0].Began += nanos
			exported := chunk.Events[0]
			exported.SpanID = exported.KeptSpanID()
			chunk.Events = []schema.Event{exported}
			history.batches = append(history.batches, schema.Batch{Chunks: []schema.Chunk{chunk}})
		}
		var all schema.Batch
		for _, batch := range history.batches {
			all.Add(batch)
		}
		if found := Check(testConfig, all).Findings(); len(found) != 1 || found[0].Kind != schema.Duplicate || found[0].Ranges.String() != "1" {
			t.Errorf("got %q, want only the duplicate of 1", brief(found))
		}
	}
}

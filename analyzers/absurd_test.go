package analyzers

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/simulator"
)

var absurdTimes = []int64{1, time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano(), never}

// One more span joins a history, from one of its instances and on one of its streams, about a record that the history lacks.
func TestOneAbsurdSpanSpoilsNoOtherVerdict(t *testing.T) {
	defer func(was uint64) { nearby = was }(nearby)
	nearby = 0
	simulate(t, 300, 150, func(t *testing.T, history simulator.History) string {
		random := rand.New(rand.NewPCG(history.Seed, 3))
		batches, _ := decode(t, history.Requests(history.Seed%2))
		at := random.IntN(len(batches))
		i := slices.IndexFunc(batches[at].Chunks, func(c schema.Chunk) bool { return c.Peer == schema.Stream{} })
		if i < 0 {
			return ""
		}
		chunk := batches[at].Chunks[i]
		e := chunk.Events[0]
		e = schema.Event{Op: schema.OpProcess, Range: schema.Range{Start: schema.MaxEnd - 2, End: schema.MaxEnd - 1}, Began: e.Began + 1, Ended: e.Ended, Key: e.Key}
		switch when := absurdTimes[random.IntN(len(absurdTimes))]; random.IntN(4) {
		case 0:
			e.Began, e.Ended = min(e.Began, when), max(e.Ended, when)
			fallthrough
		case 1:
			// An earlier success with the key would rightly be an inversion.
			e.Key = 0
		case 2:
			e.Began, e.Ended = when, when
		case 3:
			e.Op, e.Key, e.End, e.Began, e.Ended = schema.OpCommit, 0, e.Start, when, when
		}
		chunk.Events = []schema.Event{e}
		batches[at].Chunks = append(batches[at].Chunks, chunk)

		others := func(findings []schema.Finding) (rest []schema.Finding) {
			for _, f := range findings {
				if f.Ranges = f.Ranges.Subtract(schema.SetOf(e.Range)); len(f.Ranges) > 0 {
					rest = append(rest, f)
				}
			}
			return rest
		}
		var whole schema.Batch
		for _, batch := range batches {
			whole.Add(batch)
		}
		diff := history.Diff(others(Check(testConfig, whole).Findings()))
		s := newService(t, testConfig)
		s.now = time.Date(2025, 6, 3, 12, 0, 0, 0, time.UTC)
		for _, batch := range batches {
			s.receive(batch)
			s.pass(time.Second)
		}
		s.pass(2 * time.Minute)
		if diff += history.Diff(others(s.all())); diff != "" {
			return fmt.Sprintf("with %s %s at %d-%d: %s", e.Op, e.Range, e.Began, e.Ended, diff)
		}
		return ""
	})
}

// live gives the service some steps as they happen, after it has let spoil change their first event.
func (s *service) live(history *script, steps string, spoil func(*schema.Event)) {
	history.batches, history.now = nil, s.now.Add(-100*time.Millisecond)
	for i, batch := range history.then(steps).batches {
		for k := range batch.Chunks {
			if batch.Chunks[k].Imported = false; i == 0 && spoil != nil {
				e := &batch.Chunks[k].Events[0]
				spoil(e)
				batch.Presence[0].Runs[0].Period = schema.Period{From: e.Began, Until: e.Ended}
			}
		}
		s.receive(batch)
	}
	s.pass(5 * time.Second)
}

func TestOneWrongTimestampLeavesNoLastingTrace(t *testing.T) {
	for _, ahead := range []time.Duration{5 * time.Hour, 400 * 24 * time.Hour, 170 * 365 * 24 * time.Hour} {
		t.Run(ahead.String(), func(t *testing.T) {
			s, history := newService(t, testConfig), play("")
			s.live(history, "b poll 0; b ok 0; b commit 1; b release 1", nil)
			s.live(history, "a poll 1; a ok 1; a commit 2", nil)
			s.live(history, "a ok 2; a commit 3", func(e *schema.Event) { e.Ended += int64(ahead) })
			for offset := 3; offset < 8; offset++ {
				s.live(history, fmt.Sprintf("a poll %d; a ok %[1]d; a commit %d", offset, offset+1), nil)
			}
			if skew := s.auditor.Coverage()[0].Skew; skew != testConfig.Skew {
				t.Errorf("the skew bound is still %s", skew)
			}
			s.live(history, "a poll 8; a hole; a commit 9", nil)
			s.pass(2 * time.Minute)
			if got := brief(s.all()); !slices.Contains(got, "blind_spot 8 info probable missing_spans") || len(got) > 2 {
				t.Errorf("a later hole in the sequence gives %q", got)
			}
			if last := s.auditor.streams[testStream][0].holder(schema.Instance{Name: "a"}).LastAt; ahead > time.Duration(strayAfter) && last > s.now.UnixNano() {
				t.Errorf("the holder's last time is %s", moment(last))
			}
		})
	}
}

func TestOneWrongOffsetDoesNotEndThePatienceWithASlowBatch(t *testing.T) {
	s, history := newService(t, testConfig), play("")
	s.feed(history, "a poll 0-9; a commit 10")
	s.feed(history, "a ok 4611686018427387904")
	for offset := range 10 {
		s.pass(40 * time.Second)
		s.feed(history, fmt.Sprintf("wait 41s; a ok %d", offset))
	}
	if all := s.all(); len(all) != 1 || all[0].Kind != schema.EarlyCommit {
		t.Fatalf("want one early commit, and no loss even for a moment: %+v", all)
	}
}

func TestAnAbsurdCommitStaysWithinItsStream(t *testing.T) {
	play("a poll 0-9; a ok 0-9; a commit 10; a commit 4611686018427387904 on=refunds; a poll 10-19; a ok 10-19 doubt; a commit 20 unknown; b poll 10-19; b ok 10-19").expect(t, testConfig)
}

func TestAClockThatIsWrongThroughoutIsNoStray(t *testing.T) {
	s, history := newService(t, testConfig), play("a clock -480000h")
	s.live(history, "a poll 0-9; a commit 10; a ok 0-9", nil)
	s.want("early_commit 0-9 warning confirmed commit_before_process")
}

package analyzers

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

// live returns some steps that have just happened.
func (s *service) live(history *script, steps string) []schema.Batch {
	history.now = s.now.Add(-100 * time.Millisecond)
	return asLive(history.next(steps))
}

func TestAMeasuredSkewWidensTheBound(t *testing.T) {
	// b works first, but its clock is 10 minutes ahead. The partition then comes back to a.
	turns := []string{"a poll 0-9", "a ok 0-3", "a ok 4; a commit 5", "b poll 5-9; b ok 5-9; b commit 10", "a poll 10; a ok 10; a commit 11"}
	for _, clock := range []string{"b clock 10m", "a clock -10m"} {
		s, history, unmeasured := newService(t, testConfig), play(clock), play(clock)
		for _, steps := range turns {
			unmeasured.then(steps + "; wait 10s")
			s.feedLive(history, steps, 10*time.Second)
		}
		s.pass(2 * time.Minute)
		s.want()
		if skew := s.auditor.Coverage()[0].Skew; skew < 10*time.Minute || skew > 11*time.Minute {
			t.Errorf("%s: the bound is %s", clock, skew)
		}
		assert.NotEmpty(t, Check(testConfig, merged(unmeasured.batches)).Findings(), "%s: this history should mislead an auditor that has not measured the clocks", clock)
	}
}

func (s *service) feedLive(history *script, steps string, after time.Duration) {
	s.receive(s.live(history, steps)...)
	s.pass(after)
}

func TestRecordsWithinTheSkewBoundAreCounted(t *testing.T) {
	live := play("broker 0 0 20; broker 3 0 20; A stock 0; wait 40s; A stock 1; wait 40s; A stock 2").expect(t, "early_commit 2 warning probable commit_before_process")
	assert.EqualValues(t, 2, live.auditor.Coverage()[0].WithinSkew)
}

func TestAMeasuredClockShowsAnEarlyCommitWithinTheSkewBound(t *testing.T) {
	for _, clock := range []string{"A clock 0s", "A clock 30s"} {
		s, history := newService(t, testConfig), play(clock)
		// The work is spread so that the rounding of how late it was decides nothing.
		for _, steps := range []string{"broker 0 0 20; broker 4 0 20; A stock 0", "wait 2s; A stock 1", "wait 18s; A stock 2", "wait 2s; A stock 3"} {
			batches := asLive(history.next(steps))
			s.now = history.now.Add(10 * time.Millisecond)
			s.receive(batches...)
			s.pass(0)
		}
		s.want("early_commit 2-3 warning probable commit_before_process")
	}
}

func TestAResetIsDatedOnEachInstancesClock(t *testing.T) {
	for _, ahead := range []time.Duration{-5 * time.Minute, 5 * time.Minute} {
		s, history := newService(t, testConfig), play(fmt.Sprint("a clock ", ahead))
		s.receive(schema.Batch{Presence: []schema.Presence{{Instance: schema.Instance{Name: "a"}, ClockOffset: &ahead}}})
		s.receive(history.then("a poll 0-9; a ok 0-9; a commit 10; a commit 8; a commit 10; broker 10 0 10").whole())
		s.pass(time.Second)
		s.feed(history, "wait 2s; a poll 0-4; a ok 0-4; a commit 5")
		s.feed(history, "broker 5 0 5 reset=1s,0,10")
		s.pass(2 * testConfig.Grace)
		s.want("log_reset 0-9 warning confirmed topic_recreated", "rewind 8-9 warning confirmed stale_commit")
	}
}

func TestOneWrongTimestampLeavesNoLastingTrace(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for _, ahead := range []time.Duration{5 * time.Hour, 400 * 24 * time.Hour, 170 * year} {
		t.Run(ahead.String(), func(t *testing.T) {
			s, history := newService(t, testConfig), play("")
			s.feedLive(history, "b poll 0; b ok 0; b commit 1; b release 1", 5*time.Second)
			s.feedLive(history, "a poll 1; a ok 1; a commit 2", 5*time.Second)
			spoiled := s.live(history, "a ok 2; a commit 3")
			spoiled[0].Chunks[0].Events[0].Ended += int64(ahead)
			spoiled[0].Presence[0].Runs[0].Until += int64(ahead)
			s.receive(spoiled...)
			s.pass(5 * time.Second)
			for offset := 3; offset < 8; offset++ {
				s.feedLive(history, fmt.Sprintf("a poll %d; a ok %[1]d; a commit %d", offset, offset+1), 5*time.Second)
			}
			assert.Equal(t, testConfig.Skew, s.auditor.Coverage()[0].Skew)
			s.feedLive(history, "a poll 8; a gap; a commit 9", 5*time.Second)
			s.pass(2 * time.Minute)
			assert.Contains(t, brief(s.all()), "blind_spot 8 info probable missing_spans", "a later gap in the sequence")
			assert.LessOrEqual(t, len(brief(s.all())), 2)
			if ahead > 10*year && s.auditor.set.Era(testStream, 0).View(0).AnyHolder(func(h sweep.Holder) bool { return h.LastAt > s.now.UnixNano() }) {
				t.Error("the holder's last time is in the future")
			}
		})
	}
}

func TestAClockThatIsWrongThroughoutIsNoStray(t *testing.T) {
	s := newService(t, testConfig)
	s.feedLive(play("a clock -480000h"), "a poll 0-9; a commit 10; a ok 0-9", 5*time.Second)
	s.want("early_commit 0-9 warning confirmed commit_before_process")
}

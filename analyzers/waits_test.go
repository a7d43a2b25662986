package analyzers

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	silence    = "A poll 0-9; A ok 0; A commit 10"
	silentLoss = "lost 1-9 critical probable commit_before_process"
)

// wantAfter expects no finding until some time has passed, and then one.
func (s *service) wantAfter(wait time.Duration, line string) {
	s.t.Helper()
	s.pass(wait - time.Second)
	s.want()
	s.pass(time.Second)
	s.want(line)
}

func TestSilenceWaitsForTheGraceAndLateEvidenceRevisesUnderTheSameID(t *testing.T) {
	s, history := newService(t, testConfig), play("")
	s.feed(history, silence)
	s.wantAfter(time.Minute, silentLoss)
	id := s.all()[0].ID

	history.now = scriptTime.Add(time.Millisecond)
	s.feed(history, "A failed 1-9")
	s.want("lost 1-9 critical confirmed swallowed_failure")
	history.now = scriptTime.Add(1500 * time.Microsecond)
	s.feed(history, "A ok 1-4")
	s.want("lost 5-9 critical confirmed swallowed_failure")
	history.now = scriptTime.Add(1600 * time.Microsecond)
	s.feed(history, "A ok 5-9")
	if all := s.all(); len(all) != 1 || all[0].ID != id || all[0].State != schema.Retracted {
		t.Fatalf("want only %s, retracted: %+v", id, all)
	}
}

func TestASlowBatchIsNotSilence(t *testing.T) {
	for name, stray := range map[string]string{"plain": "", "after one wrong offset": "a ok 4611686018427387904"} {
		s, history := newService(t, testConfig), play("")
		s.feed(history, "a poll 0-9; a commit 10")
		s.feed(history, stray)
		for offset := range 10 {
			s.pass(40 * time.Second)
			s.feed(history, fmt.Sprintf("wait 41s; a ok %d", offset))
		}
		if all := s.all(); len(all) != 1 || all[0].Kind != schema.EarlyCommit || all[0].Records != 10 {
			t.Errorf("%s: want one early commit, and no loss even for a moment: %+v", name, all)
		}
	}
}

func TestOneSilenceDoesNotUseUpTheGraceOfLaterRecords(t *testing.T) {
	s, history := newService(t, testConfig), play("")
	s.feed(history, "A poll 0-4; A ok 0; A commit 5")
	s.pass(2 * time.Minute)
	s.want("lost 1-4 critical probable commit_before_process")
	s.feed(history, "A poll 5-9; A commit 10")
	s.want("lost 1-4 critical probable commit_before_process")
	s.pass(2 * time.Minute)
	s.want(silentLoss)
}

func TestGraceStartsAgainAfterARestart(t *testing.T) {
	s := newService(t, testConfig)
	s.feed(play(""), "a poll 0-9; a commit 10")
	s.checkpoint()
	s.now = s.now.Add(time.Hour)
	s.crash()
	s.wantAfter(time.Minute, "lost 0-9 critical probable commit_before_process")
}

// unreachable passes each second for a time in which no span can get in.
func (s *service) unreachable(length time.Duration) {
	for so := time.Second; so <= length; so += time.Second {
		s.auditor.NoteUnreachable(so, s.now.Add(time.Second))
		s.pass(time.Second)
	}
}

func TestGraceStartsAgainAfterAnOutage(t *testing.T) {
	for grace, history := range map[time.Duration]*script{time.Minute: play(""), 10 * time.Second: play("policy grace=10s")} {
		s := newService(t, history.config)
		s.feed(history, silence)
		s.unreachable(5 * time.Minute)
		s.wantAfter(grace, silentLoss)
	}
}

func TestHiccupsDoNotPutALossOff(t *testing.T) {
	s := newService(t, testConfig)
	s.feed(play(""), silence)
	for range 6 {
		s.unreachable(10 * time.Second)
	}
	s.want(silentLoss)
}

func TestAReplayWaitsForTheWatchersFirstSample(t *testing.T) {
	s, history := newService(t, testConfig), play("")
	s.receive(history.whole())
	s.feed(history, "a poll 0-9; a ok 0-9; a commit 10; a close; b poll 2-9; b ok 2-9; b commit 10")
	s.want()
	s.feed(history, "broker 10 0 10 commits=10,2!,10")
	s.pass(2 * testConfig.Grace)
	s.want("duplicate 2-9 info confirmed operator_reset", "rewind 2-9 info confirmed operator_reset")
}

func TestAReplayWaitsForASlowWatcherButNotForADeadOne(t *testing.T) {
	const duplicate = "duplicate 2-9 warning confirmed rewind"
	replayed := func() *service {
		s, history := newService(t, testConfig), play(firstTen)
		s.receive(history.whole())
		s.pass(time.Second)
		s.feed(history, "a close; b poll 2-9; b ok 2-9; b commit 10")
		s.pass(30 * time.Second)
		s.want()
		return s
	}
	slow, other := replayed(), testStream
	other.Group = "shipping"
	slow.receive(schema.Batch{Samples: []schema.Sample{{Stream: other, At: slow.now.UnixNano()}}})
	slow.pass(time.Second)
	slow.want(duplicate)

	dead := replayed()
	dead.pass(time.Minute)
	dead.want(duplicate)
}

func TestAReplayThatHasYetToCommitIsNeverAWarning(t *testing.T) {
	s, history := newService(t, testConfig), play(firstTen+"a close")
	s.receive(history.batches...)
	reset := history.next("broker 2 0 10 operator")
	s.feed(history, "b poll 2-9; b ok 2-9")
	s.want()
	s.receive(reset...)
	s.pass(time.Second)
	assert.Contains(t, brief(s.all()), "duplicate 2-9 info confirmed operator_reset")
}

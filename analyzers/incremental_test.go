package analyzers

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// feed gives the service the steps that it has not had, in one request, and passes.
func (s *service) feed(history *script, steps string) {
	var batch schema.Batch
	history.batches = nil
	for _, one := range history.then(steps).batches {
		batch.Add(one)
	}
	s.receive(batch)
	s.pass(time.Second)
}

func (s *service) want(lines ...string) {
	s.t.Helper()
	if got := brief(s.all()); !slices.Equal(got, lines) {
		s.t.Fatalf("got %q, want %q", got, lines)
	}
}

func TestSilenceWaitsForTheGraceAndLateEvidenceRevisesUnderTheSameID(t *testing.T) {
	s, history := newService(t, testConfig), play("")
	s.feed(history, "A poll 0-9; A ok 0; A commit 10")
	s.pass(59 * time.Second)
	s.want()
	s.pass(time.Second)
	s.want("lost 1-9 critical probable commit_before_process")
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
	s, history := newService(t, testConfig), play("")
	s.feed(history, "a poll 0-9; a commit 10")
	for offset := range 10 {
		s.pass(40 * time.Second)
		s.feed(history, fmt.Sprintf("wait 41s; a ok %d", offset))
	}
	if all := s.all(); len(all) != 1 || all[0].Kind != schema.EarlyCommit || all[0].Records != 10 {
		t.Fatalf("want one early commit, and no loss even for a moment: %+v", all)
	}
}

func TestAnOutageOfOursStartsTheGraceAgain(t *testing.T) {
	s, history := newService(t, testConfig), play("")
	s.feed(history, "a poll 0-9; a commit 10")
	s.checkpoint()
	s.now = s.now.Add(time.Hour)
	s.crash()
	s.pass(59 * time.Second)
	s.want()
	s.pass(time.Second)
	s.want("lost 0-9 critical probable commit_before_process")
}

func TestAPassCostsNoMoreAsTheHistoryGrows(t *testing.T) {
	for name, round := range map[string]string{
		"sound":             "a poll %[1]d-%[2]d; a ok %[1]d-%[2]d; a commit %[3]d",
		"early":             "a poll %[1]d-%[2]d; a commit %[3]d; a ok %[1]d-%[2]d",
		"compacted":         "a poll %[1]d; a poll %[2]d; a ok %[1]d; a ok %[2]d; a commit %[3]d",
		"failures are lost": "a poll %[1]d-%[2]d; a failed %[1]d-%[2]d; a commit %[3]d",
	} {
		t.Run(name, func(t *testing.T) {
			s, history := newService(t, testConfig), play("")
			var joined, stored []int
			for i := range 900 {
				s.joined = 0
				s.feed(history, fmt.Sprintf("wait 1m;"+round, i*100_000, i*100_000+99_999, (i+1)*100_000))
				s.pass(time.Minute)
				joined, stored = append(joined, s.joined), append(stored, len(must(json.Marshal(s.auditor.streams[testStream]))))
			}
			if early, late := slices.Max(joined[:300]), slices.Max(joined[600:]); late > early {
				t.Errorf("a pass joined up to %d events at first, and %d later", early, late)
			}
			if early, late := slices.Max(stored[:300]), slices.Max(stored[600:]); late > early*5/4 {
				t.Errorf("the state took up to %d bytes at first, and %d later", early, late)
			}
			if got, want := s.auditor.Coverage()[0].Delivered, Check(testConfig, schema.Batch{Chunks: s.chunks}).Coverage()[0].Delivered; got != want {
				t.Errorf("%d records were counted, want %d", got, want)
			}
			if len(s.all()) > 1 {
				t.Errorf("one fault gave %d findings", len(s.all()))
			}
		})
	}
}

func TestAFindingOutlivesItsEvidence(t *testing.T) {
	config := testConfig
	config.EvidenceKept, config.FindingsKept = 30*24*time.Hour, 365*24*time.Hour
	s, history := newService(t, config), play("")
	s.feed(history, "a poll 0-9; a failed 0-9; a commit 10; a close")
	s.chunks = nil
	s.pass(40 * 24 * time.Hour)
	s.feed(history, "wait 960h; b poll 0-4; b ok 0-4")
	s.want("lost 0-4 critical confirmed swallowed_failure recovered", "lost 5-9 critical confirmed swallowed_failure")

	s.findings = map[string]schema.Finding{}
	s.pass(400 * 24 * time.Hour)
	if len(s.all())+len(s.auditor.streams)+len(s.auditor.instances) > 0 {
		t.Errorf("after a year, nothing should be left or retracted: %+v", s.all())
	}
}

func TestAMeasuredSkewWidensTheBound(t *testing.T) {
	// b works first, but its clock is 10 minutes ahead. The partition then comes back to a.
	for name, clocks := range map[string]string{"ahead": "b clock 10m", "behind": "a clock -10m"} {
		t.Run(name, func(t *testing.T) {
			s, history := newService(t, testConfig), play(clocks)
			for _, steps := range []string{"a poll 0-9", "a ok 0-3", "a ok 4; a commit 5", "b poll 5-9; b ok 5-9; b commit 10", "a poll 10; a ok 10; a commit 11"} {
				history.batches, history.now = nil, s.now.Add(-time.Second)
				for _, batch := range history.then(steps).batches {
					for i := range batch.Chunks {
						batch.Chunks[i].Imported = false
					}
					s.receive(batch)
				}
				s.pass(10 * time.Second)
			}
			s.pass(2 * time.Minute)
			s.want()
			if skew := s.auditor.Coverage()[0].Skew; skew < 10*time.Minute || skew > 11*time.Minute {
				t.Errorf("the bound is %s", skew)
			}
			if unmeasured := brief(Check(testConfig, schema.Batch{Chunks: imported(s.chunks)}).Findings()); len(unmeasured) == 0 {
				t.Error("this history should mislead an auditor that has not measured the clocks")
			}
		})
	}
}

func imported(chunks []schema.Chunk) []schema.Chunk {
	for i := range chunks {
		chunks[i].Imported = true
	}
	return chunks
}

func TestStoryFollowsARecordAcrossInstances(t *testing.T) {
	whole := play("b clock -50s; a poll 0-9; a failed 3; a ok 3; a commit 10 failed; b poll 0-9; b ok 0-9; b commit 10").whole()
	auditor := Check(testConfig, whole)
	story := Tell(auditor.Coverage(), 3, whole.Chunks, auditor.Findings())
	var got []string
	for _, step := range story.Steps {
		got = append(got, fmt.Sprint(step.Delivery, step.Instance, " ", step.Op, " ", step.Outcome))
	}
	want := []string{"1a poll ", "1a process failed", "1a process ok", "1a commit failed", "2b poll ", "2b process ok", "2b commit ok"}
	if !slices.Equal(got, want) || story.Verdict != "duplicate" {
		t.Errorf("got %q with the verdict %s", got, story.Verdict)
	}
}

func TestAReplayWaitsForTheWatchersFirstSample(t *testing.T) {
	s, history := newService(t, testConfig), play("")
	s.receive(schema.Batch{WatchReports: history.whole().WatchReports})
	s.feed(history, "a poll 0-9; a ok 0-9; a commit 10; a close; b poll 2-9; b ok 2-9; b commit 10")
	s.want()
	history.batches = nil
	s.receive(history.broker(10, 0, 10, func(s *schema.Sample) {
		s.Commits = []schema.StoredCommit{{At: s.At, Offset: 10}, {At: s.At, Offset: 2, Memberless: true}, {At: s.At, Offset: 10}}
	}).whole())
	s.pass(2 * testConfig.Grace)
	s.want("duplicate 2-9 info confirmed operator_reset", "rewind 2-9 info confirmed operator_reset")
}

func TestAResetIsDatedOnEachInstancesClock(t *testing.T) {
	for _, ahead := range []time.Duration{-5 * time.Minute, 5 * time.Minute} {
		s, history := newService(t, testConfig), play(fmt.Sprint("a clock ", ahead))
		s.receive(schema.Batch{Presence: []schema.Presence{{Instance: schema.Instance{Name: "a"}, ClockOffset: &ahead}}})
		s.receive(history.then("a poll 0-9; a ok 0-9; a commit 10; a commit 8; a commit 10").broker(10, 0, 10).whole())
		s.pass(time.Second)
		recreated := history.then("wait 1s").now
		s.feed(history, "wait 1s; a poll 0-4; a ok 0-4; a commit 5")
		history.batches = nil
		s.receive(history.broker(5, 0, 5, resetAt(recreated, 0, 10)).whole())
		s.pass(time.Second)
		s.pass(2 * testConfig.Grace)
		s.want("log_reset 0-9 warning confirmed topic_recreated", "rewind 8-9 warning confirmed stale_commit")
	}
}

func TestAReplayWaitsForASlowWatcherButNotForADeadOne(t *testing.T) {
	const duplicate = "duplicate 2-9 warning confirmed rewind"
	replayed := func() *service {
		s, history := newService(t, testConfig), firstTen()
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

func TestALossThatIsReplayedInTwoStepsKeepsAStandingID(t *testing.T) {
	for partition := range 20 {
		s, history := newService(t, testConfig), play("")
		on := fmt.Sprint(" on=topic", partition)
		s.feed(history, "a poll 0-9"+on+"; a failed 0-9"+on+"; a commit 10"+on+"; a close")
		id := s.all()[0].ID
		s.feed(history, "wait 5m; b poll 0-1"+on+"; b ok 0-1"+on)
		s.feed(history, "b poll 2-9"+on+"; b ok 2-9"+on)
		s.feed(history, "b commit 10"+on)
		if s.findings[id].State != schema.Recovered {
			t.Fatalf("%s is %s", id, s.findings[id].State)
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
	s.want("lost 1-9 critical probable commit_before_process")
}

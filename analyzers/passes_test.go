package analyzers

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/analyzers/internal/memory"
	"github.com/commitaudit/commitaudit/schema"
)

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
				s.checkpoint()
				joined, stored = append(joined, s.joined), append(stored, len(s.saved[[2]any{"stream", testStream.ID()}].State))
			}
			assert.LessOrEqual(t, slices.Max(joined[600:]), slices.Max(joined[:300]), "the most events that a pass joined, later and at first")
			if early, late := slices.Max(stored[:300]), slices.Max(stored[600:]); early == 0 || late > early*5/4 {
				t.Errorf("the state took up to %d bytes at first, and %d later", early, late)
			}
			assert.Equal(t, Check(testConfig, history.whole()).Coverage()[0].Delivered, s.auditor.Coverage()[0].Delivered)
			assert.LessOrEqual(t, len(s.all()), 1, "findings of one fault")
		})
	}
}

func TestAFindingOutlivesItsEvidence(t *testing.T) {
	s, history := newService(t, production), play("")
	s.feed(history, "a poll 0-9; a failed 0-9; a commit 10; a close")
	s.Evidence = &memory.Evidence{}
	s.pass(40 * 24 * time.Hour)
	s.feed(history, "wait 960h; b poll 0-4; b ok 0-4")
	s.want("lost 0-4 critical confirmed swallowed_failure recovered", "lost 5-9 critical confirmed swallowed_failure")

	clear(s.findings)
	s.pass(400 * 24 * time.Hour)
	// No checkpoint has been made, so this one would hold every stream and instance that is left.
	s.checkpoint()
	assert.Empty(t, s.all(), "after a year, nothing should be left or retracted")
	assert.LessOrEqual(t, len(s.saved), 1, "%+v", s.saved)
}

func TestALossThatIsReplayedInTwoStepsKeepsAStandingID(t *testing.T) {
	for topic := range 20 {
		s, history := newService(t, testConfig), play("")
		on := fmt.Sprint(" on=topic", topic)
		s.feed(history, "a poll 0-9"+on+"; a failed 0-9"+on+"; a commit 10"+on+"; a close")
		id := s.all()[0].ID
		s.feed(history, "wait 5m; b poll 0-1"+on+"; b ok 0-1"+on)
		s.feed(history, "b poll 2-9"+on+"; b ok 2-9"+on)
		s.feed(history, "b commit 10"+on)
		require.Equal(t, schema.Recovered, s.findings[id].State, id)
	}
}

func TestFarBelowTheTopOnlyALateRecordHasItsKeyLookedUp(t *testing.T) {
	// 0 is replayed, and 1 succeeds for the first time after the records above it.
	s, history := newService(t, testConfig), play("")
	s.feed(history, "a poll 0-1; a ok 0 key=x; a failed 1 key=y; a ok 50000 key=x; a ok 900000 key=y")
	s.lookups = nil
	s.feed(history, "wait 1m; a poll 0-1; a ok 0 key=x; a ok 1 key=y")
	require.Len(t, s.lookups, 1)
	assert.Equal(t, []uint64{schema.KeyHash([]byte("y"))}, s.lookups[0].Keys, "want a lookup of y alone")
	assert.Regexp(t, "(?m)^order_inversion 1 ", strings.Join(brief(s.all()), "\n"))
}

func TestALateOvertakerFindsTheRecordThatItPassed(t *testing.T) {
	history := play("a poll 0-9; a deferred 0 key=k; a ok 1-8; a ok 9 key=k; a poll 10-99; a ok 10-99; wait 5m; b ok 5 on=retry from=0")
	history.batches = slices.Concat(history.batches[:3], history.batches[4:], history.batches[3:4])
	history.expect(t, "order_inversion 0 warning confirmed retry_topic")
}

func TestTheWatcherIsAskedAboutCoveredHolesOnly(t *testing.T) {
	const holed = "a poll 100; a poll 103; a poll 110; a ok 100; a ok 103; a commit 105; broker 105 0 120;"
	for steps, want := range map[string]string{holed: "101-102, 104", holed + "marker 101-102": "104", "broker 10 0 10; broker 50 0 50": ""} {
		live := play(steps).expect(t)
		live.pass(time.Minute)
		var holes []string
		for _, q := range live.auditor.Questions() {
			holes = append(holes, q.Holes.String())
		}
		assert.Equal(t, want, strings.Join(holes, "; "))
	}
}

func TestAPackedSpanCanHoldSeveralAttemptsAtOneRecord(t *testing.T) {
	history := play("11x A failed 0")
	for _, batch := range history.batches {
		batch.Chunks[0].Events[0].SpanID = [8]byte{1}
	}
	history.batches = append(history.batches, history.batches...)
	live := history.expect(t, "retry_amplification 0 warning confirmed over_budget")
	assert.Contains(t, live.all()[0].Summary, " 11 attempts", "a resent span is counted again")
}

func TestAStockSpanAndItsExportedCopyAreOneAttempt(t *testing.T) {
	for _, nanos := range []int64{0, 7} {
		evidence := merged(play("A stock 0; wait 1s; A stock 1; wait 1s; A stock 1").batches)
		for _, chunk := range evidence.Chunks {
			chunk.Events[0].Began += nanos
			chunk.Events = slices.Clone(chunk.Events)
			chunk.Events[0].SpanID = chunk.Events[0].KeptSpanID()
			evidence.Chunks = append(evidence.Chunks, chunk)
		}
		assert.Equal(t, []string{"duplicate 1 warning confirmed repeated_attempt"}, brief(Check(testConfig, evidence).Findings()))
	}
}

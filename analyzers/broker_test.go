package analyzers

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

type change = func(*schema.Sample)

func probed(next uint64) change {
	return func(s *schema.Sample) { s.Probed, s.NextRecord = true, next }
}
func members(m schema.Members) change { return func(s *schema.Sample) { s.Members = m } }
func gone(why schema.Gone) change     { return func(s *schema.Sample) { s.Gone = why } }

func byOperator(s *schema.Sample) {
	s.Members, s.Commits = schema.NoMembers, []schema.StoredCommit{{At: s.At, Offset: s.Committed, Memberless: true}}
}

func resetAt(at time.Time, from, oldEnd uint64) change {
	return func(s *schema.Sample) {
		s.Reset = &schema.LogReset{At: at.UnixNano(), From: from, OldEnd: oldEnd, Truncated: from > 0}
	}
}

// firstTen is a sound start that the broker has seen.
func firstTen() *script { return play("a poll 0-9; a ok 0-9; a commit 10").broker(10, 0, 10) }

func TestVerdictsWithTheBroker(t *testing.T) {
	const after = "a poll 50; a ok 50; a commit 51"
	recreated := firstTen().then("wait 1s")
	recreated.then("wait 1s; b poll 0-4; b ok 0-4; b commit 5").broker(5, 0, 5, resetAt(scriptTime.Add(time.Second), 0, 10))

	for name, c := range map[string]struct {
		script *script
		want   []string
	}{
		"a client that jumps": {
			firstTen().then(after).broker(51, 0, 51).then("log 10-48; marker 49"),
			[]string{"skipped 10-48 critical probable client_jump"},
		},
		"a jump that is replayed": {
			firstTen().then(after).broker(51, 0, 51).then("log 10-49; wait 1h; b poll 10-29; b ok 10-29"),
			[]string{"skipped 10-29 critical probable client_jump recovered", "skipped 30-49 critical probable client_jump"},
		},
		"a poll that arrives after the watcher's read": {firstTen().then(after).broker(51, 0, 51).then("log 10-49; b poll 10-49; b ok 10-49"), nil},
		"a jump across a hole in the sequence": {
			firstTen().then("a hole;"+after).broker(51, 0, 51).then("log 10-49"),
			[]string{"blind_spot 10-49 info probable unseen_records"},
		},
		"an owner that left no spans": {
			firstTen().then("a release 10").broker(50, 0, 50).then(after).broker(51, 0, 51).then("log 10-49"),
			[]string{"blind_spot 10-49 info probable unseen_records"},
		},
		"sampled spans": {
			play("A stock 0; wait 1s; A stock 9").broker(10, 0, 10).then("log 1-8"),
			[]string{"blind_spot 1-8 info probable unseen_records"},
		},
		"markers and aborted records": {firstTen().then(after).broker(51, 0, 51).then("aborted 10-48; marker 49"), nil},
		"aborted records that were processed": {
			firstTen().then("aborted 2-4"),
			[]string{"aborted_read 2-4 warning confirmed read_uncommitted"},
		},
		"an operator's reset forward": {
			firstTen().then("a close").broker(50, 0, 60, byOperator).then("log 10-49"),
			[]string{"skipped 10-49 critical confirmed operator_reset"},
		},
		"an operator's reset back": {
			firstTen().then("a close").broker(2, 0, 10, byOperator).then("b poll 2-9; b ok 2-9; b commit 10").broker(10, 0, 10, members(schema.Subscribed)),
			[]string{"rewind 2-9 info confirmed operator_reset", "duplicate 2-9 info confirmed operator_reset"},
		},
		"a loss that an operator has replayed at once": {
			play("a poll 0; a failed 0; a poll 1; a ok 1; a commit 2; a close").broker(2, 0, 2).broker(0, 0, 2, byOperator).then("b poll 0; b ok 0"),
			[]string{"rewind 0-1 info confirmed operator_reset", "lost 0 critical confirmed swallowed_failure recovered"},
		},
		"a stale commit between two samples": {
			play("").broker(10, 0, 30).broker(30, 0, 30, func(s *schema.Sample) {
				s.Commits = []schema.StoredCommit{{At: s.At, Offset: 20}, {At: s.At, Offset: 15}, {At: s.At, Offset: 30}}
			}),
			[]string{"rewind 15-19 warning confirmed stale_commit"},
		},
		"a killed consumer that assigned its own partitions": {
			firstTen().broker(50, 0, 50, byOperator, members(schema.Manual)).then("log 10-49"),
			[]string{"blind_spot 10-49 info probable unseen_records"},
		},
		"retention overtakes, and the group resets to the end": {
			firstTen().then("a release 10").broker(10, 40, 50).then(after).broker(51, 40, 51).then("log 40-49"),
			[]string{"replay_expired 10-39 critical confirmed retention_time", "skipped 40-49 critical probable reset_to_latest"},
		},
		"the same between two samples": {
			firstTen().then("a release 10;"+after).broker(51, 40, 51).then("log 40-49"),
			[]string{"replay_expired 10-39 critical probable retention_time", "skipped 40-49 critical probable reset_to_latest"},
		},
		"records that were read before they were deleted": {firstTen().then("a poll 10-18; a ok 10-18").broker(10, 20, 20), nil},
		"a trailing marker that is deleted":               {firstTen().broker(10, 11, 11), nil},
		"a last record that is deleted": {
			firstTen().broker(10, 0, 11, probed(10)).broker(10, 11, 11),
			[]string{"replay_expired 10 critical confirmed retention_time"},
		},
		"a retired topic":     {firstTen().then("wait 1h").broker(10, 40, 900, members(schema.Retired), probed(40)), nil},
		"an unaudited group":  {play("").broker(10, 0, 10).broker(50, 0, 50, byOperator), nil},
		"an abandoned group":  {play("").broker(10, 0, 90, members(schema.NoMembers)).then("wait 1h").broker(10, 0, 90, probed(10)), nil},
		"a trailing marker":   {firstTen().then("wait 1h").broker(10, 0, 11, probed(11)), nil},
		"an open transaction": {firstTen().then("wait 1h").broker(10, 0, 90, func(s *schema.Sample) { s.LastStable = 10 }), nil},
		"a new partition": {
			play("a poll 5; a ok 5; a commit 6").broker(6, 0, 6, func(s *schema.Sample) { s.Fresh, s.Added = true, true }).then("log 0-4"),
			[]string{"skipped 0-4 critical probable new_partition"},
		},
		"expired offsets": {
			firstTen().then("a close").broker(0, 0, 10, gone(schema.OffsetsExpired)).then("b poll 50; b ok 50; b commit 51").broker(51, 0, 51).then("log 10-49"),
			[]string{"skipped 10-49 critical probable expired_offsets"},
		},
		"a stuck consumer": {
			firstTen().then("wait 10m").broker(10, 0, 20, probed(10)),
			[]string{"stalled 10-19 warning confirmed no_progress"},
		},
		"work without commits": {
			firstTen().then("wait 10m; a poll 10-19; a ok 10-19").broker(10, 0, 20, probed(10)),
			[]string{"stalled 10-19 warning confirmed commits_stopped"},
		},
		"filtering without commits": {firstTen().then("wait 10m; a poll 10-19; a filtered 10-19").broker(10, 0, 20, probed(10)), nil},
		"an eviction loop": {
			firstTen().then(strings.Repeat("a poll 10-19; wait 6m; a ok 10-19; a commit 20 failed;", 2)).broker(10, 0, 20, probed(10)),
			[]string{"stalled 10-19 warning confirmed eviction_loop", "duplicate 10-19 warning confirmed failed_commit"},
		},
		"a stalled group that is deleted": {firstTen().then("wait 10m").broker(10, 0, 20, probed(10)).broker(0, 0, 20, gone(schema.OffsetsDeleted)), nil},
		"a commit beyond the end": {
			play("").broker(10, 0, 10).broker(50, 0, 10),
			[]string{"commit_beyond_end 10-49 warning confirmed commit_beyond_end"},
		},
		"a recreated topic": {recreated, []string{"log_reset 0-9 warning confirmed topic_recreated"}},
		"a consumer that keeps its position in a recreated topic": {
			firstTen().then("wait 2s; a poll 10-14; a ok 10-14; a commit 15").broker(15, 0, 15, resetAt(scriptTime.Add(time.Second), 0, 10)).then("log 0-9"),
			[]string{"log_reset 0-9 warning confirmed topic_recreated", "skipped 0-9 critical probable log_reset"},
		},
		"a loss in a topic that is then recreated": {
			play("a poll 0-1; a failed 0; a ok 1; a commit 2").broker(2, 0, 2).then("wait 1h; b poll 0; b ok 0; b commit 1").broker(1, 0, 1, resetAt(scriptTime.Add(time.Second), 0, 2)),
			[]string{"log_reset 0-1 warning confirmed topic_recreated", "lost 0 critical confirmed swallowed_failure", "replay_expired 0 critical confirmed log_reset"},
		},
		"a truncated log": {
			firstTen().then("wait 2s").broker(10, 0, 7, resetAt(scriptTime.Add(time.Second), 7, 10)).then("b poll 7-11; b ok 7-11; b commit 12").broker(12, 0, 12),
			[]string{"log_reset 7-9 warning confirmed log_truncated"},
		},
	} {
		config := testConfig
		config.StallAfter = 5 * time.Minute
		t.Run(name, func(t *testing.T) { c.script.expect(t, config, c.want...) })
	}
}

func TestTwoInstancesThatKeepDoingTheSameWork(t *testing.T) {
	shared := func(rounds int) *script {
		s := play("")
		for i := range rounds {
			s.then(fmt.Sprintf("a poll %[1]d; a ok %[1]d; b poll %[1]d; b ok %[1]d; wait 20s", i))
		}
		return s
	}
	for rounds, want := range map[int]bool{3: false, 12: true} {
		lines := brief(Check(testConfig, shared(rounds).whole()).Findings())
		if got := slices.Contains(lines, "concurrent_owners 0-11 warning confirmed shared_partition"); got != want || len(lines) > 1 && !want {
			t.Errorf("after %d rounds: %q", rounds, lines)
		}
	}
}

func withPolicy(policy schema.Policy) Config {
	config := testConfig
	config.Policy = func(schema.Stream) schema.Policy { return policy }
	return config
}

func TestAPolicyLowersSeverityAndHidesNothing(t *testing.T) {
	const repeat = "a poll 0-4; a ok 0-4; b poll 0-4; b ok 0-4; b commit 5"
	play("a poll 0-1; a commit 2; a ok 0").expect(t, withPolicy(schema.Policy{AtMostOnce: true}),
		"early_commit 0 info confirmed commit_before_process", "lost 1 info probable commit_before_process")
	play(repeat).expect(t, withPolicy(schema.Policy{AtMostOnce: true}), "duplicate 0-4 warning confirmed crash_before_commit")
	play(repeat).expect(t, withPolicy(schema.Policy{IdempotentSink: true}), "duplicate 0-4 info confirmed crash_before_commit")
	play("A stock 0 failed; wait 1s; A commit 1").expect(t, withPolicy(schema.Policy{DeadLetterTopic: "dlt"}), "lost 0 info probable swallowed_failure")
	play("a poll 0; a failed 0; a commit 1").expect(t, withPolicy(schema.Policy{DeadLetterTopic: "dlt"}), "lost 0 critical confirmed commit_before_dead_letter")
	play(repeat).expect(t, withPolicy(schema.Policy{Replays: []schema.Replay{{Offsets: offsets("0-1")}, {Offsets: offsets("4"), Until: scriptTime}}}),
		"duplicate 0-1 info confirmed crash_before_commit", "duplicate 2-4 warning confirmed crash_before_commit")
	firstTen().then("a release 10").broker(10, 40, 50).then("b poll 50; b ok 50; b commit 51").broker(51, 40, 51).then("log 40-49").
		expect(t, withPolicy(schema.Policy{ResetPolicy: schema.ResetEarliest}),
			"replay_expired 10-39 critical confirmed retention_time", "blind_spot 40-49 info probable unseen_records")
}

func TestReplayClocks(t *testing.T) {
	const day = 24 * time.Hour
	written := scriptTime.Add(-6 * day)
	aged := func(age time.Duration, past, near uint64) change {
		return func(s *schema.Sample) {
			s.Ages, s.OldestAt = append(slices.Clone(s.Ages), schema.AgeBoundary{Age: age, PastBelow: past, NearBelow: near}), written.UnixNano()
		}
	}
	settings := func(settings schema.TopicSettings) change { return func(s *schema.Sample) { s.Settings = &settings } }
	week := settings(schema.TopicSettings{Retention: 7 * day, RetentionBytes: -1})
	rates := func(appends, commits float64) change {
		return func(s *schema.Sample) { s.Rated, s.AppendRate, s.CommitRate, s.LogBytes = true, appends, commits, 9000 }
	}
	lostOne := func(changes ...change) *script {
		s := play("a poll 0-9; a failed 0; a ok 1-9; a commit 10").broker(10, 0, 10, changes...)
		s.batches = append(s.batches, schema.Batch{Stamps: []schema.Stamp{{Stream: testStream, At: s.now.UnixNano(), Appended: written.UnixNano()}}})
		return s
	}
	const lost = "lost 0 critical confirmed swallowed_failure"
	deadline := func(t *testing.T, live *service, want time.Time) {
		t.Helper()
		i := slices.IndexFunc(live.all(), func(f schema.Finding) bool { return f.Kind == schema.ReplayExpiring })
		if got := live.all()[i].Deadline; got.Sub(want).Abs() > time.Second {
			t.Errorf("the deadline is %s, want %s", got, want)
		}
	}

	t.Run("time", func(t *testing.T) {
		deadline(t, firstTen().broker(10, 0, 90, week, aged(7*day, 0, 30)).expect(t, testConfig, "replay_expiring 10-29 warning confirmed retention_time"), written.Add(7*day))
		firstTen().broker(10, 0, 90, week, aged(7*day, 0, 30), rates(1, 2)).expect(t, testConfig)
		firstTen().broker(10, 0, 90, week, aged(7*day, 0, 30), rates(1, 2), members(schema.NoMembers)).expect(t, testConfig, "replay_expiring 10-29 warning confirmed retention_time")
		firstTen().broker(10, 0, 90, week, aged(7*day, 0, 30), rates(2, 1)).expect(t, testConfig, "replay_expiring 10-29 warning confirmed retention_time")
		lostOne(week, aged(7*day, 5, 5)).expect(t, testConfig, lost, "replay_expiring 0 warning confirmed retention_time")
		lostOne(week).broker(10, 5, 10).expect(t, testConfig, lost, "replay_expired 0 critical confirmed retention_time")
	})
	t.Run("size", func(t *testing.T) {
		// 100 bytes a record, so 100 fit. The group is 80 behind, and loses one every 100 s.
		limit := settings(schema.TopicSettings{Retention: -1, RetentionBytes: 10_000})
		live := firstTen().broker(10, 0, 90, limit, rates(0.01, 0)).expect(t, testConfig, "replay_expiring 10-89 warning probable retention_size")
		deadline(t, live, scriptTime.Add(2000*time.Second))
		firstTen().broker(10, 0, 90, limit, rates(0.01, 0.02)).expect(t, testConfig)
	})
	t.Run("compaction", func(t *testing.T) {
		compacted := settings(schema.TopicSettings{Retention: -1, RetentionBytes: -1, Compacted: true, CompactionLag: 6*day + time.Hour})
		deadline(t, lostOne(compacted).expect(t, testConfig, lost, "replay_expiring 0 warning probable compaction"), scriptTime.Add(time.Hour))
		firstTen().broker(10, 0, 90, compacted, aged(day, 0, 0)).expect(t, testConfig)
	})
	t.Run("group offsets", func(t *testing.T) {
		idle := func() *script {
			return firstTen().broker(10, 0, 20, members(schema.NoMembers), func(s *schema.Sample) { s.OffsetsExpireAt = scriptTime.Add(day + time.Hour).UnixNano() })
		}
		latest := withPolicy(schema.Policy{ResetPolicy: schema.ResetLatest})
		idle().expect(t, latest)
		idle().then("wait 1h").expect(t, latest, "replay_expiring 10-19 warning confirmed group_offsets")
		idle().then("wait 1h").expect(t, withPolicy(schema.Policy{ResetPolicy: schema.ResetEarliest}))
		idle().then("wait 25h").broker(0, 0, 20, gone(schema.OffsetsExpired)).expect(t, latest, "replay_expired 10-19 critical confirmed group_offsets")
	})
	t.Run("source and sink, the first to run out first", func(t *testing.T) {
		config := withPolicy(schema.Policy{SourceHistory: 5 * day, SinkMemory: 6*day + time.Hour})
		live := firstTen().broker(10, 0, 90, week, aged(7*day, 0, 40), aged(5*day, 20, 25), aged(6*day+time.Hour, 0, 30)).expect(t, config,
			"replay_expired 10-19 critical confirmed source_history", "replay_expiring 20-24 warning confirmed source_history",
			"replay_expiring 25-29 warning confirmed sink_memory", "replay_expiring 30-39 warning confirmed retention_time")
		var got []string
		for _, clock := range live.auditor.Coverage()[0].Owed[0].Clocks {
			got = append(got, fmt.Sprint(clock.Name, " ", clock.State))
		}
		want := []string{"source_history expired", "sink_memory running", "retention_time running", "retention_size stopped", "compaction stopped", "group_offsets stopped"}
		if !slices.Equal(got, want) {
			t.Errorf("the clocks are %q, want %q", got, want)
		}
	})
	t.Run("not configured is unknown", func(t *testing.T) {
		for _, clock := range lostOne(func(s *schema.Sample) { s.Settings, s.OffsetsExpireAt = nil, -1 }).expect(t, testConfig, lost).auditor.Coverage()[0].Owed[0].Clocks {
			if clock.State != schema.ClockUnknown {
				t.Errorf("%s is %s", clock.Name, clock.State)
			}
		}
	})
}

func TestTheWatcherIsAskedAboutCoveredHolesOnly(t *testing.T) {
	asked := func(s *script) string {
		live := s.expect(t, testConfig)
		live.pass(time.Minute)
		var holes []string
		for _, q := range live.auditor.Questions() {
			holes = append(holes, q.Holes.String())
		}
		return strings.Join(holes, "; ")
	}
	holed := func() *script {
		return play("a poll 100; a poll 103; a poll 110; a ok 100; a ok 103; a commit 105").broker(105, 0, 120)
	}
	for want, s := range map[string]*script{
		"101-102, 104": holed(),
		"104":          holed().then("marker 101-102"),
		"":             play("").broker(10, 0, 10).broker(50, 0, 50),
	} {
		if got := asked(s); got != want {
			t.Errorf("asked about %q, want %q", got, want)
		}
	}
}

func TestAReplayThatHasYetToCommitIsNeverAWarning(t *testing.T) {
	history := firstTen().then("a close").broker(2, 0, 10, byOperator)
	reset := history.batches[len(history.batches)-1]
	s := newService(t, testConfig)
	for _, batch := range history.batches[:len(history.batches)-1] {
		s.receive(batch)
	}
	s.feed(history, "b poll 2-9; b ok 2-9")
	s.want()
	s.receive(reset)
	s.pass(time.Second)
	if got := brief(s.all()); !slices.Contains(got, "duplicate 2-9 info confirmed operator_reset") {
		t.Errorf("got %q", got)
	}
}

package replay_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/replay"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// summary gives a plan as "verdict reasons; partition:range completeness planned...".
func summary(plan replay.Plan) string {
	words := []string{string(plan.Verdict)}
	for _, reason := range plan.Reasons {
		words = append(words, reason.ID)
	}
	text := strings.Join(slices.Compact(words), " ")
	for _, span := range plan.Spans {
		text += fmt.Sprint("; ", span.Range(), " ", span.Completeness)
		for _, part := range span.Planned {
			text += " " + part.Reason + " " + list(part.Offsets)
		}
	}
	return text
}

func questions(plan replay.Plan) (ids []string) {
	for _, q := range plan.OpenQuestions {
		ids = append(ids, q.ID)
	}
	return ids
}

func TestACandidateTellsItsReviewerEverything(t *testing.T) {
	t.Parallel()
	r := newRig(t, openStore(t), "east")
	r.sample.Rated, r.sample.CommitRate = true, 250
	plan := r.losing().judge(3).plan(replay.Request{})
	equal(t, "plan", summary(plan), "candidate_for_human_review; 3-7 complete lost 3-4,7")
	span := plan.Spans[0]
	equal(t, "source", plan.Source, "{east cluster-1 orders topic-1}")
	equal(t, "finding", span.Planned[0].FindingID, r.findings(schema.Lost)[0].ID)
	equal(t, "would run again", list(span.AlreadySucceeded), "5-6")
	equal(t, "isolation and commit", fmt.Sprint(span.Isolation, " ", *span.Log.Committed), "read_committed 10")
	var clocks []string
	for _, clock := range span.Clocks {
		clocks = append(clocks, clock.Keeper+" "+string(clock.State))
		if clock.State == schema.ClockRunning {
			clocks[len(clocks)-1] += " " + clock.Deadline.Sub(r.began).String()
		}
	}
	equal(t, "clocks", strings.Join(clocks, ", "), "topic running 168h0m0s, topic stopped, topic stopped, group stopped, source running 336h0m0s, sink running 48h0m0s")
	equal(t, "deadline", fmt.Sprint(plan.Deadline.Clock, " ", plan.Deadline.At.Sub(r.began)), "sink_memory 48h0m0s")
	equal(t, "canary", plan.Canary.Range(), "3-4")
	equal(t, "rate", *plan.RateBudget, "{25 observed 1}")
	equal(t, "questions", questions(plan), "[reader_versions schema owner approver order repeats]")
	for _, id := range slices.Concat(plan.StopConditionIDs, plan.VerificationIDs) {
		assert.NotEmpty(t, plan.Definitions[id], "the definition of %s", id)
	}
}

func TestVerdicts(t *testing.T) {
	t.Parallel()
	db := openStore(t)
	const (
		fine, lacking, blocked = "candidate_for_human_review", "insufficient_evidence ", "blocked "
		whole, unknown, part   = "; 3-7 complete lost 3-4,7", "; 3-7 unknown lost 3-4,7", "; 3-7 partial lost 3-4,7"
	)
	recreate := func(r *rig) {
		r.losing().judge(3)
		r.sample.Reset, r.sample.TopicID, r.sample.Committed = &schema.LogReset{At: time.Now().UnixNano(), OldEnd: 10}, "topic-2", 0
	}
	cases := map[string]struct {
		play    func(*rig)
		request replay.Request
		want    string
	}{
		"no broker":            {play: func(r *rig) { r.losing().unwatched = true }, want: lacking + "broker_not_shown clock_unknown" + unknown},
		"a stopped watcher":    {play: func(r *rig) { r.losing().sample.At = time.Now().Add(-10 * time.Minute).UnixNano() }, want: lacking + "broker_not_current" + unknown},
		"a troubled watcher":   {play: func(r *rig) { r.losing().watchReport.Problems = []string{"cannot read log bounds"} }, want: lacking + "broker_not_current" + unknown},
		"no topic id":          {play: func(r *rig) { r.losing().sample.TopicID = "" }, want: lacking + "topic_id_unknown" + unknown},
		"no sink memory":       {play: func(r *rig) { r.losing().policy.SinkMemory = 0 }, want: lacking + "clock_unknown" + whole},
		"no settings":          {play: func(r *rig) { r.losing().sample.Settings = nil }, want: lacking + "clock_unknown" + unknown},
		"no isolation":         {play: func(r *rig) { r.losing().isolation = "" }, want: lacking + "isolation_unknown" + whole},
		"a policy's isolation": {play: func(r *rig) { r.losing().isolation, r.policy.Isolation = "", schema.ReadUncommitted }, want: fine + whole},
		"compaction":           {play: func(r *rig) { r.losing().sample.Settings.Compacted = true }, want: lacking + "compacted" + unknown},
		"compaction tomorrow":  {play: func(r *rig) { r.losing().sample.Settings.Compacted, r.sample.Settings.CompactionLag = true, day }, want: fine + whole},
		"the sink forgot":      {play: func(r *rig) { r.losing().policy.SinkMemory = time.Minute }, want: blocked + "clock_expired" + whole},
		"the log moved on":     {play: func(r *rig) { r.losing().sample.LogStart = 4 }, want: blocked + "clock_expired records_expired" + part},
		"the log moved up":     {play: func(r *rig) { r.losing().sample.LogStart = 3 }, want: fine + whole},
		"a recreated topic":    {play: recreate, want: blocked + "log_replaced" + part},
		"another topic id":     {play: func(r *rig) { r.losing().judge(3).stream.Partition, r.sample.TopicID = 1, "topic-2" }, want: blocked + "log_replaced" + part},
		"too low a rate":       {play: func(r *rig) { r.losing() }, request: replay.Request{Rate: 1e-5}, want: blocked + "rate_misses_deadline" + whole},
		"nothing lost":         {play: func(r *rig) { r.poll(0, 5).ok(0, 5).commit(5) }, want: lacking + "nothing_to_replay"},
		"a hole": {
			play: func(r *rig) { r.poll(0, 5).poll(7, 10).ok(0, 3).fail(3, 5).fail(7, 8).ok(8, 10).commit(10) },
			want: lacking + "offsets_unaccounted" + unknown,
		},
		"a hole of markers": {
			play: func(r *rig) {
				r.poll(0, 5).poll(7, 10).ok(0, 3).fail(3, 5).fail(7, 8).ok(8, 10).commit(10).do(schema.OpVerified, 5, 7, 0)
			},
			want: fine + whole,
		},
		"a blind spot": {
			play: func(r *rig) {
				r.poll(0, 10).ok(0, 3).fail(3, 5).ok(5, 6).do(schema.OpDropped, 6, 7, 0).fail(7, 8).ok(8, 10).commit(10)
			},
			want: lacking + "blind_spot" + whole,
		},
		"a skip": {
			play: func(r *rig) {
				r.poll(0, 3).ok(0, 3).commit(3).judge().sample.Commits = []schema.StoredCommit{{At: time.Now().UnixNano(), Offset: 8, Memberless: true}}
				r.do(schema.OpVerified, 3, 8, 0).do(schema.OpLogged, 3, 7, 0).sample.Committed, r.sample.LogEnd = 8, 8
			},
			want: fine + "; 3-6 complete skipped 3-6",
		},
		"a range": {play: func(r *rig) { r.losing() }, request: within(4, 9), want: fine + "; 4-8 complete lost 4,7 requested 5-6,8"},
		"a range near its end": {
			play: func(r *rig) { r.losing().sample.Ages[2].NearBelow = 5 }, request: within(4, 6),
			want: lacking + "clock_unknown; 4-5 complete lost 4 requested 5",
		},
		"a range past the log": {
			play: func(r *rig) { r.losing() }, request: within(8, 1<<62),
			want: lacking + "offsets_unaccounted beyond_log_end; 8-4611686018427387903 unknown requested 8-4611686018427387903",
		},
		"two clusters": {play: func(r *rig) { r.losing().judge(3).stream.Cluster = "west"; r.losing() }, want: "outside_model several_clusters"},
		"one of two clusters": {
			play: func(r *rig) { r.losing().judge(3).stream.Cluster = "north"; r.losing() }, request: replay.Request{Cluster: "north"}, want: fine + whole,
		},
		"a dead letter in another cluster": {
			play: func(r *rig) {
				letter := r.copyOf(3, "orders.dlt")
				letter.Cluster = "elsewhere"
				r.poll(3, 4).forward(3, schema.DeadLettered, letter).commit(4)
			},
			want: "outside_model other_cluster; 3 complete dead_lettered 3",
		},
	}
	rigs := map[string]*rig{}
	for name, c := range cases {
		rigs[name] = newRig(t, db, name)
		c.play(rigs[name])
	}
	// An import costs much the same whatever it holds, so the cases share their last one.
	var all schema.Batch
	policies := map[string]schema.Policy{}
	for _, r := range rigs {
		all.Add(r.take(3))
		policies[r.stream.Group] = r.policy
	}
	judge(t, db, analyzers.Config{Skew: time.Minute, Policy: func(s schema.Stream) schema.Policy { return policies[s.Group] }}, all)
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			rigs[name].t = t
			equal(t, "plan", summary(rigs[name].plan(c.request)), c.want)
		})
	}
}

func TestAPlanForAFinding(t *testing.T) {
	t.Parallel()
	r := newRig(t, openStore(t), "east")
	r.losing().poll(10, 14).ok(10, 14).ok(11, 13).commit(14).judge(3)
	loss, repeat := r.findings(schema.Lost)[0], r.findings(schema.Duplicate)[0]
	equal(t, "loss", summary(r.plan(replay.Request{Finding: &loss})), "candidate_for_human_review; 3-7 complete lost 3-4,7")
	plan := r.plan(replay.Request{Finding: &repeat})
	equal(t, "repeat", summary(plan)+" again "+list(plan.Spans[0].AlreadySucceeded), "candidate_for_human_review; 11-12 complete requested 11-12 again 11-12")
	// Nobody has asked for the age of record 11, so only the watcher's horizon of twelve hours is known.
	assert.WithinRange(t, *plan.Deadline.At, time.Now().Add(11*time.Hour), time.Now().Add(12*time.Hour))
}

func TestAnAcknowledgedLossIsPlannedUntilItHasLeftTheLog(t *testing.T) {
	t.Parallel()
	r := newRig(t, openStore(t), "east")
	loss := r.losing().judge(3).findings(schema.Lost)[0]
	must.Succeed(t, r.db.Acknowledge(t.Context(), loss, "oncall", "safe to ignore"))
	plan := r.plan(replay.Request{})
	equal(t, "plan", fmt.Sprint(summary(plan), questions(plan)[5:]), "candidate_for_human_review; 3-7 complete lost 3-4,7[repeats acknowledged]")

	r.sample.LogStart = 8
	plan = r.poll(10, 11).forward(10, schema.DeadLettered, r.copyOf(10, "orders.dlt")).commit(11).judge().plan(replay.Request{})
	equal(t, "later", fmt.Sprint(summary(plan), plan.LeftOut), "candidate_for_human_review; 10 complete dead_lettered 10["+loss.ID+"]")
}

func TestDeadLettersWhoseEvidenceHasChangedAreMissed(t *testing.T) {
	t.Parallel()
	r := newRig(t, openStore(t), "east").poll(3, 5)
	r.forward(3, schema.DeadLettered, r.copyOf(3, "orders.dlt")).forward(4, schema.DeadLettered, r.copyOf(4, "orders.dlt")).commit(5).judge(3)
	// The redrive is stored, and not judged yet.
	must.Succeed(t, r.db.Append(t.Context(), r.redrive(4, schema.OK).pending))
	equal(t, "before the analysis", summary(r.plan(replay.Request{})), "insufficient_evidence dead_letters_not_found; 3 complete dead_lettered 3")
	equal(t, "after it", summary(r.judge(3).plan(replay.Request{})), "candidate_for_human_review; 3 complete dead_lettered 3")
}

func TestARecordWithTwoDeadLettersRaisesAQuestion(t *testing.T) {
	t.Parallel()
	r := newRig(t, openStore(t), "east")
	r.poll(3, 4).forward(3, schema.DeadLettered, r.copyOf(3, "orders.dlt")).poll(3, 4).forward(3, schema.DeadLettered, r.copyOf(4, "orders.dlt"))
	plan := r.commit(4).judge(3).plan(replay.Request{})
	equal(t, "letters", list(plan.Spans[0].Planned[0].Copy.Letters), "1003-1004")
	equal(t, "questions", questions(plan)[5:], "[redrive duplicate_dead_letters]")
}

func TestAHugeLossCostsWhatASmallOneDoes(t *testing.T) {
	t.Parallel()
	r := newRig(t, openStore(t), "east")
	const start, end = 1 << 62, schema.MaxEnd - 1
	plan := r.poll(start, end).fail(start, end).commit(end).judge(start).plan(replay.Request{})
	equal(t, "plan", summary(plan), "candidate_for_human_review; 4611686018427387904-9223372036854775806 complete lost 4611686018427387904-9223372036854775806")
	equal(t, "canary and rate", fmt.Sprint(plan.Canary.Range().Len(), " ", plan.RateBudget.Basis), "10 deadline")
	progress := r.poll(start, end).ok(start+1, end).judge().verify(plan).Spans[0]
	equal(t, "verified", fmt.Sprint(progress.Once.Count, " ", list(progress.Remaining)), "4611686018427387902 4611686018427387904")
}

// Every second record is lost, which is the most runs that a number of records can make.
func BenchmarkPlanAndVerify(b *testing.B) {
	for _, lost := range []uint64{10_000, 1_000_000} {
		r := newRig(b, openStore(b), "east").poll(0, 2*lost)
		for i := range lost {
			r.ok(2*i, 2*i+1).fail(2*i+1, 2*i+2)
		}
		r.commit(2 * lost).judge(1)
		var plan replay.Plan
		b.Run(fmt.Sprint("plan/", lost), func(b *testing.B) {
			for b.Loop() {
				plan = r.plan(replay.Request{})
			}
		})
		b.Run(fmt.Sprint("verify/", lost), func(b *testing.B) {
			for b.Loop() {
				equal(b, "remaining", r.verify(plan).Spans[0].Remaining.Count, fmt.Sprint(lost))
			}
		})
	}
}

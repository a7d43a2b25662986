package replay_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/text/encoding/unicode"

	"github.com/commitaudit/commitaudit/internal/replay"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/size"
)

// ledger holds the offsets that a test has put into each set.
type ledger map[string]schema.Ranges

func (l ledger) put(name string, offset uint64) {
	l[name] = l[name].Insert(schema.Range{Start: offset, End: offset + 1})
}

func (l ledger) require(t *testing.T, name string, got replay.Offsets) {
	t.Helper()
	assert.NotEmpty(t, l[name], "the history has no record that is %s", name)
	equal(t, name, fmt.Sprint(got.Count, []schema.Range(got.Set)), fmt.Sprint(l[name].Len(), []schema.Range(l[name])))
}

func TestPlanAndVerificationAgreeWithALedger(t *testing.T) {
	t.Parallel()
	db := openStore(t)
	for seed := range size.Pick[uint64](1, 3) {
		r, random, did := newRig(t, db, fmt.Sprint("seed-", seed)), rand.New(rand.NewPCG(seed, 0)), ledger{}
		const records = 300
		r.poll(0, records)
		for i := range uint64(records) {
			fate := []string{"lost", "succeeded", "dead_lettered", "filtered", "deferred"}[random.IntN(5)]
			if i == 0 || i == records-1 {
				fate = "lost"
			}
			switch did.put(fate, i); fate {
			case "lost":
				r.fail(i, i+1)
			case "succeeded":
				r.ok(i, i+1)
			case "filtered":
				r.do(schema.OpProcess, i, i+1, schema.Filtered)
			case "deferred":
				r.forward(i, schema.Deferred, r.copyOf(i, "orders.retry"))
			case "dead_lettered":
				r.forward(i, schema.DeadLettered, r.copyOf(i, "orders.dlt"))
				did.put("letters", 1000+i)
			}
		}
		first := r.commit(records).pending
		plan := r.judge(0).plan(replay.Request{})
		equal(t, "verdict", plan.Verdict, "candidate_for_human_review")
		span := plan.Spans[0]
		for _, part := range span.Planned {
			did.require(t, part.Reason, part.Offsets)
		}
		equal(t, "parts and place", fmt.Sprint(len(span.Planned), span.Planned[0].Copy.Place), "2 {orders.dlt 0}")
		did.require(t, "letters", span.Planned[0].Copy.Letters)
		did.require(t, "succeeded", span.AlreadySucceeded)
		did.require(t, "filtered", span.Filtered)
		did.require(t, "deferred", span.Deferred)

		// The first spans come again, which is no replay.
		r.pending = first
		for i := range uint64(records) {
			letter, runs := did["dead_lettered"].Contains(i), random.IntN(3)
			if did["succeeded"].Contains(i) && runs > 0 {
				r.poll(i, i+1).ok(i, i+1)
				did.put("again", i)
			}
			if !letter && !did["lost"].Contains(i) {
				continue
			}
			for range runs {
				if letter && random.IntN(2) == 0 {
					r.redrive(i, schema.Failed).redrive(i, schema.OK)
				} else {
					r.poll(i, i+1).do(schema.OpProcess, i, i+1, schema.RolledBack).ok(i, i+1)
				}
			}
			switch {
			case runs == 0 && random.IntN(4) == 0:
				r.poll(i, i+1).do(schema.OpProcess, i, i+1, schema.Filtered)
				did.put("filtered since", i)
			case runs == 0 && letter:
				did.put("waiting", i)
				fallthrough
			default:
				did.put([]string{"remaining", "once", "twice"}[runs], i)
			}
		}
		result := r.judge().verify(plan)
		progress := result.Spans[0]
		equal(t, "outcome", result.Outcome, "incomplete")
		did.require(t, "once", progress.Once)
		did.require(t, "twice", progress.MoreThanOnce)
		did.require(t, "filtered since", progress.Filtered)
		did.require(t, "remaining", progress.Remaining)
		did.require(t, "waiting", progress.Waiting)
		did.require(t, "again", progress.RanAgain)
		states := map[schema.State]schema.Ranges{}
		for _, f := range result.Findings {
			states[f.State] = states[f.State].Union(f.Ranges())
		}
		equal(t, "open", []schema.Range(states[schema.Open]), fmt.Sprint([]schema.Range(did["lost"].Intersect(did["remaining"]))))
		equal(t, "recovered", []schema.Range(states[schema.Recovered]), fmt.Sprint([]schema.Range(did["lost"].Subtract(did["remaining"]))))
	}
}

func TestOnlyWhatCameAfterThePlanCounts(t *testing.T) {
	t.Parallel()
	r := newRig(t, openStore(t), "east")
	plan := r.losing().judge(3).plan(within(2, 6))
	step := func(want string) {
		t.Helper()
		result := r.judge().verify(plan)
		p := result.Spans[0]
		equal(t, "verified", fmt.Sprintf("%s once %s twice %s remaining %s", result.Outcome, list(p.Once), list(p.MoreThanOnce), list(p.Remaining)), want)
	}
	step("incomplete once  twice  remaining 2-5")
	r.poll(2, 6).ok(2, 4)
	step("incomplete once 2-3 twice  remaining 4-5")
	r.ok(4, 6)
	step("complete once 2-5 twice  remaining ")
	r.ok(5, 6)
	step("repeated once 2-4 twice 5 remaining ")
}

func TestOffsetsWithNoRecordDoNotRemainAndExpiredOnesDo(t *testing.T) {
	t.Parallel()
	r := newRig(t, openStore(t), "east")
	plan := r.poll(0, 5).poll(7, 10).ok(0, 3).fail(3, 5).fail(7, 8).ok(8, 10).commit(10).judge(3).plan(within(3, 8))
	equal(t, "remaining at first", list(r.verify(plan).Spans[0].Remaining), "3-7")

	r.do(schema.OpVerified, 5, 7, 0).poll(7, 8).ok(7, 8).sample.LogStart = 4
	result := r.judge().verify(plan)
	p := result.Spans[0]
	equal(t, "verified", fmt.Sprintf("%s once %s no record %s remaining %s gone %s", result.Outcome, list(p.Once), list(p.NoRecord), list(p.Remaining), list(p.Gone)),
		"incomplete once 7 no record 5-6 remaining 3-4 gone 3")
}

func TestWorkInDoubtIsNoSuccess(t *testing.T) {
	t.Parallel()
	r := newRig(t, openStore(t), "east")
	r.poll(0, 4).ok(0, 2).commit(2).sample.LogEnd = 4
	plan := r.judge().plan(within(2, 4))
	doubtful := r.event(schema.OpProcess, 2, 4, schema.OK)
	doubtful.Flags = schema.InDoubt
	r.add(r.stream, schema.Stream{}, doubtful)
	r.do(schema.OpCommit, 4, 4, schema.Unknown).judge()
	equal(t, "remaining", list(r.verify(plan).Spans[0].Remaining), "2-3")
	equal(t, "plan", summary(r.plan(within(2, 4))), "insufficient_evidence in_doubt; 2-3 complete requested 2-3")
	r.sample.Committed = 4
	equal(t, "once the broker has the commit", list(r.judge().verify(plan).Spans[0].Once), "2-3")
}

func TestAPlanForAnotherIncarnationIsRefused(t *testing.T) {
	t.Parallel()
	db := openStore(t)
	for want, change := range map[string]func(*rig){
		`its topic id is "topic-1", and the store has "topic-2"`: func(r *rig) {
			r.sample.Reset, r.sample.TopicID = &schema.LogReset{At: time.Now().UnixNano(), OldEnd: 10}, "topic-2"
		},
		`its cluster id is "cluster-1", and the store has "cluster-2"`: func(r *rig) { r.watchReport.ClusterID = "cluster-2" },
		"the offsets 7 of partition 0 now name other records": func(r *rig) {
			r.sample.Reset = &schema.LogReset{At: time.Now().UnixNano(), From: 6, OldEnd: 10, Truncated: true}
		},
	} {
		r := newRig(t, db, want)
		plan := r.losing().judge(3).plan(replay.Request{})
		change(r)
		_, err := replay.Verify(t.Context(), db, r.judge().config(), plan)
		equal(t, "error", err, "the plan is for another incarnation of the topic: "+want)
	}
}

func TestABrokenFileIsRefusedWithItsPlace(t *testing.T) {
	t.Parallel()
	plan := newRig(t, openStore(t), "east").losing().judge(3).plan(replay.Request{})
	encoded := must.Get(json.Marshal(plan))
	text := string(encoded)
	for _, c := range [][3]string{
		{`"formatVersion":1`, `"formatVersion":2`, "'/formatVersion': value must be 1"},
		{`"startInclusive":"3"`, `"startInclusive":3`, "'/ranges/0/startInclusive': got number, want string"},
		{`"startInclusive":"3"`, `"startInclusive":"8"`, "'/ranges/0': 8 to 8 is not a range"},
		{`"endExclusive":"8"`, `"endExclusive":"9999999999999999999"`, "is not a range"},
		{`"endExclusive":"8"`, `"endExclusive":"7"`, "the planned offsets 7 lie outside"},
		{`"3-4,7"`, `"4-3"`, `"4-3" is not an offset`},
		{`"3-4,7"`, `"3-4"`, "'/ranges/0/planned/0': the count is 3, and 2 offsets"},
		{`"count":"3","offsets":"3-4,7"`, `"count":"0","offsets":""`, "'/ranges/0/planned': no record is planned"},
		{`"cluster":"east",`, "", "missing property 'cluster'"},
		{`"candidate_for_human_review"`, `"approved"`, "'/verdict'"},
		{`"completeness":"complete"`, `"completeness":"unknown"`, "'/ranges/0/completeness'"},
		{`"createdAt":"`, `"createdAt":"on `, "'/createdAt'"},
		{text, "Replay plan for group billing", "it is not the JSON that"},
		{text, text + text, "it is not the JSON that"},
		{text, "", "it is not the JSON that"},
	} {
		_, err := replay.Read(strings.NewReader(strings.Replace(text, c[0], c[1], 1)))
		assert.ErrorContains(t, err, c[2], "with %.40s", c[1])
	}

	// This is how Windows PowerShell saves a command's output.
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text + "\r\n")
	must.Succeed(t, err)
	for _, saved := range []string{utf16, "\ufeff" + text, strings.Replace(text, "{", `{"approvedBy":"payments",`, 1)} {
		again, err := replay.Read(strings.NewReader(saved))
		must.Succeed(t, err)
		equal(t, "plan", summary(again), summary(plan))
	}
}

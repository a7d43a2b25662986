package analyzers

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

func TestDeadLettersRetriesAndTransactions(t *testing.T) {
	defer func(was uint64) { nearby = was }(nearby)
	nearby = 0
	const (
		deferred = "a poll 0-9; a deferred 0 key=k to=retry@5; a ok 1-8; a ok 9 key=k; a commit 10;"
		dead     = "a poll 0; a failed 0 op=x; a dead_lettered 0 forwarding to=dead@5; a commit 1;"
		doubt    = "a poll 0-9; a ok 0-8 doubt; a dead_lettered 9 doubt; a commit 10 unknown;"
	)
	fails := func(n int, rest string) string { return strings.Repeat(rest+";", n) }
	for name, c := range map[string][]string{
		"a dead letter before the commit":      {dead},
		"a dead letter after the commit":       {"a poll 0; a failed 0; a commit 1; a dead_lettered 0 forwarding", "early_commit 0 warning confirmed commit_before_dead_letter"},
		"a crash between them":                 {dead + "a poll 1; a failed 1; a commit 2", "lost 1 critical confirmed commit_before_dead_letter"},
		"a failure that such a group swallows": {dead + "a poll 1-2; a failed 1; a commit 2; a ok 2; a commit 3", "lost 1 critical confirmed swallowed_failure"},
		"a failed write":                       {"a poll 0; a failed 0; a failed 0 forwarding; a commit 1", "lost 0 critical confirmed dead_letter_failed"},
		"a failed write that is retried":       {"a poll 0; a failed 0; a failed 0 forwarding; a dead_lettered 0 forwarding; a commit 1"},
		"a loss that a copy recovers":          {"a poll 0; a failed 0; a commit 1; wait 5m; b ok 3 on=redrive from=0", "lost 0 critical confirmed swallowed_failure recovered"},
		"a stock failure whose copy is read":   {"A stock 0 failed; wait 1s; A commit 1; wait 5m; B stock 3 on=dead from=0"},
		"published twice":                      {"a poll 0; a dead_lettered 0; b poll 0; b dead_lettered 0; b commit 1", "duplicate_dead_letter 0 warning confirmed redelivered"},
		"published twice from a retry topic":   {deferred + "b dead_lettered 5 on=retry from=0; c dead_lettered 5 on=retry from=0", "duplicate_dead_letter 0 warning confirmed redelivered"},
		"a redrive that fails":                 {dead + "b dead_lettered 20 from=0", "duplicate_dead_letter 0 warning confirmed failed_again"},
		"a redrive":                            {dead + "b ok 5 on=dead from=0 op=x"},
		"a redrive under another id":           {dead + "b ok 5 on=dead from=0 op=y", "new_operation 0 warning confirmed changed_id"},
		"two redrives":                         {dead + "a ok 1 from=0; a ok 2 from=0", "duplicate 0 warning confirmed repeated_copy"},
		"a redrive and another group's reader": {dead + "b ok 5 on=dead as=alerts from=0 op=y; a ok 1 from=0"},
		"a retry and a redelivery":             {"a poll 0; a deferred 0 to=retry@5; b poll 0; b ok 0; b commit 1; c ok 5 on=retry as=retriers from=0", "duplicate 0 warning confirmed repeated_copy"},
		"one operation at two offsets":         {"a ok 0 op=x; a ok 1 op=y; a ok 90000 op=x", "duplicate 90000 warning confirmed same_operation"},
		"one operation in two topics":          {"a ok 3 op=x on=refunds; a ok 7 op=x", "duplicate 7 warning confirmed same_operation"},
		"one operation in two groups":          {"a ok 3 op=x as=other; a ok 7 op=x"},
		"an operation that failed first":       {"a failed 0 op=x; a filtered 0 op=x; a ok 1 op=x"},

		"a pool reorders a key":                 {"a poll 0-2; a ok 2 key=k; a ok 1 key=j; a ok 0 key=k; a commit 3", "order_inversion 0 warning confirmed worker_pool"},
		"a pool reorders other keys":            {"a poll 0-2; a ok 2 key=k; a ok 1 key=j; a ok 0 key=i; a commit 3"},
		"a retry topic reorders a key":          {deferred + "wait 5m; b ok 5 on=retry from=0", "order_inversion 0 warning confirmed retry_topic"},
		"on one clock":                          {deferred + "a ok 5 on=retry from=0 key=k", "order_inversion 0 warning confirmed retry_topic"},
		"within the skew":                       {deferred + "wait 59s; b ok 5 on=retry from=0 key=k"},
		"a replay in order":                     {"a poll 0-1; a ok 0 key=k; a ok 1 key=k; wait 5m; b poll 0-1; b ok 0 key=k; b ok 1 key=k; b commit 2", "duplicate 0-1 warning confirmed crash_before_commit"},
		"a handover between clocks":             {"a clock 1m; a poll 0; a ok 0 key=k; a commit 1; b poll 1; b ok 1 key=k; b commit 2"},
		"a replay from before the audit":        {"a poll 5; a ok 5 key=k; a commit 6; wait 5m; b poll 0; b ok 0 key=k"},
		"a first success that may be in a hole": {"a poll 0-1; a hole; a ok 1 key=k; wait 5m; b poll 0; b ok 0 key=k; b commit 1"},
		"a key whose next record takes many attempts": {
			"a poll 0-9; a deferred 0 key=k; a ok 1-8;" + fails(5, "a failed 9 key=k") + "a ok 9 key=k; a poll 10-99; a ok 10-99; wait 5m; b ok 5 on=retry from=0",
			"order_inversion 0 warning confirmed retry_topic",
		},
		"a key whose next records wait too": {
			"a poll 0-9; a deferred 0 key=k; a ok 1-2; a deferred 3 key=k; a deferred 4 key=k; a deferred 5 key=k; a deferred 6 key=k; a deferred 7 key=k; a ok 8 key=k;" +
				"a poll 50-99; a ok 50-99; wait 5m; b ok 5 on=retry from=0", "order_inversion 0 warning confirmed retry_topic",
		},

		"ten attempts and a dead letter": {"a poll 0;" + fails(10, "a failed 0") + "a dead_lettered 0 forwarding; a commit 1"},
		"eleven attempts":                {"a poll 0;" + fails(10, "a failed 0") + "a ok 0; a commit 1", "retry_amplification 0 warning confirmed over_budget"},
		"eleven over two topics":         {"a poll 0;" + fails(5, "a failed 0") + "a deferred 0; a commit 1;" + fails(4, "b failed 5 on=retry from=0") + "b ok 5 on=retry from=0", "retry_amplification 0 warning confirmed over_budget"},
		"eleven at the copy":             {"a deferred 0;" + fails(11, "b failed 5 on=retry from=0"), "retry_amplification 0 warning confirmed over_budget"},

		"ten attempts and another group's alert":   {"a poll 0;" + fails(10, "a failed 0") + "a dead_lettered 0 forwarding to=dead@5; a commit 1; b ok 5 on=dead as=alerts from=0"},
		"the same from stock spans":                {fails(10, "A stock 0 failed; wait 1s") + "A commit 1; B stock 5 on=dead as=alerts from=0"},
		"an alert after the key's next record":     {"a poll 0-1; a dead_lettered 0 key=k; a ok 1 key=k; a commit 2; a ok 5 on=dead as=alerts from=0 key=k"},
		"an alert on the key's next record":        {"a poll 0-1; a deferred 0 key=k; a dead_lettered 1 key=k; a ok 5 on=dead as=alerts from=1 key=k; a ok 5 on=retry from=0"},
		"an alert on a repeated operation":         {"a ok 0 op=x; a dead_lettered 1 op=x; b ok 5 on=dead as=alerts from=1 op=x"},
		"a first success that a kill may hide":     {"a poll 0-1; a failed 0 key=k; b poll 0-1; b ok 1 key=k; b ok 0 key=k; b commit 2", "order_inversion 0 warning probable later_delivery"},
		"a swallower that lives on":                {dead + "a poll 1; a failed 1; a commit 2; wait 5m; a poll 0 on=refunds", "lost 1 critical confirmed swallowed_failure"},
		"ten attempts and an alert that is redone": {"a poll 0;" + fails(10, "a failed 0") + "b ok 5 on=dead as=alerts from=0 doubt; b poll 5 on=dead as=alerts; b ok 5 on=dead as=alerts from=0"},
		"a success that may be an alert":           {"a poll 0-1; a deferred 0 key=k; a ok 1 key=k; a commit 2; a ok 5 on=retry as=others from=0", "order_inversion 0 warning probable retry_topic"},
		"a redrive in doubt":                       {dead + "a ok 1 from=0; a ok 2 from=0 doubt", "duplicate 0 warning probable repeated_copy"},
		"a replay of a transaction that held": {
			"a poll 0; a ok 0 key=k doubt; a commit 1 unknown; a poll 1; a ok 1 key=k; a commit 2; wait 5m; a poll 0; a ok 0 key=k", "duplicate 0 warning confirmed failed_commit",
		},

		"a transaction with no answer":           {doubt},
		"that held":                              {doubt + "b poll 10; b ok 10; b commit 11"},
		"that aborted":                           {doubt + "b poll 0-9; b ok 0-8; b dead_lettered 9; b commit 10"},
		"that aborted, between clocks":           {doubt + "b clock -50s; b poll 0-9; b ok 0-8; b dead_lettered 9; b commit 10"},
		"that aborted and is being redone":       {doubt + "b poll 0-9"},
		"that the same instance redoes in parts": {doubt + "a poll 0-4; a ok 0-4; a commit 5; a poll 5-9; a ok 5-9; a commit 10"},
		"that aborted, and is then swallowed":    {doubt + "wait 5m; b poll 0-9; b ok 0-8; b failed 9; b commit 10; b close", "lost 9 critical confirmed swallowed_failure"},
	} {
		t.Run(name, func(t *testing.T) { play(c[0]).expect(t, testConfig, c[1:]...) })
	}
}

func TestALateOvertakerFindsTheRecordThatItPassed(t *testing.T) {
	defer func(was uint64) { nearby = was }(nearby)
	nearby = 0
	history := play("a poll 0-9; a deferred 0 key=k; a ok 1-8; a ok 9 key=k; a poll 10-99; a ok 10-99; wait 5m; b ok 5 on=retry from=0")
	history.batches = append(slices.Delete(slices.Clone(history.batches), 3, 4), history.batches[3])
	history.expect(t, testConfig, "order_inversion 0 warning confirmed retry_topic")
}

func TestAPackedSpanCanHoldSeveralAttemptsAtOneRecord(t *testing.T) {
	history := play(strings.Repeat("A failed 0;", 11))
	for _, batch := range history.batches {
		batch.Chunks[0].Events[0].SpanID = [8]byte{1}
	}
	history.batches = append(history.batches, history.batches...)
	live := history.expect(t, testConfig, "retry_amplification 0 warning confirmed over_budget")
	if summary := live.all()[0].Summary; !strings.Contains(summary, " 11 attempts") {
		t.Errorf("a resent span is counted again: %s", summary)
	}
}

// Nothing tells a kill before a group's first dead letter from a swallowed failure.
func TestTheAdviceOnASwallowedFailureFitsAKillToo(t *testing.T) {
	live := play("a poll 0; a failed 0; a commit 1").expect(t, testConfig, "lost 0 critical confirmed swallowed_failure")
	if advice := live.all()[0].Advice; !strings.Contains(advice, "acknowledged its dead letter") || !strings.Contains(advice, "kill") {
		t.Error(advice)
	}
}

func TestAGroupSetsItsRetryBudgetAndDeadline(t *testing.T) {
	config := testConfig
	config.Policy = func(schema.Stream) schema.Policy {
		return schema.Policy{RetryBudget: 2, RetryDeadline: 10 * time.Minute}
	}
	play("a failed 0; a failed 0; a ok 0; a failed 1; wait 11m; a ok 1; a failed 2; wait 9m; a ok 2; a dead_lettered 3; wait 1h; a ok 0 on=dead from=3").
		expect(t, config, "retry_amplification 0 warning confirmed over_budget", "retry_amplification 1 warning confirmed past_deadline")
}

func TestATransactionIsInDoubtUntilTheBrokerOrAnOwnerSettlesIt(t *testing.T) {
	const doubt = "a poll 0-9; a ok 0-9 doubt; a commit 10 unknown;"
	for want, history := range map[string]*script{
		"10 in_doubt ok":          play(doubt).broker(0, 0, 10),
		"0 processed ok":          play(doubt).broker(10, 0, 10),
		"0 processed ok ":         play(doubt + "b poll 10"),
		"0 pending rolled_back":   play(doubt + "b poll 0-9"),
		"0 processed rolled_back": play(doubt + "b poll 0-9; b ok 0-9; b commit 10"),
	} {
		a := Check(testConfig, history.whole())
		story := Tell(a.Coverage(), 3, history.whole().Chunks, nil)
		if got := fmt.Sprint(a.Coverage()[0].InDoubt, " ", story.Verdict, " ", story.Steps[1].Outcome); got != strings.TrimSpace(want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestARecordIsOwedAtItsCopy(t *testing.T) {
	copies := func(start uint64) change {
		return func(s *schema.Sample) {
			s.Copies = []schema.CopyLog{{Place: schema.Place{Topic: "dead"}, LogStart: start, Settings: &schema.TopicSettings{Retention: 4 * time.Hour, RetentionBytes: -1}}}
		}
	}
	parked := func() *script {
		return play("a poll 0-2; a dead_lettered 0 to=dead@5; a dead_lettered 1 to=dead@6; wait 2h; a dead_lettered 2 to=dead@7; a commit 3").broker(3, 3, 3, copies(0))
	}
	live := parked().expect(t, testConfig)
	owed := live.auditor.Coverage()[0].Owed
	if len(owed) != 1 || owed[0].Reason != "dead_lettered" || owed[0].Records != 3 || owed[0].Copy.Topic != "dead" || owed[0].Clocks[0].Deadline.Sub(scriptTime).Round(time.Second) != 4*time.Hour {
		t.Errorf("owed: %+v", owed)
	}
	if asked := live.auditor.Questions(); len(asked) != 1 || !slices.Equal(asked[0].Copies, []schema.Place{{Topic: "dead"}}) {
		t.Errorf("asked: %+v", asked)
	}
	parked().then("wait 61m").expect(t, testConfig, "replay_expiring 0-1 warning probable retention_time")
	parked().then("wait 61m").broker(3, 3, 3, copies(6)).expect(t, testConfig, "replay_expired 0 critical probable retention_time", "replay_expiring 1 warning probable retention_time")
	parked().then("wait 61m; b ok 5 on=dead from=0").broker(3, 3, 3, copies(7)).expect(t, testConfig, "replay_expired 1 critical confirmed retention_time")
}

func TestStoryFollowsARecordThroughItsCopies(t *testing.T) {
	history := play("c clock -50s; a poll 0; a failed 0; a deferred 0 forwarding to=retry@5; a commit 1; b failed 5 on=retry from=0;" +
		"b dead_lettered 5 forwarding on=retry from=0 to=dead@7")
	tell := func(topic string, offset uint64) Story {
		whole, stream := history.whole(), testStream
		stream.Topic = topic
		return Tell([]schema.Coverage{{Stream: stream, Skew: time.Minute}}, offset, whole.ByStream()[stream], nil)
	}
	if story := tell("orders", 0); story.Verdict != VerdictDeadLettered {
		t.Errorf("before the redrive, the verdict is %s", story.Verdict)
	}
	history.then("c ok 7 on=dead from=0")
	var got []string
	for _, step := range tell("orders", 0).Steps {
		line := fmt.Sprint(step.Delivery, step.Instance, " ", step.Op, " ", step.Outcome)
		for _, record := range []*schema.Record{step.At, step.Copy} {
			if record != nil {
				line += fmt.Sprint(" ", record.Topic, record.Offset)
			}
		}
		got = append(got, line)
	}
	want := []string{"1a poll ", "1a process failed", "1a forward deferred retry5", "1a commit ok", "2b process failed retry5", "2b forward dead_lettered retry5 dead7", "3c process ok dead7"}
	if !slices.Equal(got, want) || tell("orders", 0).Verdict != VerdictProcessed {
		t.Errorf("got %q", got)
	}
	if origin := tell("dead", 7).Origin; origin == nil || *origin != (schema.Record{Stream: testStream}) {
		t.Errorf("the dead letter's origin is %v", origin)
	}
}

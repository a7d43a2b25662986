package analyzers

import (
	"testing"
)

func TestVerdictsFromSpans(t *testing.T) {
	for name, c := range map[string]struct {
		steps string
		want  []string
	}{
		"silence after a commit is a probable loss": {
			"a poll 0-9; a commit 10; a ok 0-3",
			[]string{"early_commit 0-3 warning confirmed commit_before_process", "lost 4-9 critical probable commit_before_process"},
		},
		"a clean close confirms it": {
			"a poll 0-9; a ok 0-3; a commit 10; a close",
			[]string{"lost 4-9 critical confirmed commit_before_process"},
		},
		"one instance, two faults": {
			"a poll 0-9; a failed 0; a ok 1-3; a commit 10",
			[]string{"lost 0 critical confirmed swallowed_failure", "lost 4-9 critical probable commit_before_process"},
		},
		"a rollback after the commit": {
			"a poll 4; a commit 5; a rolled_back 4",
			[]string{"lost 4 critical confirmed swallowed_failure"},
		},
		"an unanswered commit proves less": {
			"a poll 0-1; a commit 2 unknown; a ok 0; a failed 1",
			[]string{"early_commit 0 warning probable commit_before_process", "lost 1 critical probable swallowed_failure"},
		},
		"an unanswered commit did not land if the records are read again": {
			"a poll 0-1; a commit 2 unknown; wait 5m; b poll 0-1; b ok 0-1; b commit 2", nil,
		},
		"a partial replay": {
			"a poll 0-9; a failed 0-9; a commit 10; wait 1h; b poll 0-3; b ok 0-3",
			[]string{"lost 0-3 critical confirmed swallowed_failure recovered", "lost 4-9 critical confirmed swallowed_failure"},
		},
		"a cover that is taken back at once": {
			"a poll 0-9; a ok 0-2; a commit 10; a commit 3",
			[]string{"rewind 3-9 warning confirmed stale_commit"},
		},
		"a cover that is taken back and given again": {
			"a poll 0-9; a ok 0-2; a commit 10; a commit 3; a commit 10",
			[]string{"rewind 3-9 warning confirmed stale_commit", "lost 3-9 critical probable commit_before_process"},
		},
		"a cover that is taken back before the hand-over": {
			"a commit 10; wait 5m; a commit 0; wait 5m; a poll 0-2; a ok 0",
			[]string{"rewind 0-9 warning confirmed stale_commit"},
		},
		"a holder that goes back for what it lost": {
			"a poll 0; a failed 0; a commit 1; a commit 0; a poll 0; a ok 0; a commit 1",
			[]string{"rewind 0 warning confirmed stale_commit", "lost 0 critical confirmed swallowed_failure recovered"},
		},
		"a replay within the skew bound": {
			"a poll 0-2; a commit 3; a ok 0; a failed 1; wait 5s; b poll 0-1; b ok 0-1; b commit 2",
			[]string{
				"early_commit 0 warning confirmed commit_before_process", "duplicate 0 warning confirmed rewind",
				"lost 1 critical confirmed swallowed_failure recovered", "lost 2 critical probable commit_before_process",
			},
		},
		"a handover and back that looks like one": {
			"b clock 50s; a poll 0-9; a ok 0-4; a commit 5; b poll 5-9; b ok 5-9; b commit 10; a commit 10", nil,
		},
		"one swallowing handler on two instances": {
			"a poll 0; a failed 0; a commit 1; b poll 1; b failed 1; b commit 2",
			[]string{"lost 0-1 critical confirmed swallowed_failure"},
		},
		"a rewind from an answered commit and an unanswered one": {
			"a commit 8; a commit 9 unknown; a commit 5",
			[]string{"rewind 5-7 warning confirmed stale_commit", "rewind 8 warning probable stale_commit"},
		},
		"workers that start out of order after a commit": {
			"a commit 3; a ok 1; a ok 0; a ok 2",
			[]string{"early_commit 0-2 warning confirmed commit_before_process"},
		},
		"an agent's span around an explicit failure": {
			"a poll 0; a stock 0; a failed 0; a commit 1",
			[]string{"lost 0 critical confirmed swallowed_failure"},
		},
		"the silent tail of a sound consumer": {
			"a poll 0-9; a ok 0-4; wait 45s; b poll 10; b ok 10; b commit 11",
			[]string{"blind_spot 5-9 info probable silent_tail"},
		},
		"the silent tail of a group that commits early": {
			"a poll 0-9; a ok 0-4; wait 45s; b poll 10; b commit 11; b ok 10",
			[]string{"lost 5-9 critical probable silent_tail", "early_commit 10 warning confirmed commit_before_process"},
		},
		"a partition that comes back after an owner who left no spans": {
			"a poll 0-9; a ok 0-4; a commit 5; a release 10; wait 45s; a poll 10; a ok 10; a commit 11; a close",
			[]string{"blind_spot 5-9 info probable silent_tail"},
		},
		"a hole before the failure hides nothing": {
			"a poll 0; a hole; a failed 0; a commit 1",
			[]string{"lost 0 critical confirmed swallowed_failure"},
		},
		"nor does one an hour later": {
			"a poll 0; a failed 0; a commit 1; wait 1h; a poll 1; a hole; a poll 2; a ok 1-2",
			[]string{"lost 0 critical confirmed swallowed_failure"},
		},
		"evidence that the exporter dropped": {
			"a poll 0; a ok 0; a hole; a dropped 1-5; a poll 6; a ok 6; a commit 7",
			[]string{"blind_spot 1-5 info probable missing_spans"},
		},
		"spans that show only receipt": {
			"A poll 0; A poll 1; A commit 2",
			[]string{"blind_spot 0-1 info probable receipt_only"},
		},
		"a commit inside a stock span is undecided": {"A stock 0; A commit 1; A stock 1; A commit 2", nil},
		"a commit before a stock span is early": {
			"A commit 2; A stock 0; wait 1s; A stock 1",
			[]string{"early_commit 0-1 warning confirmed commit_before_process"},
		},
		"a kill inside a stock span that holds its commit": {
			"A poll 0-1; A stock 0; A commit 1; wait 1s; A commit 2",
			[]string{"blind_spot 1 info probable unseen_records"},
		},
		"a stock failure may have been dead-lettered": {
			"A stock 0 failed; wait 1s; A commit 1",
			[]string{"lost 0 warning probable swallowed_failure"},
		},
		"a repeat may be a retry where failures never show": {
			"A stock 0 opaque; wait 1s; A stock 0 opaque",
			[]string{"duplicate 0 info probable repeated_attempt"},
		},
		"a seek back to records from before the audit": {"a poll 100; a ok 100; a commit 101; a poll 50-59; a ok 50-54", nil},
		"the same without polls":                       {"A ok 100; A commit 101; A ok 50-54", nil},
		"duplicate after a crash": {
			"a poll 0-4; a ok 0-4; b clock -50s; b poll 0-4; b ok 0-4; b commit 5",
			[]string{"duplicate 0-4 warning confirmed crash_before_commit"},
		},
		"duplicate after a rebalance": {
			"a poll 0-4; a ok 0-4; a release 5; b poll 0-4; b ok 0-4; b commit 5",
			[]string{"duplicate 0-4 warning confirmed rebalance"},
		},
		"duplicate after a failed commit": {
			"a poll 0-4; a ok 0-4; a commit 5 failed; b poll 0-4; b ok 0-4; b commit 5",
			[]string{"duplicate 0-4 warning confirmed failed_commit"},
		},
		"duplicate after an off-by-one commit": {
			"a poll 0-4; a ok 0-4; a commit 4; a close; b poll 4-5; b ok 4-5; b commit 5",
			[]string{"duplicate 4 warning confirmed off_by_one_commit"},
		},
		"duplicate after a rewind": {
			"a poll 0-4; a ok 0-4; a commit 5; a commit 2; b poll 2-4; b ok 2-4; b commit 5",
			[]string{"duplicate 2-4 warning confirmed rewind", "rewind 2-4 warning confirmed stale_commit"},
		},
		"a range of 2^62 offsets": {
			"a poll 0-4611686018427387903; a ok 0-9; a commit 4611686018427387904; a close",
			[]string{"lost 10-4611686018427387903 critical confirmed commit_before_process"},
		},
		"the highest offset": {
			"a poll 9223372036854775807; a commit 9223372036854775808; a ok 9223372036854775807",
			[]string{"early_commit 9223372036854775807 warning confirmed commit_before_process"},
		},
		"work that outlives a release": {
			"a poll 5-9; a release 10; b poll 5-9; b ok 5-9; a ok 5-9; b commit 10",
			[]string{"concurrent_owners 5-9 warning probable zombie", "duplicate 5-9 warning confirmed rebalance"},
		},
		"work that overlaps by more than the skew": {
			"a poll 5-9; wait 5m; b poll 5-9; b ok 5-9; b commit 10; wait 5m; a ok 5-9; a commit 10 failed",
			[]string{"concurrent_owners 5-9 warning confirmed zombie", "duplicate 5-9 warning confirmed failed_commit"},
		},
	} {
		t.Run(name, func(t *testing.T) { play(c.steps).expect(t, testConfig, c.want...) })
	}
}

package analyzers

import (
	"testing"
	"time"
)

func TestJournalOfAKilledInstance(t *testing.T) {
	const (
		committedFirst = "a poll 0-9; a commit 10; a ok 0-3; "
		early          = "early_commit 0-3 warning confirmed commit_before_process"
		inFlight       = "a poll 0-9; a commit 10 unknown; a killed; "
		lostInFlight   = "lost 0-9 critical probable commit_before_process"
		lostForSure    = "lost 0-9 critical confirmed commit_before_process"
	)
	for name, c := range map[string]struct {
		history *script
		want    []string
	}{
		"without one": {play(committedFirst), []string{early, "lost 4-9 critical probable commit_before_process"}},
		"a handler was running": {play(committedFirst + "a running 4; a killed"),
			[]string{early, "lost 4 critical probable handler_running", "lost 5-9 critical confirmed commit_before_process"}},
		"any handler may have been":   {play(committedFirst + "a running; a killed"), []string{early, "lost 4-9 critical probable commit_before_process"}},
		"the list of them is missing": {play(committedFirst + "a hole; a killed"), []string{early, "blind_spot 4-9 info probable missing_spans"}},
		"a retry was running":         {play("a poll 0; a commit 1; a failed 0; a running 0; a killed"), []string{"lost 0 critical probable handler_running"}},
		"a retry may have been":       {play("a poll 0; a commit 1; a failed 0; a running; a killed"), []string{"lost 0 critical probable swallowed_failure"}},
		"it was running in an earlier owner": {play("a poll 0-9; a running 0; a killed; b poll 0-9; b commit 10; b killed"),
			[]string{"lost 0 critical probable handler_running", "lost 1-9 critical confirmed commit_before_process"}},
		"a sound consumer": {play("a poll 0-9; a ok 0-3; a running 4-5; a killed; b poll 0-9; b ok 0-9; b commit 10"),
			[]string{"duplicate 0-3 warning confirmed crash_before_commit", "duplicate 4-5 info probable handler_running"}},
		"a sound consumer with no successor": {play("a poll 0-9; a ok 0-3; a running 4; a killed"), nil},
		"it comes after the successor's spans": {play("a poll 0-9; b poll 0-9; b ok 0-9; b commit 10; wait 5m; a clock -5m; a ok 0-3; a killed"),
			[]string{"duplicate 0-3 warning confirmed crash_before_commit"}},

		"a commit in flight":                {play(inFlight), []string{lostInFlight}},
		"the broker stored it":              {play(inFlight).broker(10, 0, 20), []string{lostForSure}},
		"the broker got there much later":   {play(inFlight+"wait 1m").broker(10, 0, 20), []string{lostInFlight}},
		"the next owner went on above it":   {play(inFlight + "b poll 10-19; b ok 10-19; b commit 20"), []string{lostForSure}},
		"the next owner's spans have holes": {play(inFlight + "b hole; b poll 10-19; b ok 10-19; b commit 20"), []string{lostInFlight}},
		"an early one landed":               {play("a poll 0-3; a commit 4 unknown; a ok 0-3; a killed; b poll 4-9"), []string{early}},
		"an early one did not": {play("a poll 0-3; a commit 4 unknown; a ok 0-3; a killed; b poll 0-9; b ok 0-9; b commit 10"),
			[]string{"early_commit 0-3 warning probable commit_before_process", "duplicate 0-3 warning confirmed failed_commit"}},
		"the next owner read them again": {play(inFlight + "b poll 0-9; b ok 0-9; b commit 10"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			c.history.expect(t, Config{Skew: time.Minute, Grace: time.Minute}, c.want...)
		})
	}
}

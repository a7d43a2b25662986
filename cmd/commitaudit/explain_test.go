package main

import (
	"strings"
	"testing"

	"github.com/commitaudit/commitaudit/test/rig"
)

func TestExplainListsTheKindsAndTellsOfEach(t *testing.T) {
	u := newUser(t)
	rig.Contains(t, u.ok("explain"), "early_commit", "new_operation", "critical")
	for _, typed := range []string{"early_commit", " Early-Commit", "early commit"} {
		rig.Contains(t, strings.Join(strings.Fields(u.ok("explain", typed)), " "), "early_commit (warning)", "Cause: highest_offset_wins", "Advice: ", "at-most-once")
	}
	u.fails(`"loss" is no kind of finding. The kinds are early_commit, lost,`, "explain", "loss")
}

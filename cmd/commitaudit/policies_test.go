package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/rig"
)

// verdicts gives a group's findings as "kind offsets severity", in alphabetical order.
func verdicts(result render.Audit, group string) string {
	var all []string
	for _, f := range result.Findings {
		if f.Group == group {
			all = append(all, fmt.Sprint(f.Kind, " ", f.Ranges, " ", f.Severity))
		}
	}
	slices.Sort(all)
	return strings.Join(all, "; ")
}

// stockFailure is a failed attempt as a stock agent reports it: by its status, with no outcome.
func stockFailure(group string) string {
	attempt := newScript(group, noon).span(schema.OperationProcess, offsets(4, 5)).String()
	return strings.Replace(attempt, `"spanId"`, `"status":{"code":2},"spanId"`, 1) + newScript(group, noon.Add(time.Minute)).commit(5).String()
}

func TestEachPolicyAppliesToItsGroupAlone(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_FAIL_ON=never")
	later := noon.Add(time.Hour)
	lose := func(group string) string { return losing(group, noon) }
	repeat := func(group string) string { return repeating(group, noon) }
	stall := func(group string) string {
		stuck := waiting(group, later, 10, 20, noon)
		stuck.WaitingSince = later.Add(-10 * time.Minute).UnixNano()
		return sound(group) + u.observed(stuck)
	}
	expire := func(group string) string {
		gone := sampled(group, later, 0, 20)
		gone.Gone = schema.OffsetsExpired
		return sound(group) + u.observed(waiting(group, noon.Add(time.Minute), 10, 20, noon), gone)
	}
	cases := []struct {
		policy        string
		history       func(group string) string
		without, with string
	}{
		{"at-most-once: true", lose, "lost 7-9 critical", "lost 7-9 info"},
		{"at-most-once: true", repeat, "duplicate 0-4 warning", "duplicate 0-4 warning"},
		{"idempotent-sink: true", repeat, "duplicate 0-4 warning", "duplicate 0-4 info"},
		{"idempotent-sink: true", lose, "lost 7-9 critical", "lost 7-9 critical"},
		{"external-checkpoints: true", stall, "stalled 10-19 warning", "stalled 10-19 info"},
		{"dead-letter-topic: orders.dead", stockFailure, "lost 4 warning", "lost 4 info"},
		{"dead-letter-topic: orders.dead", lose, "lost 7-9 critical", "lost 7-9 critical"},
		{"reset-policy: earliest", expire, "replay_expired 10-19 critical", ""},
		{"stall-after: 1h", stall, "stalled 10-19 warning", ""},
		{"replays: [{topic: orders, start: 2, end: 9}]", repeat, "duplicate 0-4 warning", "duplicate 0-1 warning; duplicate 2-4 info"},
		{"replays: [{topic: orders, partition: 1}, {topic: payments}]", repeat, "duplicate 0-4 warning", "duplicate 0-4 warning"},
		{"replays: [{topic: orders, from: 2025-03-01, until: 2025-03-02}]", repeat, "duplicate 0-4 warning", "duplicate 0-4 info"},
		{"replays: [{topic: orders, until: 2025-03-01}]", repeat, "duplicate 0-4 warning", "duplicate 0-4 warning"},
		{"cluster: elsewhere, at-most-once: true", lose, "lost 7-9 critical", "lost 7-9 critical"},
	}
	history, config := "", "clusters: [{name: elsewhere}]\ngroups:\n"
	for i, c := range cases {
		history += c.history(fmt.Sprint("with-", i)) + c.history(fmt.Sprint("without-", i))
		config += fmt.Sprintf("  - {match: with-%d, %s}\n", i, c.policy)
	}
	for _, command := range [][]string{{"check"}, {"import", "--data", "data"}} {
		result := u.audit(append(command, u.write("history", history), "--config", u.write("config.yaml", config))...)
		for i, c := range cases {
			assert.Equal(t, c.with, verdicts(result, fmt.Sprint("with-", i)), command[0]+" with "+c.policy)
			assert.Equal(t, c.without, verdicts(result, fmt.Sprint("without-", i)), command[0]+" without "+c.policy)
		}
	}
}

func TestAPolicyDecidesTheExitCodeAndIsNamed(t *testing.T) {
	u := newUser(t)
	history := u.write("history", losing("metrics.cpu", noon))
	u.exits(1, "check", history)
	rig.Contains(t, u.ok("check", history, "--config", u.write("config.yaml", `groups: [{match: "metrics.*", at-most-once: true}]`)), "7-9", "at-most-once")
	u.fails("at-most-twice", "check", history, "--config", u.write("bad.yaml", `groups: [{match: "*", at-most-twice: true}]`))
}

func TestAServiceCanBeGivenItsGroup(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_FAIL_ON=never")
	groupless := strings.ReplaceAll(losing("named", noon), schema.AttrGroup, "unrelated")
	file := u.write("spans.jsonl", groupless+losing("other", noon))
	config := u.write("audit.yaml", "services:\n  - {match: '*', group: billing}\n")
	result := u.audit("check", file, "--config", config)
	assert.Equal(t, "lost 7-9 critical", verdicts(result, "billing"), "the mapped group")
	assert.Equal(t, "lost 7-9 critical", verdicts(result, "other"), "a group that spans name")
}

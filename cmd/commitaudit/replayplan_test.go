package main

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

func TestAPlanWithoutTheBrokerHasTheAgreedFields(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_CLICKHOUSE=" + enginetest.DSN(t))
	const group = "bill\x1b[2Jing"
	id := u.audit("import", u.write("spans", losing(group, noon))).Findings[0].ID
	for _, args := range [][]string{
		{"--group", group, "--topic", "orders"},
		{"--finding", id},
		{"--group", group, "--topic", "orders", "--partition", "0", "--start", "7", "--end", "10"},
	} {
		var plan map[string]any
		u.decode(&plan, append([]string{"replay-plan"}, args...)...)
		span := plan["ranges"].([]any)[0].(map[string]any)
		fields, err := json.Marshal([]any{
			plan["formatVersion"], plan["sourceIncarnation"], plan["intentPolicy"], plan["verdict"], plan["stopConditionIds"].([]any)[0], plan["verificationIds"].([]any)[0],
			span["partition"], span["startInclusive"], span["endExclusive"], span["isolation"], span["completeness"],
		})
		must.Succeed(t, err)
		assert.Equal(t, `[1,{"cluster":"default","topic":"orders"},"preserve-original","insufficient_evidence","end_of_range","none_remain",0,"7","10","unknown","unknown"]`,
			string(fields), args[0])
	}
	shown := u.ok("replay-plan", "--finding", id, "--rate", "0.5", "--format", "text")
	rig.Contains(t, shown, `group bill\x1b[2Jing`, "7-9 (3), confirmed finding "+id, "0.5 a second (as given), 6 s", "6 unknown clocks may end sooner")

	for want, flags := range map[string]string{
		"give one --group and one --topic": "--group a --group b --topic orders",
		`no evidence of group "nobody"`:    "--group nobody --topic orders",
		"need --partition":                 "--group g --topic t --start 1 --end 2",
		"must be used together":            "--group g --topic t --partition 0 --start 1",
		"are no range":                     "--group g --topic t --partition 0 --start 2 --end 2",
		"can't be used together":           "--finding a --verify b",
		"the other flags rule out":         "--topic payments --finding " + id,
		"no finding with the id":           "--finding none",
		"--rate takes":                     "--finding a --rate NaN",
		"spans: it is not the JSON":        "--verify spans",
	} {
		u.fails(want, strings.Fields("replay-plan "+flags)...)
	}
}

func TestVerifyingRecoversFindingsWhereNoServeRuns(t *testing.T) {
	dsn := enginetest.DSN(t)
	u := newUser(t).with("COMMITAUDIT_CLICKHOUSE=" + dsn)
	u.write("lenient.yaml", "groups: [{match: billing, at-most-once: true}]")
	id := u.audit("import", u.write("spans", losing("billing", noon)), "--config", "lenient.yaml").Findings[0].ID
	u.write("plan.json", u.ok("replay-plan", "--finding", id, "--format", "json"))
	shown, _ := u.exits(exitFindings, "replay-plan", "--verify", "plan.json")
	rig.Contains(t, shown, "Outcome: incomplete", "remaining                 7-9 (3)", "open")
	u.fails("the other flags rule out", "replay-plan", "--verify", "plan.json", "--group", "shipping")
	u.fails("is --data right?", "replay-plan", "--verify", "plan.json", "--data", "typo")
	assert.False(t, u.has("typo"), "a folder was made")
	assert.Equal(t, schema.Info, u.audit("findings").Findings[0].Severity, "severity after a verification with no policy")

	// The spans are stored and not judged, as when serve is killed.
	db, err := store.Open(t.Context(), dsn)
	must.Succeed(t, err)
	defer db.Close()
	receive := func(spans *script) {
		_, err := otlp.ReadFile("spans", strings.NewReader(spans.String()), func(batch schema.Batch) error { return db.Append(t.Context(), batch) })
		must.Succeed(t, err)
	}
	replay := newScript("billing", noon.Add(time.Hour)).by("worker-2").poll(7, 10).process(7, 10, "ok").commit(10)
	receive(replay)
	assert.Equal(t, schema.Open, u.audit("findings").Findings[0].State, "state before")
	rig.Contains(t, u.ok("replay-plan", "--verify", "plan.json"), "Outcome: complete", "processed once            7-9 (3)", id+" lost", "recovered")
	assert.Equal(t, schema.Recovered, u.audit("findings", "--kind", "lost").Findings[0].State, "state after")
	u.fails("is recovered, so there is nothing to plan for", "replay-plan", "--finding", id)

	receive(replay.poll(9, 10).process(9, 10, "ok"))
	shown, _ = u.exits(exitFindings, "replay-plan", "--verify", "plan.json")
	rig.Contains(t, shown, "Outcome: repeated", "processed more than once  9 (1)")
}

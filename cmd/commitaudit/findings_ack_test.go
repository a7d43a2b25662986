package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/rig"
)

func TestAnAcknowledgedLossIsOpenAgainOnceItGrows(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_DATA=data")
	release := u.keepEngine()
	history := newScript("billing", noon).poll(0, 10).process(0, 7, "ok").process(7, 10, "failed").commit(10)
	id := u.audit("import", u.write("spans", history.String())).Findings[0].ID
	rig.Contains(t, u.ok("--help"), "List the findings in the store", "Record a person's decision")
	u.fails("--note", "findings", "ack", id)
	u.fails("--note is empty", "findings", "ack", id, "--note", " ")
	u.fails("up to 4000", "findings", "ack", id, "--note", strings.Repeat("é", 4001))
	u.fails("no finding with the id", "findings", "ack", "it's", "--note", "n")

	const note = "=refunded 'by hand'; \x1b[31m?\n$1"
	rig.Contains(t, u.ok("findings", "ack", id, "--note", "first"), "acknowledged", ": first")
	if shown := u.ok("findings", "ack", id, "--note", note, "--by", "oncall"); strings.Contains(shown, "\x1b") || !strings.Contains(shown, "by oncall") {
		t.Errorf("got %q", shown)
	}
	assert.Contains(t, u.ok("findings", "--format", "csv"), "'=refunded")

	// Each import has a new engine and a new analysis. This one recovers one record, which revises the finding.
	release()
	release = u.keepEngine()
	u.ok("import", u.write("spans", history.poll(9, 10).process(9, 10, "ok").commit(10).String()))
	assert.Empty(t, brief(u.audit("findings", "--state", "open")), "open")
	decided := u.audit("findings", "--state", "all").Findings[0]
	if decided.ID != id || decided.State != schema.Acknowledged || decided.Ranges.String() != "7-8" || decided.Acknowledgement.Note != note {
		t.Errorf("got %+v", decided)
	}
	u.fails("is recovered", "findings", "ack", u.audit("findings", "--state", "recovered").Findings[0].ID, "--note", "n")

	// Two records before, and three now: no more than were acknowledged, but one is new.
	release()
	u.ok("import", u.write("spans", history.poll(10, 11).process(10, 11, "failed").commit(11).String()))
	open := u.audit("findings", "--state", "open")
	assert.Equal(t, "billing lost 7-8, 10", brief(open), "open")
	assert.Equal(t, id, open.Findings[0].ID, "id")
}

func TestAMistypedFolderGetsNoStore(t *testing.T) {
	u := newUser(t)
	_, notes := u.exits(0, "findings", "--data", "typo")
	assert.Contains(t, notes, "is --data right?")
	for _, folder := range []string{"typo", "."} {
		u.fails("is --data right?", "findings", "ack", "9f2c41d07ab3", "--note", "n", "--data", folder)
	}
	assert.False(t, u.has("typo") || u.has("commitaudit-engine"), "a folder was made")
	u.fails("serve and import set it up", "findings", "ack", "9f2c41d07ab3", "--note", "n", "--clickhouse", enginetest.DSN(t))
}

package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAnExportIsJudgedAsItsSourceWas(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_DATA=data", "COMMITAUDIT_FAIL_ON=never")
	u.keepEngine()
	u.fails("no evidence", "export")
	later := noon.Add(time.Hour)
	overtaken := sampled("analytics", later, 10, 50)
	overtaken.LogStart = 40
	source := u.write("source", losing("billing", noon)+repeating("shipping, \"east\"", noon)+sound("email")+u.observed(sampled("email", later, 10, 10), overtaken))
	assert.Equal(t, "analytics replay_expired 10-39; billing lost 7-9; shipping, \"east\" duplicate 0-4", brief(u.audit("import", source)), "import")

	whole := u.write("whole", u.ok("export"))
	got, want := u.audit("check", whole), u.audit("check", source)
	// An export has spans of its own.
	got.Coverage.Spans, want.Coverage.Spans = nil, nil
	assert.Equal(t, want, got, "check")
	before := u.ok("findings", "--state", "all", "--format", "json")
	u.ok("import", whole)
	assert.Equal(t, before, u.ok("findings", "--state", "all", "--format", "json"), "the store, after it has imported its own export")

	for want, filter := range map[string][]string{
		"shipping, \"east\" duplicate 0-4":                 {"--group", "shipping, \"east\""},
		"analytics replay_expired 10-39":                   {"--group", "analytics", "--topic", "orders"},
		"analytics replay_expired 10-39; billing lost 7-9": {"--group", "analytics", "--group", "billing"},
	} {
		u.stdin = u.ok(append([]string{"export"}, filter...)...)
		assert.Equal(t, want, brief(u.audit("check", "-")), "a part")
	}
	u.fails("no evidence", "export", "--group", "billing", "--topic", "payments")
}

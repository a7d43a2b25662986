package main

import (
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/internal/assert"
)

func TestAnExportIsJudgedAsItsSourceWas(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_DATA=data", "COMMITAUDIT_FAIL_ON=never")
	u.fails("no evidence", "export")
	later := noon.Add(time.Hour)
	overtaken := sampled("analytics", later, 10, 50)
	overtaken.LogStart = 40
	source := u.write("source", losing("billing", noon)+repeating("shipping, \"east\"", noon)+sound("email")+u.observed(sampled("email", later, 10, 10), overtaken))
	assert.Equal(t, "import", brief(u.audit("import", source)), "analytics replay_expired 10-39; billing lost 7-9; shipping, \"east\" duplicate 0-4")

	whole := u.write("whole", u.ok("export"))
	got, want := u.audit("check", whole), u.audit("check", source)
	// An export has spans of its own.
	got.Coverage.Spans, want.Coverage.Spans = nil, nil
	assert.Equal(t, "check", got, want)
	before := u.ok("findings", "--state", "all", "--format", "json")
	u.ok("import", whole)
	assert.Equal(t, "the store, after it has imported its own export", u.ok("findings", "--state", "all", "--format", "json"), before)

	for want, filter := range map[string][]string{
		"shipping, \"east\" duplicate 0-4":                 {"--group", "shipping, \"east\""},
		"analytics replay_expired 10-39":                   {"--group", "analytics", "--topic", "orders"},
		"analytics replay_expired 10-39; billing lost 7-9": {"--group", "analytics", "--group", "billing"},
	} {
		u.stdin = u.ok(append([]string{"export"}, filter...)...)
		assert.Equal(t, "a part", brief(u.audit("check", "-")), want)
	}
	u.fails("no evidence", "export", "--group", "billing", "--topic", "payments")
}

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
)

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	u := newUser(t)
	u.stdin = sound("g")
	u.write("json.yaml", "# One file serves every command.\nformat: json\nbrokers: [a, b]\nfail_on: never\ngrace:\n")
	u.write("windows.yaml", "\ufeffformat: json\r\nskew: 1m\r\n")
	u.write("empty.yaml", "# Nothing yet.\n")
	starts := map[string]string{"table": "No findings.", "json": "{", "csv": "id,kind"}
	for _, c := range []struct{ variables, flags, want string }{
		{"", "", "table"},
		{"", "--config json.yaml", "json"},
		{"", "--config windows.yaml", "json"},
		{"", "--config empty.yaml", "table"},
		{"COMMITAUDIT_CONFIG=json.yaml", "", "json"},
		{"COMMITAUDIT_CONFIG=missing.yaml", "--config json.yaml", "json"},
		{"COMMITAUDIT_FORMAT=csv", "", "csv"},
		{"COMMITAUDIT_FORMAT=csv", "--config json.yaml", "csv"},
		{"COMMITAUDIT_FORMAT=csv COMMITAUDIT_CONFIG=json.yaml", "--format text", "table"},
		{"COMMITAUDIT_FORMAT= COMMITAUDIT_SKEW= COMMITAUDIT_CONFIG=", "", "table"},
		{"COMMITAUDIT_FORMAT=", "--config json.yaml", "json"},
	} {
		if got := u.with(strings.Fields(c.variables)...).ok(strings.Fields("check - " + c.flags)...); !strings.HasPrefix(got, starts[c.want]) {
			t.Errorf("%s %s: want %s, got\n%s", c.variables, c.flags, c.want, got)
		}
	}
	u.with("COMMITAUDIT_SKEW=soon").fails("COMMITAUDIT_SKEW", "check", "-")
}

func TestABadConfigFileNamesItsLine(t *testing.T) {
	u := newUser(t)
	for text, want := range map[string]string{
		"format: json\n\ngrcae: 1s\n":           `c.yaml:3: unknown key "grcae"`,
		"format: json\r\ncheck:\r\n  grace: 1s": `c.yaml:2: unknown key "check"`,
		"format: json\nskew: soon\n":            `c.yaml:2: --skew: "soon" is not a duration`,
		"skew:\n  - 1s\n  - 2s\n":               "c.yaml:1: skew takes one value",
		"group:\n  a: b\n":                      "c.yaml:1: group takes a value or a list",
		"fail-on: info\nfail_on: never\n":       "c.yaml:2: fail_on is set twice",
		"format: json\nskew: 1s: 2\n":           "c.yaml: yaml: line 2",
		"- format\n":                            "c.yaml:1: ",
	} {
		u.fails(want, "check", "-", "--config", u.write("c.yaml", text))
	}
	u.with("COMMITAUDIT_CONFIG=missing.yaml").fails("missing.yaml", "check", "-")
}

func TestConfigListsKeepTheirItems(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_CLICKHOUSE=" + enginetest.DSN(t))
	u.ok("import", u.write("spans", losing("a,b", noon)+losing("a", noon)+losing("007", noon)))
	u.write("c.yaml", "group: ['a,b', 007]\nkind:\n  - lost\n  - rewind\n")
	assert.Equal(t, "007 lost 7-9; a,b lost 7-9", brief(u.audit("findings", "--config", "c.yaml")), "findings")
	assert.Equal(t, "a lost 7-9", brief(u.audit("findings", "--config", "c.yaml", "--group", "a")), "with a flag")
}

func TestTheNearerSettingChoosesTheStore(t *testing.T) {
	u := newUser(t)
	u.keepEngine()
	dsn := enginetest.DSN(t)
	u.ok("import", u.write("a", losing("server", noon)), "--clickhouse", dsn)
	u.ok("import", u.write("b", losing("folder", noon)), "--data", "data")
	u.write("server.yaml", "clickhouse: "+dsn)
	u.write("folder.yaml", "data: data")
	for _, c := range []struct{ variables, flags, want string }{
		{"COMMITAUDIT_CLICKHOUSE=" + dsn, "--data data", "folder"},
		{"", "--config server.yaml --data data", "folder"},
		{"COMMITAUDIT_DATA=data", "--config server.yaml", "folder"},
		{"COMMITAUDIT_DATA=data", "--clickhouse " + dsn, "server"},
		{"COMMITAUDIT_CLICKHOUSE=" + dsn, "--config folder.yaml", "server"},
		{"COMMITAUDIT_DATA=data COMMITAUDIT_CLICKHOUSE=" + dsn, "", "server"},
	} {
		got := u.with(strings.Fields(c.variables)...).audit(strings.Fields("findings " + c.flags)...)
		assert.Equal(t, c.want+" lost 7-9", brief(got), c.variables+" "+c.flags)
	}
	u.fails("--data and --clickhouse", "findings", "--data", "unused", "--clickhouse", dsn)
	// An unset shell variable must not fall back on some other store.
	u.with("COMMITAUDIT_DATA=unused").fails("--clickhouse is empty", "findings", "--clickhouse", "")
	u.fails("--data is empty", "findings", "--data", "")
	assert.False(t, u.has("unused"), "a folder was made")
}

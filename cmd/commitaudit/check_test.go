package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

func TestExitCodeFollowsTheWorstOpenFinding(t *testing.T) {
	u := newUser(t)
	recovered := newScript("g", noon).poll(0, 3).commit(3).by("worker-2")
	recovered.clock = noon.Add(time.Hour)
	recovered.poll(0, 3).process(0, 3, "ok").commit(3)
	for history, codes := range map[string][4]int{
		sound("g"):           {0, 0, 0, 0},
		recovered.String():   {0, 0, 0, 0},
		repeating("g", noon): {1, 1, 0, 0},
		losing("g", noon):    {1, 1, 1, 0},
	} {
		u.stdin = history
		u.exits(codes[1], "check", "-")
		for i, severity := range []string{"info", "warning", "critical", "never"} {
			u.exits(codes[i], "check", "-", "--fail-on", severity)
		}
	}
	u.fails("--fail-on", "check", "-", "--fail-on", "fatal")
	u.fails("--skew", "check", "-", "--skew", "soon")
	u.fails("missing.jsonl", "check", "missing.jsonl")
	u.fails("file", "check")
}

func TestTheLayoutOfAFileChangesNothing(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_FAIL_ON=never")
	history := losing("billing", noon) + repeating("shipping", noon)
	var document struct {
		ResourceSpans []json.RawMessage `json:"resourceSpans"`
	}
	var all []json.RawMessage
	for line := range strings.Lines(history) {
		must.Succeed(t, json.Unmarshal([]byte(line), &document))
		all, document.ResourceSpans = append(all, document.ResourceSpans...), nil
	}
	document.ResourceSpans = all
	indented := must.Get(json.MarshalIndent(document, "", "\t"))
	lines := slices.Collect(strings.Lines(history))
	slices.Reverse(lines)

	assert.Equal(t, "billing lost 7-9; shipping duplicate 0-4", brief(u.audit("check", u.write("plain", history))), "findings")
	for _, format := range []string{"table", "json", "csv"} {
		want := u.ok("check", "plain", "--format", format)
		for name, text := range map[string]string{
			"crlf": strings.ReplaceAll(history, "\n", "\r\n"), "bom": "\ufeff" + history, "indented": string(indented),
			"blank lines": "\n" + strings.ReplaceAll(history, "\n", "\n \n"), "unended": strings.TrimSpace(history), "reversed": strings.Join(lines, ""),
		} {
			assert.Equal(t, want, u.ok("check", u.write(name, text), "--format", format), name)
		}
		u.stdin = strings.Join(lines[3:], "")
		assert.Equal(t, want, u.ok("check", u.write("part", strings.Join(lines[:3], "")), "-", "--format", format), "a file and stdin")
	}
	assert.Equal(t, u.ok("check", "plain"), u.ok("check", "plain", "--format", "text"), "--format text")
	u.fails("--format", "check", "plain", "--format", "xml")
}

func TestBadInputIsNamedAndNothingIsStored(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_DATA=data")
	u.keepEngine()
	u.write("good.jsonl", losing("billing", noon))
	u.write("broken.jsonl", sound("shipping")+`{"resourceSpans":[{"scopeSpans":`+"\n"+sound("returns"))
	u.stdin = "\n{]"
	for _, command := range []string{"check", "import"} {
		u.fails("broken.jsonl:4: ", command, "good.jsonl", "broken.jsonl")
		u.fails("stdin:2: ", command, "good.jsonl", "-")
		u.fails("no Kafka consumer evidence in empty", command, u.write("empty", ""))
		u.fails("no Kafka consumer evidence in other (spans read: 3)", command, u.write("other", strings.ReplaceAll(sound("g"), `"kafka"`, `"rabbitmq"`)))
	}
	assert.Equal(t, "n\n0\n", u.ok("sql", "SELECT count() AS n FROM events", "--format", "csv"), "stored events")
	assert.Contains(t, u.ok("findings"), "nothing was audited")
}

func TestAMalformedSpanIsCountedAndTheRestIsKept(t *testing.T) {
	u := newUser(t)
	u.write("spans", losing("billing", noon)+newScript("g", noon).by("other").process(0, 1, "sideways").String())
	stdout, stderr := u.exits(exitFindings, "check", "spans")
	rig.Contains(t, stderr, "rejected 1 of 5 spans", "spans:5: ", "sideways")
	rig.Contains(t, stdout, "7-9", "Rejected as malformed: 1 span")
}

func TestAnInterruptEndsAWaitForStandardInput(t *testing.T) {
	u := newUser(t)
	cmd := u.command("check", "-")
	stdin, err := cmd.StdinPipe()
	must.Succeed(t, err)
	running := rig.Start(t, cmd)
	// More than a pipe holds, so the write returns only once the command is reading.
	_, err = stdin.Write(bytes.Repeat([]byte("\n"), 1<<20))
	must.Succeed(t, err)
	assert.Equal(t, exitError, running.End(os.Interrupt), "exit code")
}

func TestNamesStayText(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_DATA=data", "COMMITAUDIT_FAIL_ON=never")
	u.keepEngine()
	const group, instance = "=1+1 'a' \"b\" \\?,\x1b[2J\u009b\u202e", "@sum\a\n"
	history := newScript(group, noon).by(instance).poll(0, 2).process(0, 2, "failed").commit(2)
	u.write("spans", history.String())
	for _, args := range [][]string{
		{"check", "spans"}, {"import", "spans"}, {"findings", "--group", group}, {"trace", group, "orders", "0", "1"},
		{"sql", "SELECT `group`, instances, instances[1] AS `=\x1b`, unhex('9b') FROM findings"},
	} {
		for _, format := range []string{"table", "json", "csv"} {
			stdout, stderr := u.exits(0, append(args, "--format", format)...)
			assert.Contains(t, stdout, "@sum")
			if all := stdout + stderr; strings.ContainsAny(all, "\x1b\a\u009b\u202e") || all != strings.ToValidUTF8(all, "") {
				t.Errorf("%s as %s lets a terminal code through: %q", args[0], format, all)
			}
			if format != "csv" {
				continue
			}
			records, err := csv.NewReader(strings.NewReader(stdout)).ReadAll()
			must.Succeed(t, err)
			for _, cell := range slices.Concat(records...) {
				assert.NotRegexp(t, `^[-=+@]`, cell, "%s gives a formula", args[0])
			}
		}
	}
	f := u.audit("findings", "--group", group).Findings[0]
	assert.Equal(t, [2]string{group, instance}, [2]string{f.Group, f.Instances[0]}, "names in JSON")
}

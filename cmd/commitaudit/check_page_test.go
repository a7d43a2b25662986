package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/test/browsertest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

func TestCheckWritesAPage(t *testing.T) {
	u := newUser(t)
	spans := u.write("spans.jsonl", losing("billing", noon))
	u.fails("does not end in .html", "check", "--html", spans, spans)
	u.fails("no such file", "check", spans, "--html", "missing/page.html")
	table, _ := u.exits(exitFindings, "check", spans, "--html", "page.html")
	assert.Contains(t, table, "7-9")

	p := browsertest.Open(t, filepath.Join(u.dir, "page.html"), browsertest.Light)
	p.Click(".row.affected")
	rig.Contains(t, p.Text(".story:target"), "Offset 9: lost", "host-of-worker-1", traceID(noon.Add(2*time.Second)))
}

func TestDemoLeavesThePageUp(t *testing.T) {
	u := newUser(t)
	scratch := t.TempDir()
	demo := rig.Start(t, u.with("TMPDIR="+scratch).command("demo", "--serve"))
	var link string
	eventually(t, "the page's address", func() bool {
		require.False(t, demo.Ended(), "the demo has ended")
		link = regexp.MustCompile(`http://127\.0\.0\.1:\d+/\?finding=\w+\n`).FindString(demo.Log())
		return link != ""
	})
	p := browsertest.Open(t, strings.TrimSpace(link), browsertest.Light)
	rig.Contains(t, p.Text("main"), "6 records in billing", "14-19", "demo-host", "Offset 14: lost", "billing-2")
	p.Screenshot("demo-lost")
	p.Click(".back a")
	p.Wait(`document.querySelectorAll(".findings a").length == 4`)
	p.Screenshot("demo-list")
	for _, link := range browsertest.Eval[[]string](p, `[...document.querySelectorAll(".findings a")].map(a => a.href)`) {
		p.Go(link)
		p.Wait(`document.querySelector(".row.affected") && document.querySelector(".picture .committed")`)
		p.Screenshot("demo-" + strings.Fields(browsertest.Eval[string](p, "document.title"))[0])
	}
	assert.Equal(t, 0, demo.End(os.Interrupt), "exit code")
	assert.Empty(t, must.Get(os.ReadDir(scratch)), "files left")
}

func TestTheAPIGivesWhatTheCommandsGive(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_DATA=data")
	u.ok("import", u.write("spans", losing("billing", noon)+repeating("a,b", noon.Add(48*time.Hour))+sound("email")))
	s := u.serve()
	defer s.Stop()
	written := regexp.MustCompile(`"written_at": "[^"]+"`)
	for path, command := range map[string]string{
		"findings":                       "findings",
		"findings?group=a,b&group=email": "findings --group a,b --group email",
		"findings?kind=lost,skipped&state=all&topic=orders":      "findings --kind lost,skipped --state all --topic orders",
		"findings?severity=warning&since=2025-03-02":             "findings --severity warning --since 2025-03-02",
		"findings?until=2025-03-02T00:00:00Z":                    "findings --until 2025-03-02T00:00:00Z",
		"findings?since=2h":                                      "findings --since 2h",
		"groups?group=billing":                                   "groups --group billing",
		"windows?topic=orders":                                   "windows --topic orders",
		"trace?group=billing&topic=orders&partition=0&offset=8":  "trace billing orders 0 8",
		"report?since=2025-03-01&until=2025-03-04&group=billing": "report --since 2025-03-01 --until 2025-03-04 --group billing",
	} {
		body, ok := strings.CutPrefix(s.Get("/api/v1/"+path), "200 ")
		assert.True(t, ok && json.Valid([]byte(body)), path)
		assert.Equal(t, written.ReplaceAllString(u.ok(strings.Fields(command+" --format json")...), ""), written.ReplaceAllString(body, ""), path)
	}
}

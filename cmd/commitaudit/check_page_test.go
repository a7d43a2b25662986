package main

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/test/browsertest"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestCheckWritesAPage(t *testing.T) {
	u := newUser(t)
	spans := u.write("spans.jsonl", losing("billing", noon))
	u.fails("does not end in .html", "check", "--html", spans, spans)
	u.fails("no such file", "check", spans, "--html", "missing/page.html")
	table, _ := u.exits(exitFindings, "check", spans, "--html", "page.html")
	contains(t, table, "7-9")

	p := browsertest.Open(t, filepath.Join(u.dir, "page.html"), browsertest.Light)
	p.Click(".row.affected")
	contains(t, p.Text(".story:target"), "Offset 9: lost", "host-of-worker-1", traceID(noon.Add(2*time.Second)))
}

func TestDemoLeavesThePageUp(t *testing.T) {
	u := newUser(t)
	log, err := os.Create(filepath.Join(u.dir, "log"))
	must.Succeed(t, err)
	defer log.Close()
	scratch := t.TempDir()
	demo := u.with("TMPDIR="+scratch).command("demo", "--serve")
	demo.Stderr = log
	must.Succeed(t, demo.Start())
	defer func() {
		must.Succeed(t, demo.Process.Signal(syscall.SIGINT))
		must.Succeed(t, demo.Wait())
		left, _ := os.ReadDir(scratch)
		equal(t, "files left", len(left), 0)
	}()
	var link string
	eventually(t, "the page's address", func() bool {
		said, _ := os.ReadFile(log.Name())
		if strings.Contains(string(said), "commitaudit: ") {
			t.Fatalf("%s", said)
		}
		link = regexp.MustCompile(`http://127\.0\.0\.1:\d+/\?finding=\w+\n`).FindString(string(said))
		return link != ""
	})
	p := browsertest.Open(t, strings.TrimSpace(link), browsertest.Light)
	contains(t, p.Text("main"), "6 records in billing", "14-19", "demo-host", "Offset 14: lost", "billing-2")
	p.Screenshot("demo-lost")
	p.Click(".back a")
	p.Wait(`document.querySelectorAll(".findings a").length == 4`)
	p.Screenshot("demo-list")
	for _, link := range browsertest.Eval[[]string](p, `[...document.querySelectorAll(".findings a")].map(a => a.href)`) {
		p.Go(link)
		p.Wait(`document.querySelector(".row.affected") && document.querySelector(".picture .committed")`)
		p.Screenshot("demo-" + strings.Fields(browsertest.Eval[string](p, "document.title"))[0])
	}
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
		response, err := s.Client.Get("http://" + s.HTTP + "/api/v1/" + path)
		must.Succeed(t, err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		must.Succeed(t, err)
		equal(t, path, response.StatusCode == http.StatusOK && json.Valid(body), true)
		equal(t, path, written.ReplaceAllString(string(body), ""), written.ReplaceAllString(u.ok(strings.Fields(command+" --format json")...), ""))
	}
}

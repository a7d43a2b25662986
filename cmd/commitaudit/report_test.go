package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/internal/report"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestReportOnAnImportedHistory(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_CLICKHOUSE=" + enginetest.DSN(t))
	u.ok("import", u.write("spans", losing("billing", noon)+repeating("shop", time.Now().Add(-time.Hour))))
	contains(t, u.ok("report"), "1 new finding, 1 still open from before (1 critical), 0 recovered; the audit is incomplete",
		"Found or changed in this period: 1.", "their files span: billing; shop.")
	var then report.Report
	u.decode(&then, "report", "--until", noon.Add(time.Hour).Format(time.RFC3339))
	equal(t, "its own day", fmt.Sprint(then.New.Findings, then.New.Records, then.Open, then.Until.Sub(then.Since)), "1 3 1 24h0m0s")
	contains(t, u.ok("report", "--group", "nobody", "--format", "markdown"), "Nothing was audited")
	equal(t, "stdout", u.ok("report", "--format", "html", "--out", "report.html"), "")
	page, err := os.ReadFile(filepath.Join(u.dir, "report.html"))
	must.Succeed(t, err)
	contains(t, string(page), "<b>billing on orders/0</b>")
	u.fails("--since must be before", "report", "--since", "1h", "--until", "2h")
}

func TestServeAlertsAndGivesMetrics(t *testing.T) {
	titles := make(chan string, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message struct{ Title string }
		_ = json.NewDecoder(r.Body).Decode(&message)
		titles <- message.Title
	}))
	defer hook.Close()
	u := newUser(t)
	u = u.with("COMMITAUDIT_CLICKHOUSE="+enginetest.DSN(t),
		"COMMITAUDIT_CONFIG="+u.write("audit.yaml", "receivers: [{name: ops, webhook: {url-env: TEST_HOOK}}]\nalerts: [{to: ops}]"))
	u.fails(`receiver "ops": url-env: the variable TEST_HOOK is unset`, serveWith()...)
	s := u.with("TEST_HOOK=" + hook.URL + "/s3cr3t").serve()
	for request := range strings.Lines(newScript("billing", time.Now()).poll(0, 3).process(0, 3, "ok").process(0, 3, "ok").commit(3).String()) {
		must.Succeed(t, s.Post(t.Context(), []byte(request)))
	}
	eventually(t, "the alert", func() bool { return len(titles) > 0 })
	equal(t, "title", <-titles, "[warning] duplicate in billing: 1 finding on 1 partition, 3 records")
	var metrics []byte
	eventually(t, "the metrics", func() bool {
		response, err := http.Get("http://" + s.HTTP + "/metrics")
		must.Succeed(t, err)
		defer response.Body.Close()
		metrics, err = io.ReadAll(response.Body)
		must.Succeed(t, err)
		return strings.Contains(string(metrics), `commitaudit_notifications_total{receiver="ops",result="sent"} 1`)
	})
	contains(t, string(metrics), `commitaudit_open_findings{severity="warning"} 1`, "commitaudit_notifier_up 1")
	if problems, err := promlint.New(strings.NewReader(string(metrics))).Lint(); err != nil || len(problems) > 0 {
		t.Error(err, problems)
	}
	s.Stop()
	equal(t, "the log shows the URL", strings.Contains(s.Log(), "s3cr3t"), false)
	text := u.ok("report")
	contains(t, text, "1 new finding", "No span arrived from any group")
	equal(t, "the group counts as silent", strings.Contains(text, "Groups that"), false)
}

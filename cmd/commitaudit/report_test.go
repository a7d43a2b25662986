package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/commitaudit/commitaudit/internal/assert"
	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/internal/report"
)

func TestReportOnAnImportedHistory(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_CLICKHOUSE=" + enginetest.DSN(t))
	u.ok("import", u.write("spans", losing("billing", noon)+repeating("shop", time.Now().Add(-time.Hour))))
	assert.Contains(t, u.ok("report"), "1 new finding, 1 still open from before (1 critical), 0 recovered; the audit is incomplete",
		"Found or changed in this period: 1.", "their files span: billing; shop.")
	var then report.Report
	u.decode(&then, "report", "--until", noon.Add(time.Hour).Format(time.RFC3339))
	assert.Equal(t, "its own day", fmt.Sprint(then.New.Findings, then.New.Records, then.Open, then.Until.Sub(then.Since)), "1 3 1 24h0m0s")
	assert.Contains(t, u.ok("report", "--group", "nobody", "--format", "markdown"), "Nothing was audited")
	assert.Equal(t, "stdout", u.ok("report", "--format", "html", "--out", "report.html"), "")
	assert.Contains(t, u.read("report.html"), "<b>billing on orders/0</b>")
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
	s.postLines(newScript("billing", time.Now()).poll(0, 3).process(0, 3, "ok").process(0, 3, "ok").commit(3).String())
	eventually(t, "the alert", func() bool { return len(titles) > 0 })
	assert.Equal(t, "title", <-titles, "[warning] duplicate in billing: 1 finding on 1 partition, 3 records")
	var metrics string
	eventually(t, "the metrics", func() bool {
		metrics = strings.TrimPrefix(s.Get("/metrics"), "200 ")
		return strings.Contains(metrics, `commitaudit_notifications_total{receiver="ops",result="sent"} 1`)
	})
	assert.Contains(t, metrics, `commitaudit_open_findings{severity="warning"} 1`, "commitaudit_notifier_up 1")
	if problems, err := promlint.New(strings.NewReader(metrics)).Lint(); err != nil || len(problems) > 0 {
		t.Error(err, problems)
	}
	s.Stop()
	assert.Equal(t, "the log shows the URL", strings.Contains(s.Log(), "s3cr3t"), false)
	text := u.ok("report")
	assert.Contains(t, text, "1 new finding", "No span arrived from any group")
	assert.Equal(t, "the group counts as silent", strings.Contains(text, "Groups that"), false)
}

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
	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/internal/report"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

func TestReportOnAnImportedHistory(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_CLICKHOUSE=" + enginetest.DSN(t))
	u.ok("import", u.write("spans", losing("billing", noon)+repeating("shop", time.Now().Add(-time.Hour))))
	rig.Contains(t, u.ok("report"), "1 new finding, 1 still open from before (1 critical), 0 recovered; the audit is incomplete",
		"Found or changed in this period: 1.", "their files span: billing; shop.")
	var then report.Report
	u.decode(&then, "report", "--until", noon.Add(time.Hour).Format(time.RFC3339))
	assert.Equal(t, "1 3 1 24h0m0s", fmt.Sprint(then.New.Findings, then.New.Records, then.Open, then.Until.Sub(then.Since)), "its own day")
	assert.Contains(t, u.ok("report", "--group", "nobody", "--format", "markdown"), "Nothing was audited")
	assert.Empty(t, u.ok("report", "--format", "html", "--out", "report.html"), "stdout")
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
	assert.Equal(t, "[warning] duplicate in billing: 1 finding on 1 partition, 3 records", <-titles, "title")
	var metrics string
	eventually(t, "the metrics", func() bool {
		metrics = strings.TrimPrefix(s.Get("/metrics"), "200 ")
		return strings.Contains(metrics, `commitaudit_notifications_total{receiver="ops",result="sent"} 1`)
	})
	rig.Contains(t, metrics, `commitaudit_open_findings{severity="warning"} 1`, "commitaudit_notifier_up 1")
	assert.Empty(t, must.Get(promlint.New(strings.NewReader(metrics)).Lint()))
	s.Stop()
	assert.NotContains(t, s.Log(), "s3cr3t", "the log shows the URL")
	text := u.ok("report")
	rig.Contains(t, text, "1 new finding", "No span arrived from any group")
	assert.NotContains(t, text, "Groups that", "the group counts as silent")
}

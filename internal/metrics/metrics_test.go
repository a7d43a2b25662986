package metrics

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestMain(m *testing.M) { enginetest.Main(m) }

func scrape(t *testing.T, db *store.Store, wanted ...string) string {
	t.Helper()
	handler := Handler(Sources{Store: db, Spans: func() otlp.Tally { return otlp.Tally{Rejected: 3} }, Log: slog.New(slog.DiscardHandler)})
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	text := answer.Body.String()
	require.Equal(t, http.StatusOK, answer.Code)
	require.Empty(t, must.Get(promlint.New(strings.NewReader(text)).Lint()))
	for _, line := range wanted {
		assert.Contains(t, text, "\ncommitaudit_"+line+"\n")
	}
	return text
}

func TestMetrics(t *testing.T) {
	db, err := store.Open(t.Context(), enginetest.DSN(t))
	must.Succeed(t, err)
	defer db.Close()
	scrape(t, db, "store_up 0")
	must.Succeed(t, db.Migrate(t.Context()))
	scrape(t, db, "store_up 1", `open_findings{severity="critical"} 0`, "analysis_timestamp_seconds 0", "groups 0")

	stream := func(group string) schema.Stream { return schema.Stream{Cluster: "east", Group: group, Topic: "orders"} }
	finding := func(group string, severity schema.Severity) schema.Finding {
		return schema.Finding{ID: group, Kind: schema.Lost, Severity: severity, State: schema.Open, Stream: stream(group),
			Ranges: schema.Ranges{{End: 5}}, Records: 5, FirstAt: time.Now(), LastAt: time.Now()}
	}
	findings := []schema.Finding{finding("decided", schema.Critical), finding("z\"\n\xff", schema.Critical), finding("z\"\n\xfe", schema.Critical), finding("zone", schema.Critical)}
	for i := range MaxGroups + 20 {
		findings = append(findings, finding(fmt.Sprint("group-", i), schema.Warning))
	}
	must.Succeed(t, db.SaveFindings(t.Context(), findings))
	must.Succeed(t, db.Acknowledge(t.Context(), findings[0], "on-call", ""))
	now := time.Now()
	owed := func(reason string, clock schema.Clock) schema.Owed {
		return schema.Owed{Reason: reason, Records: 5, Clocks: []schema.Clock{clock}}
	}
	must.Succeed(t, db.SaveCheckpoint(t.Context(), func(save func(schema.Saved) error) error {
		must.Succeed(t, save(schema.Saved{Kind: schema.SavedWatchReports, State: fmt.Appendf(nil, `{"east":{"cluster":"east","at":%d},"west":{"cluster":"west","at":1}}`, now.UnixNano())}))
		return save(schema.Saved{Kind: "stream", Coverage: &schema.Coverage{
			Stream: stream("zone"), Position: &schema.Position{SampledAt: now, Lag: 40, OldestAt: now.Add(-90 * time.Second)},
			Owed: []schema.Owed{
				owed("lost", schema.Clock{State: schema.ClockRunning, Deadline: now.Add(time.Hour)}),
				owed("lost", schema.Clock{State: schema.ClockExpired}), owed("unread", schema.Clock{State: schema.ClockUnknown}),
			},
		}})
	}, store.Cursor{At: time.Unix(1000, 0)}))
	const zone = `{cluster="east",group="zone"`
	text := scrape(t, db, `open_findings{severity="critical"} 3`, `open_findings{severity="warning"} 520`, "acknowledged_findings 1",
		"groups 523", "folded_groups 23", `group_open_findings{cluster="(other)",group="(other)",kind="lost",severity="warning"} 23`,
		`group_open_findings{cluster="east",group="z\"\\n�",kind="lost",severity="critical"} 2`,
		"group_lag_records"+zone+"} 40", "group_lag_seconds"+zone+"} 90", "group_owed_records"+zone+`,reason="lost"} 10`,
		"group_replay_margin_seconds"+zone+`,reason="lost"} 0`, `group_partitions{cluster="east",coverage="unaudited",group="zone"} 1`,
		`cluster_watched{cluster="east"} 1`, `cluster_watched{cluster="west"} 0`, "analysis_timestamp_seconds 1000")
	assert.NotContains(t, text, "margin_seconds"+zone+`,reason="unread"`, "an unknown margin has a value")
	assert.LessOrEqual(t, strings.Count(text, "\ncommitaudit_group_open_findings"), MaxGroups+1)

	must.Succeed(t, db.Close())
	assert.NotContains(t, scrape(t, db, "store_up 0", `spans_total{result="rejected"} 3`), "open_findings", "a failing store gives a count of findings")
}

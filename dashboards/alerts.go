package dashboards

import (
	"github.com/grafana/grafana-foundation-sdk/go/alerting"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/expr"

	"github.com/commitaudit/commitaudit/schema"
)

// rule fires for each row whose one number is above 0. The other columns are its labels,
// so they hold nothing that changes while a fault lasts.
type rule struct {
	uid, title, summary string
	severity            schema.Severity
	pending             string
	// noData is OK where an empty result is good news. The pipeline's rule covers those.
	noData alerting.RuleNoDataState
	board  board
	panel  string
	sql    string
}

func rules() []rule {
	return []rule{
		{
			uid: "commitaudit-critical", title: "Critical finding", severity: schema.Critical, pending: "0s",
			summary: "{{ .Labels.group }} on {{ .Labels.topic }}: {{ .Values.A }} records are {{ .Labels.kind }}.",
			noData:  alerting.RuleNoDataStateOK, board: fleet(), panel: findingsTitle,
			sql: `SELECT cluster, "group", topic, kind, toFloat64(greatest(sum(records), 1)) AS value
FROM findings WHERE state = 'open' AND severity = 'critical'
GROUP BY cluster, "group", topic, kind`,
		},
		{
			uid: "commitaudit-expiring", title: "Replay window closing", severity: schema.Warning, pending: "0s",
			summary: "{{ .Labels.group }} on {{ .Labels.topic }} owes {{ .Values.A }} records that will soon pass the clock {{ .Labels.clock }}.",
			noData:  alerting.RuleNoDataStateOK, board: windows(), panel: owedTitle,
			sql: `SELECT cluster, "group", topic, cause AS clock, toFloat64(greatest(sum(records), 1)) AS value
FROM findings WHERE state = 'open' AND kind = 'replay_expiring' AND severity != 'info'
GROUP BY cluster, "group", topic, cause`,
		},
		{
			uid: "commitaudit-pipeline", title: "commitaudit is not auditing", severity: schema.Critical, pending: "2m",
			summary: "A part of commitaudit has stopped or fallen behind, so faults go unreported: {{ .Labels.part }} {{ .Labels.cluster }}",
			noData:  alerting.RuleNoDataStateAlerting, board: healthBoard(), panel: partsTitle,
			sql: "SELECT part, cluster, toFloat64(status NOT IN ('ok', 'impaired', 'unwatched')) AS value FROM pipeline",
		},
		{
			uid: "commitaudit-silent", title: "Spans have stopped", severity: schema.Warning, pending: "5m",
			summary: "{{ .Labels.group }} goes on committing, but its spans have stopped coming, so it is not audited.",
			noData:  alerting.RuleNoDataStateOK, board: fleet(), panel: "Groups",
			sql: `SELECT cluster, "group", toFloat64(1) AS value FROM group_verdicts FINAL WHERE now() < alert_until`,
		},
	}
}

// provisioned gives the rule in the shape of a provisioning file, which is not that of the SDK's Rule.
func (r rule) provisioned() (map[string]any, error) {
	query, err := alerting.NewQueryBuilder("A").DatasourceUid(datasourceUID).RelativeTimeRange(600, 0).
		Model(variants.NewUnknownDataqueryBuilderFromObject(target(r.sql, false))).Build()
	if err != nil {
		return nil, err
	}
	condition, err := alerting.NewQueryBuilder("B").DatasourceUid("__expr__").RelativeTimeRange(0, 0).
		Model(expr.NewExprBuilder().TypeMath(expr.NewTypeMathBuilder().RefId("B").Expression("$A > 0"))).Build()
	// A store that cannot be read pages once, under the rule that says so. The others keep their state.
	onError := alerting.RuleExecErrStateKeepLast
	if r.noData == alerting.RuleNoDataStateAlerting {
		onError = alerting.RuleExecErrStateAlerting
	}
	return map[string]any{
		"uid": r.uid, "title": r.title, "condition": "B", "data": []alerting.Query{query, condition},
		"for": r.pending, "noDataState": r.noData, "execErrState": onError,
		"labels": map[string]any{"severity": r.severity}, "annotations": map[string]any{"summary": r.summary},
		"dashboardUid": r.board.uid, "panelId": r.board.panelID(r.panel),
	}, err
}

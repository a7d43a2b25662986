package dashboards

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

// variable has one value: one of its query's, or without a query whatever is typed.
type variable struct {
	name, label, sql string
}

func (v variable) builder() cog.Builder[dashboard.VariableModel] {
	if v.sql == "" {
		return dashboard.NewTextBoxVariableBuilder(v.name).Label(v.label).DefaultValue(dashboard.StringOrMap{String: new("")})
	}
	return dashboard.NewQueryVariableBuilder(v.name).Label(v.label).Datasource(datasource).
		Query(dashboard.StringOrMap{String: &v.sql}).Refresh(dashboard.VariableRefreshOnDashboardLoad)
}

// A value enters SQL percent-encoded, since none of Grafana's quoting formats escapes a backslash.
const (
	chosenCluster   = "decodeURLComponent('${cluster:percentencode}')"
	chosenGroup     = "decodeURLComponent('${group:percentencode}')"
	chosenTopic     = "decodeURLComponent('${topic:percentencode}')"
	chosenPartition = "toInt32OrZero('${partition:percentencode}')"

	inGroup  = "cluster = " + chosenCluster + " AND `group` = " + chosenGroup
	inStream = inGroup + " AND topic = " + chosenTopic + " AND partition = " + chosenPartition
)

func streamVariables() []variable {
	return []variable{
		{"cluster", "Cluster", "SELECT DISTINCT cluster FROM streams ORDER BY cluster"},
		{"group", "Group", "SELECT DISTINCT `group` FROM streams WHERE cluster = " + chosenCluster + " ORDER BY `group`"},
		{"topic", "Topic", "SELECT DISTINCT topic FROM streams WHERE " + inGroup + " ORDER BY topic"},
		{"partition", "Partition", "SELECT toString(partition) FROM streams WHERE " + inGroup + " AND topic = " + chosenTopic + " ORDER BY partition"},
	}
}

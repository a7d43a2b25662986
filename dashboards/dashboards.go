// Package dashboards builds Grafana's dashboards, alert rules and provisioning
// files for the ClickHouse data source. Its SQL only selects and shows.
package dashboards

import (
	"slices"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

// board is one dashboard. Its panels fill a grid of 24 columns in order.
type board struct {
	uid, title, description string
	// from starts the default time range.
	from      string
	refresh   string
	variables []variable
	panels    []panel
}

const (
	tag = "commitaudit"

	fleetUID    = "commitaudit-fleet"
	groupUID    = "commitaudit-group"
	windowsUID  = "commitaudit-windows"
	incidentUID = "commitaudit-incident"
	healthUID   = "commitaudit-health"
)

func boards() []board { return []board{fleet(), group(), windows(), incident(), healthBoard()} }

//nolint:staticcheck // Grafana provisions this format from files, and not yet the SDK's newer one.
func (b board) build() (dashboard.Dashboard, error) {
	builder := dashboard.NewDashboardBuilder("commitaudit: "+b.title).Uid(b.uid).Description(b.description).Tags([]string{tag}).
		Time(b.from, "now").Refresh(b.refresh).Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("commitaudit").Type(dashboard.DashboardLinkTypeDashboards).Tags([]string{tag}).
			IncludeVars(true).KeepTime(true))
	for _, v := range b.variables {
		builder.WithVariable(v.builder())
	}
	for _, p := range b.panels {
		p.id = b.panelID(p.title)
		builder.WithPanel(p)
	}
	return builder.Build()
}

func (b board) panelID(title string) uint32 {
	return uint32(slices.IndexFunc(b.panels, func(p panel) bool { return p.title == title }) + 1)
}

// Query is the SQL of one panel, with Grafana's macros and variables still in it.
type Query struct {
	Board, Title, SQL string
}

// Queries lists every panel's query, for timing them. Their variables are cluster, group,
// topic and partition, and on the Incident board the offsets first and last.
func Queries() []Query {
	var queries []Query
	for _, b := range boards() {
		for _, p := range b.panels {
			queries = append(queries, Query{b.title, p.title, p.sql})
		}
	}
	return queries
}

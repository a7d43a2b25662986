package dashboards

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/statetimeline"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	pluginID      = "grafana-clickhouse-datasource"
	pluginVersion = "4.20.0"
	datasourceUID = "commitaudit"
)

var datasource = common.DataSourceRef{Type: new(pluginID), Uid: new(datasourceUID)}

// panel is one query and the way it is shown.
type panel struct {
	title, description string
	width, height      uint32
	look               cog.Builder[dashboard.Panel]
	// empty is shown for a missing value, and in place of an empty result.
	empty   string
	columns []column
	// stepped panels draw rollups, so their interval is at least a step.
	stepped bool
	sql     string
	id      uint32
}

// Build makes a panel a builder of the SDK's.
func (p panel) Build() (dashboard.Panel, error) {
	built, err := p.look.Build()
	if err != nil {
		return built, err
	}
	built.Id, built.Title, built.Description, built.Datasource = &p.id, &p.title, &p.description, &datasource
	built.GridPos = &dashboard.GridPos{W: p.width, H: p.height}
	built.Targets = []variants.Dataquery{target(p.sql, built.Type == "timeseries")}
	if p.stepped {
		built.Interval, built.MaxDataPoints = new(schema.ProgressStep.String()), new(360.0)
	}
	if built.FieldConfig == nil {
		built.FieldConfig = dashboard.NewFieldConfigSource()
	}
	if p.empty != "" {
		built.FieldConfig.Defaults.NoValue = &p.empty
	}
	built.FieldConfig.Overrides = []dashboard.DashboardFieldConfigSourceOverrides{}
	for _, c := range p.columns {
		built.FieldConfig.Overrides = append(built.FieldConfig.Overrides, dashboard.DashboardFieldConfigSourceOverrides{
			Matcher: dashboard.MatcherConfig{Id: "byName", Options: c.name}, Properties: c.properties,
		})
	}
	return built, nil
}

func target(sql string, series bool) variants.UnknownDataquery {
	format, queryType := 1, "table"
	if series {
		format, queryType = 0, "timeseries"
	}
	return variants.UnknownDataquery{
		"refId": "A", "datasource": datasource, "editorType": "sql", "pluginVersion": pluginVersion,
		"rawSql": sql, "queryType": queryType, "format": format,
	}
}

func asTable() *table.PanelBuilder {
	return table.NewPanelBuilder().Footer(common.NewTableFooterOptionsBuilder().Reducer([]string{})).MinWidth(80)
}

// asStat shows the one value of a query, be it a number or a word.
func asStat(thresholds cog.Builder[dashboard.ThresholdsConfig]) *stat.PanelBuilder {
	return stat.NewPanelBuilder().GraphMode(common.BigValueGraphModeNone).ColorMode(common.BigValueColorModeBackground).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"last"}).Fields("/.*/")).Thresholds(thresholds)
}

func asChart(unit string) *timeseries.PanelBuilder {
	return timeseries.NewPanelBuilder().Unit(unit).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).
			Placement(common.LegendPlacementBottom).Calcs([]string{})).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderNone))
}

func asBars(color string) *timeseries.PanelBuilder {
	return asChart("short").DrawStyle(common.GraphDrawStyleBars).FillOpacity(80).Min(0).AxisSoftMax(5).Decimals(0).
		ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdFixed).FixedColor(color))
}

func asOffsets() *timeseries.PanelBuilder {
	return asChart("none").Decimals(0).LineInterpolation(common.LineInterpolationStepAfter).SpanNulls(common.BoolOrFloat64{Bool: new(true)})
}

// asLanes takes rows of a time, a lane and a state.
func asLanes() *statetimeline.PanelBuilder {
	return statetimeline.NewPanelBuilder().MergeValues(true).
		ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdPaletteClassic)).
		DisplayName("${__field.labels.lane}").
		WithTransformation(dashboard.DataTransformerConfig{Id: "partitionByValues", Options: map[string]any{
			"fields": []string{"lane"}, "keepFields": false, "naming": map[string]any{"asLabels": true},
		}})
}

// steps colours values below the first threshold with base.
func steps(base string, above ...dashboard.Threshold) *dashboard.ThresholdsConfigBuilder {
	return dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).
		Steps(append([]dashboard.Threshold{{Color: base}}, above...))
}

func from(value float64, color string) dashboard.Threshold {
	return dashboard.Threshold{Value: &value, Color: color}
}

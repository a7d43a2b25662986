package dashboards_test

import (
	"encoding/json"
	"errors"
	"image"
	"slices"
	"strings"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/stretchr/testify/assert"
	"go.yaml.in/yaml/v3"

	"github.com/commitaudit/commitaudit/dashboards"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

func strictly(text []byte) error {
	var d dashboard.Dashboard //nolint:staticcheck // It is the format that is written.
	// The SDK reports success as an empty list of errors.
	if err := d.UnmarshalJSONStrict(text); err != nil {
		if list, ok := errors.AsType[cog.BuildErrors](err); !ok || len(list) > 0 {
			return err
		}
	}
	return d.Validate()
}

func TestDashboardsPassTheStrictReader(t *testing.T) {
	g := provision(t)
	assert.Len(t, g.boards, 5, "boards")
	for name, b := range g.boards {
		text := g.files["dashboards/"+b.UID+".json"]
		assert.NoError(t, strictly(text), name)
		assert.Error(t, strictly([]byte(strings.Replace(string(text), `"refresh"`, `"refersh"`, 1))), "%s: a misspelt key passes", name)
	}
}

func TestPanelsTileTheGridAndNameTheDataSource(t *testing.T) {
	listed := dashboards.Queries()
	for name, b := range provision(t).boards {
		var placed []image.Rectangle
		for i, p := range b.Panels {
			place := image.Rect(p.GridPos.X, p.GridPos.Y, p.GridPos.X+p.GridPos.W, p.GridPos.Y+p.GridPos.H)
			if place.Empty() || place.Max.X > 24 || slices.ContainsFunc(placed, place.Overlaps) || p.ID != i+1 {
				t.Errorf("%s, %s: panel %d is at %v", name, p.Title, p.ID, place)
			}
			placed = append(placed, place)
			query := p.Targets[0]
			format, known := map[string]int{"timeseries": 0, "table": 1, "stat": 1, "state-timeline": 1}[p.Type]
			if !known || query.Format != format || query.PluginVersion == "" || query.Datasource.UID != "commitaudit" {
				t.Errorf("%s, %s: a %s has the target %+v", name, p.Title, p.Type, query)
			}
			if !slices.ContainsFunc(listed, func(q dashboards.Query) bool { return q.Title == p.Title && q.SQL == query.RawSQL }) {
				t.Errorf("%s, %s: Queries leaves it out", name, p.Title)
			}
		}
	}
}

func TestRulesLeadToPanelsAndOnlyGoodNewsMayBeEmpty(t *testing.T) {
	g := provision(t)
	for name, r := range g.rules {
		panels := g.boards[strings.TrimPrefix(r.DashboardUID, "commitaudit-")].Panels
		if r.PanelID < 1 || r.PanelID > len(panels) {
			t.Errorf("%s leads to panel %d of %s", name, r.PanelID, r.DashboardUID)
		}
		var condition struct{ Type, Expression, RefID string }
		must.Succeed(t, json.Unmarshal(r.Data[1].Model, &condition))
		if r.Condition != r.Data[1].RefID || r.Data[1].DatasourceUID != "__expr__" || condition.Type != "math" || condition.Expression != "$"+r.Data[0].RefID+" > 0" {
			t.Errorf("%s has the condition %s", name, r.Data[1].Model)
		}
	}
	if r := g.rules["pipeline"]; r.NoDataState != "Alerting" || r.ExecErrState != "Alerting" {
		t.Errorf("a store that gives no answer raises nothing: %+v", r)
	}
}

func TestProvisioningIsYAMLWithNoSecretAndNoStrayVariable(t *testing.T) {
	files, err := dashboards.Files(dashboards.Options{Host: "ch", Port: 9440, TLS: true, Database: "a$b<`", Folder: "/boards"})
	must.Succeed(t, err)
	for name, text := range files {
		var document struct {
			APIVersion int `yaml:"apiVersion"`
		}
		if strings.HasSuffix(name, ".yaml") && (yaml.Unmarshal(text, &document) != nil || document.APIVersion != 1) {
			t.Errorf("%s is no provisioning file", name)
		}
	}
	for name, parts := range map[string][]string{
		"provisioning/datasources/commitaudit.yaml": {`"defaultDatabase": "a$$b<`, `"password": "$GRAFANA_CLICKHOUSE_PASSWORD"`, `"port": 9440`, `"secure": true`},
		"provisioning/dashboards/commitaudit.yaml":  {`"path": "/boards"`},
		"clickhouse/grafana-user.xml":               {"GRANT SELECT ON `a$b&lt;\\``.*"},
	} {
		rig.Contains(t, string(files[name]), parts...)
	}
}

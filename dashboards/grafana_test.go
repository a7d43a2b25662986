package dashboards_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/dashboards"
	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/test/grafanasql"
	"github.com/commitaudit/commitaudit/test/must"
)

// This file plays Grafana: it reads the written files, and runs their queries as the user that they define.

func TestMain(m *testing.M) {
	// The embedded engine inherits no environment, but it is this program.
	if err := os.Setenv(dashboards.PasswordVariable, "secret"); err != nil {
		panic(err)
	}
	engine.RunIfChild()
	plugins.RegisterDefaultPlugins()
	m.Run()
}

var options = dashboards.Options{Host: "clickhouse", Port: 9000, Database: "commitaudit", Folder: "/etc/grafana/dashboards/commitaudit"}

type target struct {
	RawSQL, QueryType, PluginVersion string
	Format                           int
	Datasource                       struct{ Type, UID string }
}

type panel struct {
	ID          int
	Title, Type string
	GridPos     struct{ X, Y, W, H int }
	Targets     []target
	FieldConfig struct {
		Overrides []struct {
			Matcher    struct{ Options string }
			Properties []struct {
				ID    string
				Value json.RawMessage
			}
		}
	}
}

type board struct {
	UID        string
	Panels     []panel
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
}

type rule struct {
	UID, Title, Condition, For, NoDataState, ExecErrState, DashboardUID string
	PanelID                                                             int
	Labels, Annotations                                                 map[string]string
	Data                                                                []struct {
		RefID, DatasourceUID string
		RelativeTimeRange    struct{ From, To int }
		Model                json.RawMessage
	}
}

type grafana struct {
	files map[string][]byte
	// boards are named by the end of their uid.
	boards map[string]board
	rules  map[string]rule

	// db and admin may write. reader is Grafana's own connection.
	db            *store.Store
	admin, reader driver.Conn
}

func provision(t testing.TB) *grafana {
	files, err := dashboards.Files(options)
	must.Succeed(t, err)
	g := &grafana{files: files, boards: map[string]board{}, rules: map[string]rule{}}
	for name, text := range files {
		if strings.HasPrefix(name, "dashboards/") {
			var b board
			must.Succeed(t, json.Unmarshal(text, &b))
			g.boards[strings.TrimPrefix(b.UID, "commitaudit-")] = b
		}
	}
	var alerting struct {
		APIVersion int
		Groups     []struct {
			OrgID                  int
			Name, Folder, Interval string
			Rules                  []rule
		}
	}
	decoder := json.NewDecoder(strings.NewReader(string(files["provisioning/alerting/commitaudit.yaml"])))
	decoder.DisallowUnknownFields()
	must.Succeed(t, decoder.Decode(&alerting))
	for _, r := range alerting.Groups[0].Rules {
		g.rules[strings.TrimPrefix(r.UID, "commitaudit-")] = r
	}
	return g
}

func openWithUser(t testing.TB, user string) (*engine.Engine, error) {
	return engine.Open(t.Context(), engine.Options{Dir: t.TempDir(), UserOverrides: user})
}

// start gives Grafana an empty store, in a ClickHouse that has the shipped user.
func start(t testing.TB) *grafana {
	g := provision(t)
	server, err := openWithUser(t, string(g.files["clickhouse/grafana-user.xml"]))
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, server.Close()) })
	g.db, err = store.Open(t.Context(), server.DSN())
	must.Succeed(t, err)
	t.Cleanup(func() { g.db.Close() })
	must.Succeed(t, g.db.Migrate(t.Context()))

	dsn := must.Get(url.Parse(server.DSN()))
	dsn.User = url.UserPassword(dashboards.User, "secret")
	g.admin, g.reader = enginetest.Connect(t, server.DSN()), enginetest.Connect(t, dsn.String())
	return g
}

// frame is a result, with every value as text and NULL as "null".
type frame struct {
	names []string
	// kinds are "time", "number", "string", or else the type that Grafana would not show well.
	kinds []string
	rows  []map[string]string
}

func (g *grafana) run(t testing.TB, view grafanasql.View, sql string) (f frame) {
	t.Helper()
	sql, err := view.Expand(sql)
	must.Succeed(t, err)
	// The data source's default timeout, which the driver turns into a setting.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	rows, err := g.reader.Query(ctx, sql)
	require.NoError(t, err, sql)
	defer rows.Close()
	f.names = rows.Columns()
	var values []any
	for _, column := range rows.ColumnTypes() {
		values = append(values, reflect.New(column.ScanType()).Interface())
		kind := strings.NewReplacer("LowCardinality(", "", "Nullable(", "").Replace(column.DatabaseTypeName())
		for prefix, name := range map[string]string{"DateTime": "time", "UInt": "number", "Int": "number", "Float": "number", "String": "string"} {
			if strings.HasPrefix(kind, prefix) {
				kind = name
			}
		}
		f.kinds = append(f.kinds, kind)
	}
	for rows.Next() {
		for _, value := range values {
			reflect.ValueOf(value).Elem().SetZero()
		}
		must.Succeed(t, rows.Scan(values...))
		row := map[string]string{}
		for i, name := range f.names {
			switch value := reflect.Indirect(reflect.ValueOf(values[i]).Elem()); {
			case !value.IsValid():
				row[name] = "null"
			case f.kinds[i] == "time":
				row[name] = value.Interface().(time.Time).UTC().Format("2006-01-02T15:04:05.000")
			default:
				row[name] = fmt.Sprint(value)
			}
		}
		f.rows = append(f.rows, row)
	}
	must.Succeed(t, rows.Err())
	return f
}

func (g *grafana) panel(t testing.TB, view grafanasql.View, board, title string) frame {
	t.Helper()
	panels := g.boards[board].Panels
	i := slices.IndexFunc(panels, func(p panel) bool { return p.Title == title })
	require.NotEqual(t, -1, i, "%s has no panel %q", board, title)
	return g.run(t, view, panels[i].Targets[0].RawSQL)
}

func (g *grafana) alert(t testing.TB, name string) frame {
	t.Helper()
	var query target
	must.Succeed(t, json.Unmarshal(g.rules[name].Data[0].Model, &query))
	return g.run(t, grafanasql.View{}, query.RawSQL)
}

// of lists some columns: values joined by "|", and rows by "; ".
func (f frame) of(names ...string) string {
	var lines []string
	for _, row := range f.rows {
		var cells []string
		for _, name := range names {
			cells = append(cells, row[name])
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return strings.Join(lines, "; ")
}

func (f frame) want(t *testing.T, want string, names ...string) {
	t.Helper()
	assert.Equal(t, want, f.of(names...), fmt.Sprint(names))
}

// links returns the URL on each column that has one.
func (p panel) links(t *testing.T) map[string]string {
	links := map[string]string{}
	for _, override := range p.FieldConfig.Overrides {
		for _, property := range override.Properties {
			if property.ID == "links" {
				var all []struct{ URL string }
				must.Succeed(t, json.Unmarshal(property.Value, &all))
				links[override.Matcher.Options] = all[0].URL
			}
		}
	}
	return links
}

// click follows a link from a row, and returns the board and the view that it opens.
func (g *grafana) click(t *testing.T, from grafanasql.View, link string, row map[string]string) (string, grafanasql.View) {
	t.Helper()
	link = strings.ReplaceAll(link, "${__url_time_range}", fmt.Sprintf("from=%d&to=%d", from.From.UnixMilli(), from.To.UnixMilli()))
	for name, value := range row {
		link = strings.ReplaceAll(link, "${__data.fields."+name+":percentencode}", grafanasql.PercentEncode(value))
		link = strings.ReplaceAll(link, "${__data.fields."+name+"}", value)
	}
	address := must.Get(url.Parse(link))
	name := strings.TrimPrefix(address.Path, "/d/commitaudit-")
	b, found := g.boards[name]
	if !found || strings.Contains(link, "$") {
		t.Fatalf("%s leads nowhere", link)
	}
	query := address.Query()
	instant := func(key string) time.Time {
		var ms int64
		_, err := fmt.Sscan(query.Get(key), &ms)
		must.Succeed(t, err)
		query.Del(key)
		return time.UnixMilli(ms)
	}
	view := grafanasql.View{From: instant("from"), To: instant("to"), Interval: from.Interval, Variables: map[string]string{}}
	for _, v := range b.Templating.List {
		value := query.Get("var-" + v.Name)
		if v.Type == "query" {
			choices := g.run(t, view, v.Query)
			require.Equal(t, []string{"string"}, choices.kinds, "variable %s", v.Name)
			require.NotEmpty(t, choices.rows, "variable %s", v.Name)
			if !query.Has("var-" + v.Name) {
				value = choices.rows[0][choices.names[0]]
			} else if !slices.ContainsFunc(choices.rows, func(r map[string]string) bool { return r[choices.names[0]] == value }) {
				t.Errorf("variable %s does not offer %q", v.Name, value)
			}
		}
		view.Variables[v.Name] = value
		query.Del("var-" + v.Name)
	}
	assert.Empty(t, query, "%s has no use for these", name)
	return name, view
}

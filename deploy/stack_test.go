package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/test/grafanasql"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

// engineVariables lies in the engine's folder. The engine inherits no environment, but it is this program.
const engineVariables = "variables.json"

func TestMain(m *testing.M) {
	if text, err := os.ReadFile(engineVariables); err == nil {
		var variables map[string]string
		err = json.Unmarshal(text, &variables)
		for name, value := range variables {
			err = errors.Join(err, os.Setenv(name, value))
		}
		if err != nil {
			panic(err)
		}
	}
	engine.RunIfChild()
	m.Run()
}

func TestTheStackAsPlainProcesses(t *testing.T) {
	h := newHost(t)
	t.Run("the image has its engine", func(t *testing.T) {
		// With no PATH and no home there is no other to be found.
		cmd := exec.CommandContext(t.Context(), filepath.Join(h.image, "commitaudit"), "sql", "SELECT 6 * 7 AS answer", "--format=csv", "--data", t.TempDir())
		cmd.Env = []string{}
		if output, err := cmd.CombinedOutput(); err != nil || !strings.HasSuffix(string(output), "answer\n42\n") {
			t.Errorf("%v: %s", err, output)
		}
	})
	passwords := h.setUp()
	h.startClickHouse()
	h.startKafka()
	stopCollector, stopDemo := h.up("collector"), h.up("demo")

	g := h.openGrafana()
	// The first billing instance commits 20 and stops after 14 records. The first of shipping stops after 15, having committed 10.
	g.await("Open findings", "kind, `group`, offsets", "lost demo-billing 14-19", "duplicate demo-shipping 10-14")
	g.await("commitaudit itself", "value", "ok")
	for _, statement := range []string{"TRUNCATE TABLE evidence", "SELECT * FROM system.users"} {
		assert.ErrorContains(t, g.conn.Exec(t.Context(), statement), "privileges", "Grafana's %s", statement)
	}
	assert.Contains(t, h.exec("collector", "commitaudit", "findings", "--kind=lost"), "14-19")
	processes := h.exec("demo", "ps", "-A", "-ww", "-o", "args")
	for name, password := range passwords {
		assert.Contains(t, processes, "commitaudit serve")
		assert.NotContains(t, processes, password, name)
	}

	// `down` and `up` again, with the volumes kept.
	stopDemo()
	stopCollector()
	assert.Equal(t, passwords, h.setUp(), "a second setup changed the passwords")
	admin := kadm.NewClient(kafkatest.Client(t, []string{h.mapped("kafka", "127.0.0.1:9092")}))
	committed := func() int64 {
		offsets, err := admin.FetchOffsets(t.Context(), "demo-email")
		must.Succeed(t, err)
		return offsets["demo-orders"][0].At
	}
	before := committed()
	stopCollector, stopDemo = h.up("collector"), h.up("demo")
	kafkatest.Eventually(h.t, "the sound group to go on", func() bool { return committed() >= before+40 })
	stopDemo()
	kafkatest.Eventually(h.t, "the store to hold the sound group's records, each done once", func() bool {
		var once int64
		must.Succeed(t, g.conn.QueryRow(t.Context(), "SELECT toInt64(countIf(successes = 1)) FROM records WHERE `group` = 'demo-email'").Scan(&once))
		return once == committed()
	})
	stopCollector()
	if rows := g.rows("Open findings", "`group`"); !slices.Contains(rows, "demo-billing") || slices.Contains(rows, "demo-email") {
		t.Errorf("there are findings for %v", rows)
	}
}

// setUp runs the setup service, and returns the passwords that the servers get from it.
func (h *host) setUp() map[string]string {
	h.exec("setup", h.words("setup")...)
	passwords := map[string]string{}
	for _, service := range []string{"clickhouse", "grafana"} {
		for name, value := range h.serverEnvironment(service) {
			if strings.HasSuffix(name, "_PASSWORD") && len(value) == 32 {
				passwords[name] = value
			}
		}
	}
	if len(slices.Compact(slices.Sorted(maps.Values(passwords)))) != 3 || passwords["GF_SECURITY_ADMIN_PASSWORD"] == "" {
		h.t.Fatalf("want three different passwords, one for Grafana's admin: %v", passwords)
	}
	for _, v := range h.services["setup"].Volumes[1:] {
		must.Succeed(h.t, filepath.Walk(h.folder(v.Source), func(path string, file fs.FileInfo, err error) error {
			if err == nil && file.Mode()&0o004 == 0 {
				h.t.Errorf("a server's own user cannot read %s", path)
			}
			return err
		}))
	}
	return passwords
}

// startClickHouse gives the embedded engine the service's users.d and variables.
func (h *host) startClickHouse() {
	data := h.mapped("clickhouse", "/var/lib/clickhouse")
	dir := filepath.Join(data, "commitaudit-engine", "clickhouse")
	variables, err := json.Marshal(h.serverEnvironment("clickhouse"))
	must.Succeed(h.t, errors.Join(err,
		os.CopyFS(filepath.Join(dir, "users.d"), os.DirFS(h.mapped("clickhouse", "/etc/clickhouse-server/users.d"))),
		os.WriteFile(filepath.Join(dir, engineVariables), variables, 0o600)))
	server, err := engine.Open(h.t.Context(), engine.Options{Dir: data, Overrides: "<clickhouse><tcp_port>" + h.ports["9000"] + "</tcp_port></clickhouse>"})
	must.Succeed(h.t, err)
	h.t.Cleanup(func() { must.Succeed(h.t, server.Close()) })
	// A new server has no such database, so the collector's user must be able to create it.
	must.Succeed(h.t, enginetest.Connect(h.t, server.DSN()).Exec(h.t.Context(), "DROP DATABASE commitaudit SYNC"))
}

// startKafka turns the variables into properties, as the image does.
func (h *host) startKafka() {
	var properties []string
	for name, value := range h.services["kafka"].Environment {
		if name, ok := strings.CutPrefix(name, "KAFKA_"); ok && name != "HEAP_OPTS" && name != "LOG_DIRS" {
			properties = append(properties, strings.ToLower(strings.ReplaceAll(name, "_", "."))+"="+h.mapped("kafka", *value))
		}
	}
	require.False(h.t, h.healthy("kafka"), "Kafka is healthy before it has started")
	kafkatest.Dedicated(h.t, kafkatest.Options{Properties: properties})
	kafkatest.Eventually(h.t, "Kafka to be healthy", func() bool { return h.healthy("kafka") })
}

// grafana is the home dashboard, and the provisioned data source's connection.
type grafana struct {
	*host
	conn   driver.Conn
	panels map[string]string
}

// openGrafana follows the service's variables to the files, as Grafana would.
func (h *host) openGrafana() grafana {
	variables := h.serverEnvironment("grafana")
	var provisioned struct {
		Providers   []struct{ Options struct{ Path string } }
		Datasources []struct {
			JSONData struct {
				Host, Username, DefaultDatabase string
				Port                            int
			}
			SecureJSONData struct{ Password string }
		}
	}
	for _, kind := range []string{"datasources", "dashboards"} {
		text := os.Expand(read(h.t, variables["GF_PATHS_PROVISIONING"], kind, "commitaudit.yaml"), func(name string) string { return variables[name] })
		must.Succeed(h.t, json.Unmarshal([]byte(text), &provisioned))
	}
	home := variables["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
	assert.Equal(h.t, filepath.Dir(home), h.mapped("grafana", provisioned.Providers[0].Options.Path), "where Grafana looks for dashboards")
	var board struct {
		Panels []struct {
			Title   string
			Targets []struct{ RawSQL string }
		}
	}
	must.Succeed(h.t, json.Unmarshal([]byte(read(h.t, home)), &board))
	source := provisioned.Datasources[0]
	connect := func(password string) driver.Conn {
		data := source.JSONData
		return enginetest.Connect(h.t, fmt.Sprintf("clickhouse://%s:%s@%s:%d/%s", data.Username, password, data.Host, data.Port, data.DefaultDatabase))
	}
	assert.Error(h.t, connect("").Ping(h.t.Context()), "Grafana's user needs no password")
	g := grafana{host: h, conn: connect(source.SecureJSONData.Password), panels: map[string]string{}}
	for _, panel := range board.Panels {
		g.panels[panel.Title] = panel.Targets[0].RawSQL
	}
	return g
}

// rows runs a panel, and joins these columns of each row.
func (g grafana) rows(title, columns string) (rows []string) {
	sql, err := grafanasql.View{From: time.Now().Add(-time.Hour), To: time.Now()}.Expand(g.panels[title])
	must.Succeed(g.t, err)
	ctx, cancel := context.WithTimeout(g.t.Context(), time.Minute)
	defer cancel()
	must.Succeed(g.t, g.conn.QueryRow(ctx, "SELECT groupArray(toString(concatWithSeparator(' ', "+columns+"))) FROM ("+sql+")").Scan(&rows))
	return rows
}

// await waits for a row that begins with each of these texts.
func (g grafana) await(title, columns string, texts ...string) {
	var rows []string
	defer func() { g.t.Logf("%s: %q", title, rows) }()
	for _, text := range texts {
		kafkatest.Eventually(g.t, text, func() bool {
			rows = g.rows(title, columns)
			return slices.ContainsFunc(rows, func(row string) bool { return strings.HasPrefix(row, text) })
		})
	}
}

package sharded

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"golang.org/x/sync/errgroup"

	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/test/must"
)

const (
	password = "s3cret/?#"
	accounts = `<clickhouse><users><audit><password>` + password + `</password><profile>default</profile></audit>
<viewer><password>` + password + `</password><profile>viewer</profile>
<grants><query>GRANT SELECT ON audit.*</query><query>GRANT SELECT ON audit_shard.*</query><query>GRANT SELECT ON system.clusters</query></grants></viewer></users>
<profiles><viewer><readonly>1</readonly></viewer></profiles></clickhouse>`
)

// backgroundTrouble matches what a server logs about its tables, which no client hears of.
var backgroundTrouble = regexp.MustCompile(`<(Error|Warning)> audit.{0,400}`)

// server is one ClickHouse, which keeps its port and its data when it is started again.
type server struct {
	t         *testing.T
	dir       string
	port      int
	overrides string
	running   *engine.Engine
}

// freePort is below the ports that the system hands out, so that nothing takes it while its server is down.
func freePort() int {
	for {
		port := 20000 + rand.IntN(12000)
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			listener.Close()
			return port
		}
	}
}

func newServer(t *testing.T) *server {
	s := &server{t: t, dir: t.TempDir(), port: freePort()}
	t.Cleanup(func() {
		if s.kill(); t.Failed() {
			log, _ := os.ReadFile(filepath.Join(s.dir, "commitaudit-engine", "clickhouse", "engine.log"))
			t.Logf("%s logged:\n%.4000s", s.address(), bytes.Join(backgroundTrouble.FindAll(log, -1), []byte("\n")))
		}
	})
	return s
}

func (s *server) address() string { return fmt.Sprint("127.0.0.1:", s.port) }

func start(servers ...*server) {
	t := servers[0].t
	t.Helper()
	var starting errgroup.Group
	for _, s := range servers {
		starting.Go(func() (err error) {
			overrides := fmt.Sprintf("<clickhouse><tcp_port>%d</tcp_port>%s</clickhouse>", s.port, s.overrides)
			s.running, err = engine.Open(t.Context(), engine.Options{Dir: s.dir, Overrides: overrides, UserOverrides: accounts})
			return err
		})
	}
	must.Succeed(t, starting.Wait())
}

// kill is a SIGKILL.
func (s *server) kill() {
	if s.running != nil {
		must.Succeed(s.t, s.running.Close())
		s.running = nil
	}
}

// remoteServers defines the cluster "main", with a list of replicas for each shard.
func remoteServers(shards ...[]*server) string {
	var xml strings.Builder
	for _, replicas := range shards {
		xml.WriteString("<shard><internal_replication>true</internal_replication>")
		for _, s := range replicas {
			fmt.Fprintf(&xml, "<replica><host>127.0.0.1</host><port>%d</port><user>audit</user><password>%s</password></replica>", s.port, password)
		}
		xml.WriteString("</shard>")
	}
	return "<remote_servers><main>" + xml.String() + "</main></remote_servers>"
}

func twoShards(t *testing.T) (first, second *server) {
	first, second = newServer(t), newServer(t)
	// Without Keeper, the macro alone must not bring replicated tables.
	first.overrides = remoteServers([]*server{first}, []*server{second}) + "<macros><replica>one</replica></macros>"
	second.overrides = first.overrides
	start(first, second)
	return first, second
}

// dsn names the database on any of these servers.
func dsn(database string, servers ...*server) string {
	var addresses []string
	for _, s := range servers {
		addresses = append(addresses, s.address())
	}
	return "clickhouse://audit@" + strings.Join(addresses, ",") + "/" + database + "?password-env=" + passwordVariable
}

// query returns the rows as text, sorted.
func (s *server) query(account, database, query string) (lines []string, err error) {
	conn := clickhouse.OpenDB(&clickhouse.Options{Addr: []string{s.address()}, Auth: clickhouse.Auth{Username: account, Password: password, Database: database}})
	defer conn.Close()
	rows, err := conn.QueryContext(s.t.Context(), query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	for err == nil && rows.Next() {
		values := make([]any, len(columns))
		for i := range values {
			values[i] = new(any)
		}
		if err = rows.Scan(values...); err == nil {
			lines = append(lines, asText(values))
		}
	}
	slices.Sort(lines)
	return lines, cmp.Or(err, rows.Err())
}

func asText(values []any) string {
	text, err := json.Marshal(values)
	if err != nil {
		return err.Error()
	}
	return strings.ReplaceAll(string(text[1:len(text)-1]), `"`, "")
}

func (s *server) rows(database, query string) string {
	s.t.Helper()
	lines, err := s.query("audit", database, query)
	if err != nil {
		s.t.Fatalf("%s: %v", query, err)
	}
	return strings.Join(lines, "\n")
}

func (s *server) execute(statement string) {
	s.t.Helper()
	conn := clickhouse.OpenDB(&clickhouse.Options{Addr: []string{s.address()}, Auth: clickhouse.Auth{Username: "audit", Password: password}})
	defer conn.Close()
	_, err := conn.ExecContext(s.t.Context(), statement)
	must.Succeed(s.t, err)
}

// analyzer is the port from which the analysis lock is held, or "".
func (s *server) analyzer() string {
	s.t.Helper()
	return s.rows("", "SELECT port FROM system.processes WHERE query_id = 'commitaudit-analysis-audit'")
}

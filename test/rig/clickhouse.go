package rig

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"golang.org/x/sync/errgroup"

	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/test/loopback"
	"github.com/commitaudit/commitaudit/test/must"
)

// backgroundTrouble matches what a server logs about its tables, which no client hears of.
var backgroundTrouble = regexp.MustCompile(`<(Error|Warning)> \w*audit.{0,400}`)

// ClickHouse is a server of one test's own, which keeps its address and its data when it is started again.
type ClickHouse struct {
	Address, Port string
	// Settings are elements of the server's configuration, and Accounts those of its users'.
	Settings, Accounts string
	t                  testing.TB
	dir                string
	running            *engine.Engine
}

// NewClickHouse does not start it. On the data folder of a running serve, a start attaches to that engine.
func NewClickHouse(t testing.TB, dir string) *ClickHouse {
	c := &ClickHouse{t: t, dir: dir, Address: loopback.Reserve()}
	_, c.Port, _ = strings.Cut(c.Address, ":")
	t.Cleanup(func() {
		c.Kill()
		if t.Failed() {
			log, _ := os.ReadFile(filepath.Join(dir, "commitaudit-engine", "clickhouse", "engine.log"))
			t.Logf("%s logged:\n%.4000s", c.Address, bytes.Join(backgroundTrouble.FindAll(log, -1), []byte("\n")))
		}
	})
	return c
}

// Start starts the server, and any others with it.
func (c *ClickHouse) Start(others ...*ClickHouse) *ClickHouse {
	c.t.Helper()
	var starting errgroup.Group
	for _, c := range append(others, c) {
		starting.Go(func() (err error) {
			c.running, err = engine.Open(c.t.Context(), engine.Options{
				Dir:           c.dir,
				Overrides:     fmt.Sprintf("<clickhouse><tcp_port>%s</tcp_port>%s</clickhouse>", c.Port, c.Settings),
				UserOverrides: "<clickhouse>" + c.Accounts + "</clickhouse>",
			})
			return err
		})
	}
	must.Succeed(c.t, starting.Wait())
	return c
}

// Kill is a SIGKILL.
func (c *ClickHouse) Kill() {
	if c.running != nil {
		must.Succeed(c.t, c.running.Close())
		c.running = nil
	}
}

// DSN names the database commitaudit with full rights, until the next start.
func (c *ClickHouse) DSN() string { return c.running.DSN() }

// Query returns the rows as text, sorted. Without a name, the account is the one with full rights.
func (c *ClickHouse) Query(as clickhouse.Auth, query string) (lines []string, err error) {
	options := c.options()
	options.Auth.Database = cmp.Or(as.Database, options.Auth.Database)
	if as.Username != "" {
		options.Auth = as
	}
	conn := clickhouse.OpenDB(options)
	defer conn.Close()
	rows, err := conn.QueryContext(c.t.Context(), query)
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
		err = rows.Scan(values...)
		lines = append(lines, asText(values))
	}
	slices.Sort(lines)
	return lines, cmp.Or(err, rows.Err())
}

func (c *ClickHouse) options() *clickhouse.Options { return must.Get(clickhouse.ParseDSN(c.DSN())) }

func asText(values []any) string {
	text, err := json.Marshal(values)
	if err != nil {
		return err.Error()
	}
	return strings.ReplaceAll(string(text[1:len(text)-1]), `"`, "")
}

// Rows is a line for each row of a query that has to succeed.
func (c *ClickHouse) Rows(database, query string) string {
	c.t.Helper()
	lines, err := c.Query(clickhouse.Auth{Database: database}, query)
	if err != nil {
		c.t.Fatalf("%s: %v", query, err)
	}
	return strings.Join(lines, "\n")
}

func (c *ClickHouse) Execute(statement string) {
	c.t.Helper()
	conn := clickhouse.OpenDB(c.options())
	defer conn.Close()
	_, err := conn.ExecContext(c.t.Context(), statement)
	must.Succeed(c.t, err)
}

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/test/otelcol"
)

// rig is what every scenario shares: the two binaries, and one ClickHouse.
type rig struct {
	options
	dir         string
	engine      *engine.Engine
	clickhouse  pid
	conn        clickhouse.Conn
	scenario    string
	databases   int
	peerIntakes map[peerLoad]intake
}

func newRig(ctx context.Context, o options) (_ *rig, err error) {
	r := &rig{options: o, peerIntakes: map[peerLoad]intake{}}
	if r.dir, err = os.MkdirTemp("", "commitaudit-bench-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			r.close()
		}
	}()
	if err := r.build(ctx); err != nil {
		return nil, err
	}
	if r.engine, err = engine.Open(ctx, engine.Options{Dir: r.dir, Progress: os.Stderr}); err != nil {
		return nil, err
	}
	if r.clickhouse, err = onlyChild(); err != nil {
		return nil, err
	}
	settings, err := clickhouse.ParseDSN(r.engine.DSN())
	if err != nil {
		return nil, err
	}
	r.conn, err = clickhouse.Open(settings)
	return r, err
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) build(ctx context.Context) error {
	log.Print("building")
	// The overlay adds a profiler to the binary, which has none of its own.
	overlay := map[string]string{}
	if r.profiles != "" {
		overlay["cmd/commitaudit/profiler.go"] = "bench/testdata/profiler.go"
		if err := os.MkdirAll(r.profiles, 0o755); err != nil {
			return err
		}
	}
	text, err := json.Marshal(map[string]any{"Replace": overlay})
	if err = errors.Join(err, os.WriteFile(r.path("overlay.json"), text, 0o600)); err == nil {
		cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-overlay", r.path("overlay.json"), "-o", r.path("commitaudit"), "./cmd/commitaudit")
		cmd.Dir, cmd.Stderr = "..", os.Stderr
		err = cmd.Run()
	}
	if err == nil && r.peer {
		err = otelcol.Build(ctx, r.dir)
	}
	return err
}

func (r *rig) close() {
	var err error
	if r.conn != nil {
		err = r.conn.Close()
	}
	if r.engine != nil {
		err = errors.Join(err, r.engine.Close())
	}
	if err = errors.Join(err, os.RemoveAll(r.dir)); err != nil {
		log.Print(err)
	}
}

// database is one side's own, for one measurement.
type database struct {
	*rig
	name string
	dsn  *url.URL
}

func (r *rig) newDatabase(ctx context.Context) (*database, error) {
	r.databases++
	dsn, err := url.Parse(r.engine.DSN())
	if err != nil {
		return nil, err
	}
	db := &database{rig: r, name: fmt.Sprint("bench_", r.databases), dsn: dsn}
	dsn.Path = "/" + db.name
	return db, r.conn.Exec(ctx, "CREATE DATABASE "+db.name)
}

// drop returns once the files are gone, so that the next measurement does not pay for them.
func (db *database) drop() {
	if err := db.conn.Exec(context.Background(), "DROP DATABASE "+db.name+" SYNC"); err != nil {
		log.Print(err)
	}
}

// settle waits for the merges that the inserts have caused, which are part of their cost.
func (db *database) settle(ctx context.Context) error {
	for quiet := 0; quiet < 3; quiet++ {
		time.Sleep(100 * time.Millisecond)
		var merges uint64
		if err := db.conn.QueryRow(ctx, "SELECT count() FROM system.merges WHERE database = ?", db.name).Scan(&merges); err != nil {
			return err
		}
		if merges > 0 {
			quiet = -1
		}
	}
	return nil
}

// eachTable runs a statement, which has a %s for the name, on every table that holds rows.
func (db *database) eachTable(ctx context.Context, statement string) error {
	var tables []string
	err := db.conn.QueryRow(ctx, "SELECT groupArray(name) FROM system.tables WHERE database = ? AND engine LIKE '%MergeTree'", db.name).Scan(&tables)
	for _, table := range tables {
		err = errors.Join(err, db.conn.Exec(ctx, fmt.Sprintf(statement, db.name+"."+table)))
	}
	return err
}

// disk is the size of every table and index once fully merged.
func (db *database) disk(ctx context.Context) (bytes uint64, err error) {
	if err = db.eachTable(ctx, "OPTIMIZE TABLE %s FINAL"); err == nil {
		err = db.conn.QueryRow(ctx, "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = ?", db.name).Scan(&bytes)
	}
	return bytes, err
}

// command runs commitaudit on this database.
func (db *database) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, db.path("commitaudit"), args...)
	cmd.Env = []string{"COMMITAUDIT_CLICKHOUSE=" + db.dsn.String(), "HOME=" + db.dir}
	return cmd
}

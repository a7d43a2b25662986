package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/alecthomas/kong"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/config"
	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/internal/query"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/store"
)

type formatFlag struct {
	Format render.Format `default:"table" enum:"table,json,csv" help:"Output format: ${enum}."`
}

// verdictFlags are the bounds of every analysis.
type verdictFlags struct {
	Skew       duration `default:"60s" help:"How far the clocks of two hosts may disagree."`
	StallAfter duration `default:"5m" help:"How long a commit may stand still while a record waits."`
}

func (f verdictFlags) analysis(file *config.File) analyzers.Config {
	return analyzers.Config{Skew: time.Duration(f.Skew), StallAfter: time.Duration(f.StallAfter), Policy: file.Policy}
}

// liveFlags are the bounds of an analysis to which more evidence can come.
type liveFlags struct {
	Grace duration `default:"60s" help:"How long to wait for late spans before silence is called a loss."`
	verdictFlags
}

func (f liveFlags) analysis(file *config.File) analyzers.Config {
	analysis := f.verdictFlags.analysis(file)
	analysis.Grace = time.Duration(f.Grace)
	return analysis
}

type streamFlags struct {
	Group []string `sep:"none" help:"Only this consumer group. Repeat it for several."`
	Topic []string `help:"Only these topics."`
}

func (f streamFlags) filter() store.Filter { return store.Filter{Groups: f.Group, Topics: f.Topic} }

type storeFlags struct {
	Data       string `default:"~/.local/share/commitaudit" type:"path" placeholder:"DIR" help:"Folder of the embedded ClickHouse (${default})."`
	ClickHouse string `name:"clickhouse" placeholder:"DSN" help:"Your own ClickHouse instead, as clickhouse://user@host:9000/database?password-file=FILE. It also takes secure, ca-file, cert-file, key-file, password-env and cluster."`
}

// AfterApply lets the nearer of --data and --clickhouse choose the store: the
// command line, then a variable, then the file. Between equals, the DSN wins.
func (commandLine) AfterApply(parsed *kong.Context) error {
	data, dsn := flagNamed(parsed, "data"), flagNamed(parsed, "clickhouse")
	switch {
	case data == nil || dsn == nil:
	case typed(parsed, "data") && typed(parsed, "clickhouse"):
		return errors.New("--data and --clickhouse each name a store: give one")
	case typed(parsed, "clickhouse"):
		if dsn.Target.IsZero() {
			return errors.New("--clickhouse is empty")
		}
	case typed(parsed, "data") && data.Target.IsZero():
		return errors.New("--data is empty")
	case typed(parsed, "data") || (hasVariable(data) && !hasVariable(dsn)):
		dsn.Target.SetZero()
	}
	return nil
}

// access is what a command does with the store.
type access int

const (
	reading access = iota
	writing
	serving
)

// use opens the store for the length of work. If the embedded engine dies, so does work's context.
func (f storeFlags) use(ctx context.Context, mode access, work func(context.Context, *store.Store) error) (err error) {
	if f.ClickHouse != "" {
		return useDSN(ctx, f.ClickHouse, mode != reading, work)
	}
	if _, err := os.Stat(f.Data); mode == reading && errors.Is(err, os.ErrNotExist) {
		fmt.Fprintf(os.Stderr, "commitaudit: there is no store in %s yet, so this one is empty; is --data right?\n", render.Plain(f.Data))
	}
	embedded, err := engine.Open(ctx, engine.Options{Dir: f.Data, Share: mode == serving, Progress: os.Stderr})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, embedded.Close()) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		<-embedded.Done()
		cancel()
	}()
	return useDSN(ctx, embedded.DSN(), true, func(ctx context.Context, db *store.Store) error {
		if mode == reading {
			return useDSN(ctx, embedded.ReadOnlyDSN(), false, work)
		}
		return work(ctx, db)
	})
}

func useDSN(ctx context.Context, dsn string, migrate bool, work func(context.Context, *store.Store) error) error {
	open := store.Open
	if migrate {
		open = store.OpenOrCreate
	}
	db, err := open(ctx, dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	if migrate {
		err = db.Migrate(ctx)
	} else {
		err = db.CheckFormat(ctx)
	}
	if err != nil {
		return err
	}
	return work(ctx, db)
}

// duration also takes days and weeks, as in 30d.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := query.ParseDuration(string(text))
	*d = duration(parsed)
	return err
}

// moment is a time given as an age, a date in UTC, or in RFC 3339.
type moment struct{ at time.Time }

func (m *moment) UnmarshalText(text []byte) (err error) {
	m.at, err = query.ParseTime(string(text), time.Now())
	return err
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/alecthomas/kong"

	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/store"
)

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
	// amending writes, but only to a store that exists.
	amending
	writing
	serving
)

func (a access) creates() bool { return a == writing || a == serving }

// use opens the store for the length of work. If the embedded engine dies, so does work's context.
func (f storeFlags) use(ctx context.Context, mode access, work func(context.Context, *store.Store) error) (err error) {
	if f.ClickHouse != "" {
		return useDSN(ctx, f.ClickHouse, mode.creates(), work)
	}
	switch {
	case mode.creates() || engine.Exists(f.Data):
	case mode == amending:
		return fmt.Errorf("there is no store in %s; is --data right?", f.Data)
	default:
		fmt.Fprintf(os.Stderr, "commitaudit: there is no store in %s yet, so this one is empty; is --data right?\n", render.Plain(f.Data))
		// An empty store that stayed would pass for the real one the next time.
		if f.Data, err = os.MkdirTemp("", "commitaudit-empty-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(f.Data)) }()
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

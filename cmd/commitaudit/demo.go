package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/commitaudit/commitaudit/internal/demo"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

type demoCommand struct {
	Data       string `env:"-" type:"path" placeholder:"DIR" help:"Keep the evidence and findings in this folder."`
	ClickHouse string `env:"-" name:"clickhouse" placeholder:"DSN" help:"Keep them in your own ClickHouse instead."`
	Serve      bool   `env:"-" help:"Then serve the findings' page on loopback, until interrupted."`
	trafficFlags
	formatFlag
}

func (demoCommand) Help() string {
	return `Runs franz-go consumers against a Kafka-compatible broker inside this process, and sends their spans over OTLP to ClickHouse. It needs no Docker or Java. Exits with 0 when the findings match the consumers' own ledgers, and otherwise with 2.

The store is temporary unless the command line names one: variables and the configuration file do not count.

With --traffic-to, the consumers instead run until interrupted, on a Kafka of the demo's own and with a running serve. That writes to Kafka, so it too counts only on the command line, and a cluster that is in use is refused.

Examples:

  commitaudit demo
  commitaudit demo --serve
  commitaudit demo --format json
  commitaudit demo --data ./demo
  commitaudit demo --traffic-to localhost:9092 --spans-to http://localhost:4318`
}

func (c demoCommand) Run(ctx context.Context, parsed *kong.Context) (err error) {
	if slices.ContainsFunc(trafficFlagNames, func(name string) bool { return typed(parsed, name) }) {
		return c.playTraffic(ctx, parsed)
	}
	var where storeFlags
	var kept string
	switch {
	case typed(parsed, "clickhouse") && c.ClickHouse != "":
		// The DSN is not repeated, because it may hold a password.
		where.ClickHouse, kept = c.ClickHouse, "--clickhouse DSN"
	case typed(parsed, "data"):
		where.Data, kept = c.Data, "--data '"+strings.ReplaceAll(c.Data, "'", `'\''`)+"'"
	default:
		if where.Data, err = os.MkdirTemp("", "commitaudit-demo-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(where.Data)) }()
	}
	mode := writing
	if c.Serve {
		mode = serving
	}
	err = where.use(ctx, mode, func(ctx context.Context, db *store.Store) error {
		result, err := demo.Run(ctx, db, os.Stderr)
		if err != nil {
			return err
		}
		if err := result.Write(os.Stdout, os.Stderr, c.Format); err != nil {
			return err
		}
		lost := result.Findings[slices.IndexFunc(result.Findings, func(f schema.Finding) bool { return f.Kind == schema.Lost })]
		if kept != "" {
			fmt.Fprintf(os.Stderr, "\nThe store is kept. Follow a lost record with:\n  commitaudit trace %s %s %d %d %s\n",
				lost.Group, lost.Topic, lost.Partition, lost.Ranges[0].Start, kept)
		}
		if !c.Serve {
			return nil
		}
		return demo.Show(ctx, db, os.Stderr, lost)
	})
	if err != nil && ctx.Err() != nil {
		return errors.New("the demo was interrupted")
	}
	return err
}

// typed reports whether a flag was on the command line.
func typed(parsed *kong.Context, name string) bool {
	return slices.ContainsFunc(parsed.Path, func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == name && !p.Resolved })
}

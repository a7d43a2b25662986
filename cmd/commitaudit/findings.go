package main

import (
	"context"
	"os"

	"github.com/alecthomas/kong"

	"github.com/commitaudit/commitaudit/internal/query"
	"github.com/commitaudit/commitaudit/internal/store"
)

type findingsCommand struct {
	streamFlags
	Kind     []string `enum:"${kinds}" help:"Only these kinds: ${enum}."`
	Severity []string `enum:"${severities}" help:"Only these severities: ${enum}."`
	State    []string `enum:"${states},all" help:"Only these states: ${enum}. Retracted findings show only when asked for."`
	Since    moment   `placeholder:"TIME" help:"Only faults that went on after this: an age such as 2h, a UTC date, or RFC 3339."`
	Until    moment   `placeholder:"TIME" help:"Only faults that began before this."`
	storeFlags
	formatFlag

	// List keeps the plain command in the overview, which shows only commands that have none below them.
	List struct{}   `cmd:"" default:"1" help:"List the findings in the store. The word list may be left out."`
	Ack  ackCommand `cmd:"" help:"Record a person's decision on an open finding."`
}

func (findingsCommand) Help() string {
	return `Examples:

  commitaudit findings
  commitaudit findings --group billing --kind lost,duplicate --since 2h
  commitaudit findings --severity critical --state open --format json
  commitaudit findings ack 9f2c41d07ab3 --note "Refunded by hand"`
}

func (c findingsCommand) Run(ctx context.Context, parsed *kong.Context) error {
	if parsed.Selected().Name == "ack" {
		return c.use(ctx, amending, func(ctx context.Context, db *store.Store) error { return c.Ack.record(ctx, db, c.Format) })
	}
	filter := store.Filter{Groups: c.Group, Topics: c.Topic, Kinds: c.Kind, Severities: c.Severity, States: c.State, Since: c.Since.at, Until: c.Until.at}
	return c.use(ctx, reading, func(ctx context.Context, db *store.Store) error {
		result, err := query.Audit(ctx, db, filter)
		if err != nil {
			return err
		}
		return result.Write(os.Stdout, os.Stderr, c.Format)
	})
}

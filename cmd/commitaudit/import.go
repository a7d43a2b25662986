package main

import (
	"context"
	"log/slog"
	"os"
	"slices"

	"github.com/commitaudit/commitaudit/internal/audit"
	"github.com/commitaudit/commitaudit/internal/config"
	"github.com/commitaudit/commitaudit/internal/query"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

type importCommand struct {
	fileArguments
	storeFlags
	formatFlag
	liveFlags
}

func (importCommand) Help() string {
	return `Prints the findings on the partitions that the files name. If any file is broken, nothing is stored. Importing a file twice changes nothing. Where serve is running, it does the judging, with its own flags and policies. --grace applies only to other evidence in the store that is still waiting.

Examples:

  commitaudit import incident.jsonl --data ./incident
  commitaudit import day-*.jsonl --clickhouse clickhouse://audit@localhost:9000/audit`
}

func (c importCommand) Run(ctx context.Context, log *slog.Logger, file *config.File) error {
	history, spans, err := c.read(ctx)
	if err != nil {
		return err
	}
	return c.use(ctx, writing, func(ctx context.Context, db *store.Store) error {
		reports, err := db.WatchReports(ctx)
		if err != nil {
			return err
		}
		names := evidenceNames(file)
		names.Apply(schema.Batch{WatchReports: reports})
		names.Apply(history)
		for i, part := range db.Split(history) {
			loop := audit.Loop{Store: db.Shards()[i], Config: c.analysis(file), Log: log}
			if err := loop.Import(ctx, part); err != nil {
				return err
			}
		}
		result, err := query.Audit(ctx, db, store.Filter{})
		if err != nil {
			return err
		}
		imported := history.Streams()
		result.Findings = slices.DeleteFunc(result.Findings, func(f schema.Finding) bool { return !imported[f.Stream] })
		result.Coverage.Streams = slices.DeleteFunc(result.Coverage.Streams, func(c schema.Coverage) bool { return !imported[c.Stream] })
		result.Coverage.Spans = spans
		return result.Write(os.Stdout, os.Stderr, c.Format)
	})
}

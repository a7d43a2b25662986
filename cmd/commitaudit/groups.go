package main

import (
	"context"
	"os"
	"time"

	"github.com/commitaudit/commitaudit/internal/query"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/store"
)

type groupsCommand struct {
	streamFlags
	Partitions bool `help:"A row for each partition, with its offsets and its owner."`
	storeFlags
	formatFlag
}

func (groupsCommand) Help() string {
	return `State and lag need serve to watch the brokers. A group that sends no spans is unaudited.

Examples:

  commitaudit groups
  commitaudit groups --group billing --partitions`
}

func (c groupsCommand) Run(ctx context.Context) error {
	return c.use(ctx, reading, func(ctx context.Context, db *store.Store) error {
		result, err := query.Audit(ctx, db, c.filter())
		if err != nil {
			return err
		}
		return render.Groups(os.Stdout, os.Stderr, c.Format, result, c.Partitions, time.Now())
	})
}

package main

import (
	"context"
	"os"
	"time"

	"github.com/commitaudit/commitaudit/internal/query"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/store"
)

type windowsCommand struct {
	streamFlags
	storeFlags
	formatFlag
}

func (windowsCommand) Help() string {
	return `Lists the records that are unread, lost or skipped, with the time left on each clock, the nearest deadline first. "unknown" is a clock that is not configured or cannot be read; "stopped" is one that does not run.

Examples:

  commitaudit windows
  commitaudit windows --group billing --format json`
}

func (c windowsCommand) Run(ctx context.Context) error {
	return c.use(ctx, reading, func(ctx context.Context, db *store.Store) error {
		coverage, err := query.Coverage(ctx, db, c.filter())
		if err != nil {
			return err
		}
		return render.Windows(os.Stdout, os.Stderr, c.Format, coverage, time.Now())
	})
}

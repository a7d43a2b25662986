package main

import (
	"context"
	"os"

	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/store"
)

type sqlCommand struct {
	Query string `arg:"" help:"A ClickHouse query."`
	storeFlags
	formatFlag
}

func (sqlCommand) Help() string {
	return `The views are records (a row per delivered offset), commits, findings and events (a row per span and run of offsets).

Examples:

  commitaudit sql "DESCRIBE records"
  commitaudit sql "SELECT offset, instances FROM records WHERE group = 'billing' AND successes > 1"
  commitaudit sql "SELECT kind, sum(records) FROM findings GROUP BY kind" --format csv`
}

func (c sqlCommand) Run(ctx context.Context) error {
	return c.use(ctx, reading, func(ctx context.Context, db *store.Store) error {
		rows := render.NewRows(os.Stdout, c.Format)
		if err := db.Query(ctx, c.Query, rows.Header, rows.Row); err != nil {
			return err
		}
		return rows.Close()
	})
}

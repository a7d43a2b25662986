package main

import (
	"bytes"
	"context"
	"os"

	"github.com/commitaudit/commitaudit/internal/query"
	"github.com/commitaudit/commitaudit/internal/report"
	"github.com/commitaudit/commitaudit/internal/store"
)

type reportCommand struct {
	Since  moment        `placeholder:"TIME" help:"Start of the period: an age such as 7d, a UTC date, or RFC 3339. Default: 24h before its end."`
	Until  moment        `placeholder:"TIME" help:"End of the period. Default: now."`
	Group  []string      `sep:"none" help:"Only this consumer group. Repeat it for several."`
	Format report.Format `default:"text" enum:"text,table,markdown,json,html" help:"Output format: text, markdown, json or html."`
	Out    string        `placeholder:"FILE" help:"Write to this file instead of standard output."`
	storeFlags
}

func (reportCommand) Help() string {
	return `Gives the new, recovered and still-open findings, the nearest deadlines, the change against the period before, and what was not audited.

Examples:

  commitaudit report
  commitaudit report --since 7d --format html --out week.html
  commitaudit report --since 2026-12-01 --until 2027-01-01 --group billing --format markdown`
}

func (c reportCommand) Run(ctx context.Context) error {
	scope, err := query.ReportScope(c.Since.at, c.Until.at, c.Group)
	if err != nil {
		return err
	}
	return c.use(ctx, reading, func(ctx context.Context, db *store.Store) error {
		result, err := report.Read(ctx, db, scope)
		if err != nil {
			return err
		}
		if c.Out == "" {
			return result.Write(os.Stdout, c.Format)
		}
		var whole bytes.Buffer
		if err := result.Write(&whole, c.Format); err != nil {
			return err
		}
		return os.WriteFile(c.Out, whole.Bytes(), 0o644)
	})
}

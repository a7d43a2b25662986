package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"time"

	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/store"
)

type sqlCommand struct {
	Query string            `arg:"" help:"A ClickHouse query."`
	Since moment            `placeholder:"TIME" help:"The value of {since:DateTime64(9)}: an age such as 2h, a UTC date, or RFC 3339. By default, 1970."`
	Until moment            `placeholder:"TIME" help:"The value of {until:DateTime64(9)}. By default, now."`
	Param map[string]string `mapsep:"none" placeholder:"NAME=VALUE" help:"The value of {NAME:Type}. Repeat it for several."`
	storeFlags
	formatFlag
}

func (sqlCommand) Help() string {
	return `The views are records (a row per delivered offset), commits, findings and events (a row per span and run of offsets). A query cannot write, or reach files or the network.

Examples:

  commitaudit sql "DESCRIBE records"
  commitaudit sql "SELECT offset, instances FROM records WHERE group = {group:String} AND successes > 1" --param group=billing
  commitaudit sql "SELECT kind, sum(records) FROM findings WHERE last_at >= {since:DateTime64(9)} GROUP BY kind" --since 2h --format csv`
}

// Validate refuses a time that the query would not filter by.
func (c sqlCommand) Validate() error {
	for name, given := range map[string]moment{"since": c.Since, "until": c.Until} {
		if !given.at.IsZero() && !regexp.MustCompile(`\{\s*`+name+`\s*:`).MatchString(c.Query) {
			return fmt.Errorf("--%s has no effect unless the query uses {%[1]s:DateTime64(9)}", name)
		}
	}
	return nil
}

func (c sqlCommand) Run(ctx context.Context) error {
	parameters := map[string]string{"since": unixTime(c.Since.at), "until": unixTime(cmp.Or(c.Until.at, time.Now()))}
	maps.Copy(parameters, c.Param)
	return c.use(ctx, reading, func(ctx context.Context, db *store.Store) error {
		rows := render.NewRows(os.Stdout, c.Format)
		if err := db.UserQuery(ctx, c.Query, parameters, rows.Header, rows.Row); err != nil {
			return err
		}
		return rows.Close()
	})
}

// unixTime means the same in any time zone of the server's. It keeps within what DateTime64(9) holds.
func unixTime(at time.Time) string {
	const latest = 9_000_000_000
	return fmt.Sprintf("%010d.%09d", min(max(at.Unix(), 0), latest), at.Nanosecond())
}

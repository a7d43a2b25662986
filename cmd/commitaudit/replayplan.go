package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/audit"
	"github.com/commitaudit/commitaudit/internal/config"
	"github.com/commitaudit/commitaudit/internal/query"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/replay"
	"github.com/commitaudit/commitaudit/internal/store"
)

type replayPlanCommand struct {
	// They are lists, as in the other commands, so that one configuration file serves all.
	Group     []string `sep:"none" placeholder:"GROUP" help:"The consumer group."`
	Topic     []string `sep:"none" placeholder:"TOPIC" help:"The topic."`
	Cluster   string   `help:"Kafka cluster. Needed only where several have this group and topic."`
	Partition *int32   `placeholder:"N" help:"Only this partition."`
	Start     string   `and:"range" xor:"start" placeholder:"OFFSET" help:"Plan for a range of --partition: its first offset."`
	End       string   `and:"range" placeholder:"OFFSET" help:"One past the last offset of that range."`
	Finding   string   `xor:"start" placeholder:"ID" help:"Plan for the records of this finding. It names the group, topic and partition."`
	Rate      float64  `placeholder:"N" help:"The most records a second that the replay may take. By default one is proposed."`
	Verify    string   `xor:"start" placeholder:"FILE" help:"Show what has become of the records of this plan, saved as JSON."`
	storeFlags
	Format render.Format `default:"table" enum:"table,json" help:"Output format: table (readable text) or json."`
	liveFlags
}

func (replayPlanCommand) Help() string {
	return `Plans for the lost, skipped and dead-lettered records of a group on a topic, or for one finding or range. The plan holds no command, and nothing is replayed.

--verify exits 1 if a planned record remains or has run more than once. Where no serve is running, it first judges any evidence that waits in the store, so give it serve's --config.

Examples:

  commitaudit replay-plan --group billing --topic orders
  commitaudit replay-plan --finding 9f2c41d07ab3 --format json > plan.json
  commitaudit replay-plan --group billing --topic orders --partition 3 --start 1000 --end 2000
  commitaudit replay-plan --verify plan.json`
}

func (c replayPlanCommand) Run(ctx context.Context, log *slog.Logger, file *config.File) error {
	question := query.Plan{Groups: c.Group, Topics: c.Topic, Cluster: c.Cluster, Partition: c.Partition, Start: c.Start, End: c.End, Finding: c.Finding, Rate: c.Rate}
	if c.Verify != "" {
		return c.verify(ctx, log, question, c.analysis(file))
	}
	if err := question.Check(); err != nil {
		return err
	}
	return c.use(ctx, reading, func(ctx context.Context, db *store.Store) error {
		plan, err := question.Make(ctx, db, c.analysis(file))
		if err != nil {
			return err
		}
		return render.ReplayPlan(os.Stdout, c.Format, plan)
	})
}

func (c replayPlanCommand) verify(ctx context.Context, log *slog.Logger, question query.Plan, analysis analyzers.Config) error {
	saved, err := os.Open(c.Verify)
	if err != nil {
		return err
	}
	defer saved.Close()
	plan, err := replay.Read(saved)
	if err == nil {
		err = question.CheckSaved(plan)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.Verify, err)
	}
	return c.use(ctx, amending, func(ctx context.Context, db *store.Store) error {
		if err := judgeWaiting(ctx, &audit.Loop{Store: db, Config: analysis, Log: log}); err != nil {
			return err
		}
		result, err := replay.Verify(ctx, db, analysis, plan)
		if err == nil {
			err = render.ReplayVerification(os.Stdout, c.Format, result)
		}
		if err == nil && result.Outcome != replay.Done {
			return errFindings
		}
		return err
	})
}

// judgeWaiting leaves a store with no new evidence alone, since this command may lack the policies that it was judged by.
func judgeWaiting(ctx context.Context, loop *audit.Loop) error {
	cursor, err := loop.Store.Cursor(ctx)
	if err != nil {
		return err
	}
	inbox := loop.Store.OpenInbox(cursor)
	news, _, err := inbox.Read(ctx)
	inbox.Close()
	if err != nil || news.Empty() {
		return err
	}
	return loop.CatchUp(ctx)
}

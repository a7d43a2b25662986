package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"slices"
	"strconv"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/audit"
	"github.com/commitaudit/commitaudit/internal/config"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/replay"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

// minRate keeps a replay's length within what a number can hold.
const minRate = 0.001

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
	if c.Verify != "" {
		return c.verify(ctx, log, c.analysis(file))
	}
	request, err := c.request()
	if err != nil {
		return err
	}
	return c.use(ctx, reading, func(ctx context.Context, db *store.Store) error {
		if c.Finding != "" {
			f, err := findingWithID(ctx, db, c.Finding)
			if err != nil {
				return err
			}
			if !c.allows(f.Stream) {
				return fmt.Errorf("finding %s is of group %q on partition %d of %q, which the other flags rule out", f.ID, f.Group, f.Partition, f.Topic)
			}
			request.Finding = &f
		}
		plan, err := replay.Make(ctx, db, c.analysis(file), request)
		if err != nil {
			return err
		}
		return render.ReplayPlan(os.Stdout, c.Format, plan)
	})
}

// allows reports whether a stream is one that the flags name, as far as they are given.
func (c replayPlanCommand) allows(s schema.Stream) bool {
	return (len(c.Group) == 0 || slices.Contains(c.Group, s.Group)) && (len(c.Topic) == 0 || slices.Contains(c.Topic, s.Topic)) &&
		(c.Partition == nil || *c.Partition == s.Partition)
}

func (c replayPlanCommand) request() (replay.Request, error) {
	request := replay.Request{Cluster: c.Cluster, Partition: c.Partition, Rate: c.Rate}
	switch {
	case c.Rate != 0 && (c.Rate < minRate || math.IsNaN(c.Rate) || math.IsInf(c.Rate, 0)):
		return request, fmt.Errorf("--rate takes records a second, from %g up", minRate)
	case c.Finding != "":
		return request, nil
	case len(c.Group) != 1 || len(c.Topic) != 1:
		return request, errors.New("give one --group and one --topic, or --finding, or --verify")
	}
	if request.Group, request.Topic = c.Group[0], c.Topic[0]; c.Start+c.End == "" {
		return request, nil
	}
	start, startErr := strconv.ParseUint(c.Start, 10, 64)
	end, endErr := strconv.ParseUint(c.End, 10, 64)
	switch {
	case c.Partition == nil:
		return request, errors.New("--start and --end need --partition")
	case startErr != nil || endErr != nil || end <= start || end > schema.MaxEnd:
		return request, fmt.Errorf("--start %q and --end %q are no range: it takes whole numbers, with the end above the start and at most %d", c.Start, c.End, schema.MaxEnd)
	}
	request.Range = &schema.Range{Start: start, End: end}
	return request, nil
}

func (c replayPlanCommand) verify(ctx context.Context, log *slog.Logger, analysis analyzers.Config) error {
	saved, err := os.Open(c.Verify)
	if err != nil {
		return err
	}
	defer saved.Close()
	plan, err := replay.Read(saved)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Verify, err)
	}
	return c.use(ctx, writing, func(ctx context.Context, db *store.Store) error {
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

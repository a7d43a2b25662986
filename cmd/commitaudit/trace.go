package main

import (
	"context"
	"fmt"
	"os"

	"github.com/commitaudit/commitaudit/internal/query"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

type traceCommand struct {
	Group     string `arg:"" help:"Consumer group."`
	Topic     string `arg:"" help:"Topic."`
	Partition int32  `arg:"" help:"Partition."`
	Offset    string `arg:"" help:"The record's offset."`
	Cluster   string `help:"Kafka cluster. Needed only where several have this group and topic."`
	storeFlags
	formatFlag
}

func (traceCommand) Help() string {
	return `Shows each poll of the record, each attempt with its trace id, the covering commit, and the verdict.

Example:

  commitaudit trace billing orders 0 106`
}

func (c traceCommand) Run(ctx context.Context) error {
	offset, err := query.ParseOffset(c.Offset)
	if err != nil {
		return err
	}
	record := schema.Record{Stream: schema.Stream{Cluster: c.Cluster, Group: c.Group, Topic: c.Topic, Partition: c.Partition}, Offset: offset}
	return c.use(ctx, reading, func(ctx context.Context, db *store.Store) error {
		story, known, err := query.Trace(ctx, db, record)
		if err != nil {
			return err
		}
		if !known {
			fmt.Fprintln(os.Stderr, "commitaudit: the store has no evidence for this group, topic and partition; `commitaudit groups --partitions` lists what it has")
		}
		return render.Story(os.Stdout, c.Format, story)
	})
}

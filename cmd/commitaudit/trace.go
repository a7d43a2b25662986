package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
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
	offset, err := strconv.ParseUint(c.Offset, 10, 63)
	if err != nil {
		return fmt.Errorf("offset %q is not a whole number from 0 to %d", c.Offset, math.MaxInt64)
	}
	return c.use(ctx, reading, func(ctx context.Context, db *store.Store) error {
		known, err := stored(ctx, db, store.Filter{Groups: []string{c.Group}, Topics: []string{c.Topic}})
		if err != nil {
			return err
		}
		stream, err := c.stream(known.Coverage.Streams)
		if err != nil {
			return err
		}
		var evidence []schema.Chunk
		window := schema.Window{Stream: stream, Range: schema.Range{Start: offset, End: offset + 1}}
		if err := db.ReadWindows(ctx, []schema.Window{window}, func(_ schema.Window, chunks []schema.Chunk) { evidence = chunks }); err != nil {
			return err
		}
		eras := slices.DeleteFunc(known.Coverage.Streams, func(era schema.Coverage) bool { return era.Stream != stream })
		if len(eras) == 0 {
			if len(evidence) == 0 {
				fmt.Fprintln(os.Stderr, "commitaudit: the store has no evidence for this group, topic and partition; `commitaudit groups --partitions` lists what it has")
			}
			eras = []schema.Coverage{{Stream: stream, Skew: time.Minute}}
		}
		return render.Story(os.Stdout, c.Format, analyzers.Tell(eras, offset, evidence, known.Findings))
	})
}

// stream works out the cluster, where none is given.
func (c traceCommand) stream(known []schema.Coverage) (schema.Stream, error) {
	var clusters []string
	for _, stream := range known {
		if stream.Partition == c.Partition && !stream.Superseded {
			clusters = append(clusters, stream.Cluster)
		}
	}
	if c.Cluster == "" && len(clusters) > 1 {
		return schema.Stream{}, fmt.Errorf("several clusters have this partition: give --cluster as one of %q", clusters)
	}
	cluster := cmp.Or(c.Cluster, cmp.Or(clusters...), schema.DefaultCluster)
	return schema.Stream{Cluster: cluster, Group: c.Group, Topic: c.Topic, Partition: c.Partition}, nil
}

package main

import (
	"bufio"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

type exportCommand struct {
	streamFlags
	storeFlags
}

func (exportCommand) Help() string {
	return `Writes the spans and the broker watcher's observations to standard output, as OTLP JSON that check and import read. Payloads and keys are not in it.

Example:

  commitaudit export --group billing > billing.jsonl
  commitaudit check billing.jsonl`
}

func (c exportCommand) Run(ctx context.Context) error {
	return c.use(ctx, reading, func(ctx context.Context, db *store.Store) error {
		out := bufio.NewWriterSize(os.Stdout, 1<<20)
		file := otlp.NewFileWriter(out)
		instances, clusters := map[schema.Instance]bool{}, map[string]bool{}
		err := db.Export(ctx, c.filter(), func(batch schema.Batch) error {
			for _, chunk := range batch.Chunks {
				instances[chunk.Instance], clusters[chunk.Stream.Cluster] = true, true
			}
			for _, sample := range batch.Samples {
				clusters[sample.Stream.Cluster] = true
			}
			return file.Write(batch)
		})
		if err != nil {
			return err
		}
		if len(clusters) == 0 {
			return errors.New("the store holds no evidence for these groups and topics")
		}
		measured, err := measurements(ctx, db, instances, clusters)
		if err != nil {
			return err
		}
		return errors.Join(file.Write(measured), out.Flush())
	})
}

// measurements is what the store knows that a file cannot show: how the clocks stood, and how well the clusters were watched.
func measurements(ctx context.Context, db *store.Store, instances map[schema.Instance]bool, clusters map[string]bool) (batch schema.Batch, err error) {
	saved, err := db.Checkpoint(ctx)
	if err != nil {
		return batch, err
	}
	auditor, err := analyzers.Recall(analyzers.Config{}, saved, nil, time.Time{})
	if err != nil {
		return batch, err
	}
	offsets := auditor.ClockOffsets()
	for instance := range instances {
		if offset, known := offsets[instance.ID()]; known {
			batch.Presence = append(batch.Presence, schema.Presence{Instance: instance, ClockOffset: &offset})
		}
	}
	batch.WatchReports, err = db.WatchReports(ctx)
	batch.WatchReports = slices.DeleteFunc(batch.WatchReports, func(w schema.WatchReport) bool { return !clusters[w.Cluster] })
	return batch, err
}

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/collector/broker"
	"github.com/commitaudit/commitaudit/internal/config"
	"github.com/commitaudit/commitaudit/internal/doctor"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

type doctorCommand struct {
	Files   []string `arg:"" optional:"" name:"file" help:"OTLP JSON to examine in place of the store. - is standard input."`
	Brokers []string `placeholder:"HOST:PORT" help:"Brokers of the default cluster, to check for access and groups. Kafka is only read."`
	Recent  duration `default:"5m" help:"Judge each service by this much of its latest traffic."`
	storeFlags
	formatFlag
}

func (doctorCommand) Help() string {
	return `Exits with 1 if there is something to fix. The formats are table and json.

Examples:

  commitaudit doctor
  commitaudit doctor --brokers localhost:9092
  commitaudit doctor spans.jsonl`
}

func (c doctorCommand) Run(ctx context.Context, file *config.File) error {
	if c.Format == render.CSV {
		return errors.New("doctor has no CSV: use --format table or json")
	}
	clusters, err := serveCommand{Brokers: c.Brokers}.watched(file)
	if err != nil {
		return err
	}
	facts := doctor.Facts{Names: evidenceNames(file)}
	if len(c.Files) > 0 {
		err = c.examineFiles(ctx, &facts)
	} else {
		err = c.examineStore(ctx, &facts)
	}
	if err != nil {
		return err
	}
	facts.Names.Apply(schema.Batch{WatchReports: facts.WatchReports})
	for _, cluster := range clusters {
		if err := examineCluster(ctx, cluster, &facts); err != nil {
			return fmt.Errorf("cluster %s: %w", cluster.Name, err)
		}
	}
	facts.Now = time.Now()
	report := doctor.Diagnose(facts)
	if err := render.Diagnosis(os.Stdout, c.Format, report, facts.Now); err != nil || report.Healthy {
		return err
	}
	return errFindings
}

func (c doctorCommand) examineFiles(ctx context.Context, facts *doctor.Facts) error {
	watches, committing := map[string]schema.WatchReport{}, map[schema.Stream]bool{}
	for _, name := range c.Files {
		tally, err := readFile(ctx, name, func(batch schema.Batch) error {
			for _, watch := range batch.WatchReports {
				watches[watch.Cluster] = watch
			}
			for _, sample := range batch.Samples {
				if cluster := sample.Stream.Cluster; watches[cluster].Cluster == "" {
					watches[cluster] = schema.WatchReport{Cluster: cluster, At: sample.At}
				}
				committing[sample.Stream] = true
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
		facts.Census.Merge(tally.Census)
	}
	facts.WatchReports, facts.Committing = schema.SortedWatchReports(maps.Values(watches)), slices.Collect(maps.Keys(committing))
	return nil
}

func (c doctorCommand) examineStore(ctx context.Context, facts *doctor.Facts) (err error) {
	read := func(ctx context.Context, db *store.Store) (err error) {
		if facts.Census, err = db.Census(ctx, time.Duration(c.Recent)); err != nil {
			return err
		}
		coverage, err := db.Coverage(ctx, store.Filter{})
		if err != nil {
			return err
		}
		for _, stream := range coverage {
			facts.HasEvidence = facts.HasEvidence || stream.Spans
			if stream.Broker {
				facts.Committing = append(facts.Committing, stream.Stream)
			}
		}
		facts.WatchReports, err = db.WatchReports(ctx)
		return err
	}
	facts.Store = &store.Condition{}
	if c.ClickHouse != "" {
		*facts.Store, err = store.Examine(ctx, c.ClickHouse, func(db *store.Store) error { return read(ctx, db) })
		return err
	}
	return c.use(ctx, reading, func(ctx context.Context, db *store.Store) (err error) {
		if *facts.Store, err = db.Condition(ctx); err != nil {
			return err
		}
		return read(ctx, db)
	})
}

func examineCluster(ctx context.Context, config broker.Config, facts *doctor.Facts) error {
	// The report says all that the watcher would log.
	config.Log = slog.New(slog.DiscardHandler)
	watcher, err := broker.New(config)
	if err != nil {
		return err
	}
	defer watcher.Close()
	cluster := doctor.Cluster{Name: config.Name, Watches: config.Watches}
	cluster.Inspection, cluster.Unreachable = watcher.Inspect(ctx, facts.Streams())
	facts.Names.Learn(cluster.Name, cluster.ClusterID)
	facts.Clusters = append(facts.Clusters, cluster)
	return ctx.Err()
}

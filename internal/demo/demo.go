// Package demo runs sound and faulty consumers through the whole pipeline, and
// holds the findings against what the consumers themselves wrote down.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	"golang.org/x/sync/errgroup"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/collector/broker"
	"github.com/commitaudit/commitaudit/internal/audit"
	"github.com/commitaudit/commitaudit/internal/query"
	"github.com/commitaudit/commitaudit/internal/server"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	anyLocalPort = "127.0.0.1:0"
	grace        = time.Second
	skew         = time.Minute
	pollInterval = 200 * time.Millisecond
	// patience bounds each of the waits: for the consumers, and for their findings.
	patience = 12 * time.Second
)

// Run plays the groups into db, and returns their findings as the store has them.
// It fails if those disagree with the ledgers. It replaces the process's OTEL_* variables.
func Run(ctx context.Context, db *store.Store, narration io.Writer) (Result, error) {
	if err := isolateTelemetry(); err != nil {
		return Result{}, err
	}
	topics, err := unusedTopics(ctx, db)
	if err != nil {
		return Result{}, err
	}
	kafka, err := startKafka(ctx, topics)
	if err != nil {
		return Result{}, fmt.Errorf("start the demo's broker: %w", err)
	}
	defer kafka.close()
	groups := cast(kafka, topics)
	narrate(narration, groups)

	// Warnings matter only where they explain a failure.
	var warnings strings.Builder
	log := slog.New(slog.NewTextHandler(&warnings, &slog.HandlerOptions{Level: slog.LevelWarn}))
	watched := []broker.Config{{Name: schema.DefaultCluster, Brokers: kafka.ListenAddrs(), Interval: pollInterval}}
	err = serve(ctx, db, watched, log, func(ctx context.Context, listeners *server.Server) error {
		if err := play(ctx, groups, "http://"+listeners.OTLPHTTP.Addr().String()); err != nil {
			return err
		}
		return awaitFindings(ctx, db, groups)
	})
	if err == nil {
		// Coverage is stored only at checkpoints, and this makes one.
		err = (&audit.Loop{Store: db, Config: analyzers.Config{Skew: skew, Grace: grace}, Log: log}).CatchUp(ctx)
	}
	if err != nil {
		return Result{}, fmt.Errorf("%w\n%s", err, warnings.String())
	}
	return read(ctx, db, groups)
}

// Show serves the page of a finished run until ctx ends, and says where it and one finding are.
func Show(ctx context.Context, db *store.Store, narration io.Writer, first schema.Finding) error {
	log := slog.New(slog.NewTextHandler(narration, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return serve(ctx, db, nil, log, func(ctx context.Context, listeners *server.Server) error {
		fmt.Fprintf(narration, "\nThe page is at http://%s/\nThe loss is at http://%[1]s/?finding=%s\nPress Ctrl-C to stop.\n", listeners.HTTP.Addr(), first.ID)
		<-ctx.Done()
		return nil
	})
}

// isolateTelemetry keeps the user's endpoints, headers and host name out of the demo's spans.
func isolateTelemetry() error {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			if err := os.Unsetenv(name); err != nil {
				return err
			}
		}
	}
	return os.Setenv("OTEL_RESOURCE_ATTRIBUTES", schema.AttrHost+"=demo-host")
}

// unusedTopics avoids the names in the store, where this run's offsets would look like repeats.
func unusedTopics(ctx context.Context, db *store.Store) (topics, error) {
	names := topics{orders: ordersTopic, clicks: clicksTopic}
	// An interrupted run may have left evidence that no coverage shows yet.
	var used []string
	err := db.Query(ctx, "SELECT DISTINCT topic FROM evidence WHERE startsWith(topic, 'demo-')", func([]string) {}, func(row []any) error {
		used = append(used, fmt.Sprint(row[0]))
		return nil
	})
	for run := 2; slices.Contains(used, names.orders) || slices.Contains(used, names.clicks); run++ {
		names = topics{orders: fmt.Sprint("demo-orders-", run), clicks: fmt.Sprint("demo-clicks-", run)}
	}
	return names, err
}

// serve runs what `commitaudit serve` runs for the length of work.
func serve(ctx context.Context, db *store.Store, watched []broker.Config, log *slog.Logger, work func(context.Context, *server.Server) error) error {
	listeners, err := server.Listen(server.Config{
		OTLPGRPC: anyLocalPort, OTLPHTTP: anyLocalPort, HTTP: anyLocalPort,
		Clusters: watched, Analysis: analyzers.Config{Skew: skew, Grace: grace}, Log: log,
	})
	if err != nil {
		return err
	}
	defer listeners.Close()
	// The server outlasts an interrupt, so that closing consumers need not wait for it in vain.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan error, 1)
	go func() { stopped <- listeners.Run(serving, db) }()
	err = work(ctx, listeners)
	stop()
	return errors.Join(err, <-stopped)
}

func play(ctx context.Context, groups []*group, endpoint string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	all, ctx := errgroup.WithContext(ctx)
	for _, g := range groups {
		all.Go(func() error { return g.play(ctx, endpoint) })
	}
	return all.Wait()
}

func awaitFindings(ctx context.Context, db *store.Store, groups []*group) error {
	var last error
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		_, last = read(ctx, db, groups)
		return struct{}{}, last
	}, backoff.WithBackOff(backoff.NewConstantBackOff(pollInterval)), backoff.WithMaxElapsedTime(patience))
	if err != nil {
		return last
	}
	return nil
}

// read returns what the store has on the groups, and an error unless their ledgers agree.
func read(ctx context.Context, db *store.Store, groups []*group) (result Result, err error) {
	var filter store.Filter
	for _, g := range groups {
		filter.Topics = append(filter.Topics, g.topic)
	}
	if result.Audit, err = query.Audit(ctx, db, filter); err != nil {
		return result, err
	}
	var differences []string
	for _, g := range groups {
		differences = append(differences, g.ledger.differences(g.name, result.Findings)...)
	}
	if len(differences) > 0 {
		return result, fmt.Errorf("the findings disagree with the consumers' own ledgers:\n%s", strings.Join(differences, "\n"))
	}
	return result, nil
}

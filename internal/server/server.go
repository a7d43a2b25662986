// Package server runs the receivers, the broker watcher, the analysis and the notifier over one store.
package server

import (
	"cmp"
	"context"
	"log/slog"

	"golang.org/x/sync/errgroup"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/collector"
	"github.com/commitaudit/commitaudit/collector/broker"
	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/internal/audit"
	"github.com/commitaudit/commitaudit/internal/guard"
	"github.com/commitaudit/commitaudit/internal/metrics"
	"github.com/commitaudit/commitaudit/internal/notify"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/internal/web"
	"github.com/commitaudit/commitaudit/schema"
)

// Config says what to run.
type Config struct {
	// OTLPGRPC, OTLPHTTP and HTTP are addresses to listen on.
	OTLPGRPC, OTLPHTTP, HTTP string
	Access                   guard.Rules
	Roles                    Roles
	// Clusters are watched. Their Log, Ages and Known are filled in here.
	Clusters []broker.Config
	// Names holds the cluster ids that are known before any watcher has asked. It may be nil.
	Names    *collector.Names
	Analysis analyzers.Config
	// Notifier may be nil.
	Notifier *notify.Notifier
	Log      *slog.Logger
}

// Run serves until ctx ends or a listener fails, and then lets requests under way finish.
func (s *Server) Run(ctx context.Context, db *store.Store) error {
	log := s.config.Log
	sink := namingSink{db, cmp.Or(s.config.Names, &collector.Names{})}
	witnesses, err := db.Witnesses(ctx)
	if err != nil {
		return err
	}
	sink.names.Apply(schema.Batch{Witnesses: witnesses})
	watchers, err := s.newWatchers(ctx, db)
	if err != nil {
		return err
	}
	defer watchers.close()
	group, ctx := errgroup.WithContext(ctx)
	for _, watcher := range watchers {
		group.Go(func() error { return watcher.Run(ctx, sink) })
	}
	health := &health{db: db}
	loop := &audit.Loop{Store: db, Config: s.config.Analysis, Log: log, Published: announcer(log), Ask: watchers.ask, Passed: health.passed}
	group.Go(func() error { loop.Run(ctx); return nil })
	if notifier := s.config.Notifier; notifier != nil {
		group.Go(func() error { notifier.Run(ctx, db); return nil })
	}

	receiver := otlp.NewReceiver(sink, log)
	defer keepCensus(ctx, receiver, db, log)()
	s.serveOTLP(ctx, group, receiver)
	pages := health.handler()
	pages.Handle("GET /metrics", metrics.Handler(metrics.Sources{Store: db, Spans: receiver.Tally, Notifier: s.config.Notifier, Log: log}))
	pages.Handle("/", web.Handler(db, log))
	s.servePages(ctx, group, pages)
	log.Info("listening", s.addresses()...)

	err = group.Wait()
	spans := receiver.Tally()
	log.Info("stopped", "spans", spans.Spans, "evidence", spans.Evidence, "other", spans.Other, "rejected", spans.Rejected)
	return err
}

// announcer logs a finding when it appears and when its state changes, not each time it grows.
func announcer(log *slog.Logger) func([]schema.Finding) {
	open := map[string]bool{}
	return func(findings []schema.Finding) {
		for _, f := range findings {
			if !open[f.ID] || f.State != schema.Open {
				if open[f.ID] = true; f.State != schema.Open {
					delete(open, f.ID)
				}
				log.Info("finding", "id", f.ID, "kind", f.Kind, "severity", f.Severity, "state", f.State,
					"group", f.Group, "topic", f.Topic, "partition", f.Partition, "summary", f.Summary)
			}
		}
	}
}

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
	// Retention is set by the analysis. A zero field stays as the store has it.
	Retention store.Retention
	// Notifier may be nil.
	Notifier *notify.Notifier
	Log      *slog.Logger
}

// shard is this process's work on one part of the store. Each has its own watchers and
// its own analysis, so that one that is down holds up no other.
type shard struct {
	config    *Config
	front, db *store.Store
	index     int
	// only is set where the store has no other.
	only      bool
	log       *slog.Logger
	questions questions
}

// Run serves until ctx ends or a listener fails, and then lets requests under way finish.
func (s *Server) Run(ctx context.Context, db *store.Store) error {
	config := s.config
	config.Names = cmp.Or(config.Names, &collector.Names{})
	log, roles, sink := config.Log, config.Roles, namingSink{db, config.Names}
	if !roles.Has(Watch) {
		config.Clusters = nil
	}
	if !roles.Has(Notify) {
		config.Notifier = nil
	}
	if err := cmp.Or(checkClusters(config.Clusters), sink.learn(ctx)); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	run := func(work func()) { group.Go(func() error { work(); return nil }) }
	health := newHealth(db, roles)
	for i, part := range db.Shards() {
		sh := &shard{config: &config, front: db, db: part, index: i, only: len(db.Shards()) == 1, log: log}
		sh.questions.watchers = map[string]*broker.Watcher{}
		if !sh.only {
			sh.log = log.With("shard", i+1)
		}
		for _, cluster := range config.Clusters {
			cluster.Name = cmp.Or(cluster.Name, schema.DefaultCluster)
			run(func() { sh.watch(ctx, cluster) })
		}
		if roles.Has(Analyze) {
			group.Go(func() error { return sh.analyze(ctx, func(err error) { health.passed(i, err) }) })
		}
	}
	if config.Notifier != nil {
		run(func() { config.Notifier.Run(ctx, db) })
	}

	receiver := otlp.NewReceiver(sink, log)
	if roles.Has(Receive) {
		run(func() { sink.keepLearning(ctx) })
		defer keepCensus(ctx, receiver, db, log)()
		for i, part := range db.Shards() {
			run(func() { sendHeartbeats(ctx, receiver, part, func(ok bool) { health.refusing[i].Store(!ok) }) })
		}
		s.serveOTLP(ctx, group, receiver)
	}
	pages := health.handler()
	pages.Handle("GET /metrics", metrics.Handler(metrics.Sources{Store: db, Spans: receiver.Tally, Refusals: receiver.Refusals, Notifier: config.Notifier, Log: log}))
	if roles.Has(Show) {
		pages.Handle("/", web.Handler(db, log, config.Analysis))
	}
	s.servePages(ctx, group, pages)
	log.Info("listening", s.addresses()...)

	err := group.Wait()
	spans := receiver.Tally()
	log.Info("stopped", "spans", spans.Spans, "evidence", spans.Evidence, "other", spans.Other, "rejected", spans.Rejected)
	return err
}

// Package server runs the receivers, the broker watcher, the analysis and the notifier over one store.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/collector"
	"github.com/commitaudit/commitaudit/collector/broker"
	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/internal/audit"
	"github.com/commitaudit/commitaudit/internal/metrics"
	"github.com/commitaudit/commitaudit/internal/notify"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/internal/web"
	"github.com/commitaudit/commitaudit/schema"
)

// drainTimeout is how long requests under way may take once the server is stopping.
const drainTimeout = 10 * time.Second

// Config says what to run.
type Config struct {
	// OTLPGRPC, OTLPHTTP and HTTP are addresses to listen on.
	OTLPGRPC, OTLPHTTP, HTTP string
	// Clusters are watched. Their Log, Ages and Known are filled in here.
	Clusters []broker.Config
	// Names holds the cluster ids that are known before any watcher has asked. It may be nil.
	Names    *collector.Names
	Analysis analyzers.Config
	// Notifier may be nil.
	Notifier *notify.Notifier
	Log      *slog.Logger
}

// Server is a set of bound listeners.
type Server struct {
	config                   Config
	OTLPGRPC, OTLPHTTP, HTTP net.Listener
}

// Listen binds every address, so that a port in use shows before anything else starts.
func Listen(config Config) (*Server, error) {
	s := &Server{config: config}
	var errs [3]error
	s.OTLPGRPC, errs[0] = listen("--otlp-grpc", config.OTLPGRPC)
	s.OTLPHTTP, errs[1] = listen("--otlp-http", config.OTLPHTTP)
	s.HTTP, errs[2] = listen("--http", config.HTTP)
	if err := errors.Join(errs[:]...); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func listen(flag, address string) (net.Listener, error) {
	// net.Listen would take it for a random port on every interface.
	if address == "" {
		return nil, fmt.Errorf("%s: give an address as HOST:PORT", flag)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return listener, nil
}

// Close frees the addresses.
func (s *Server) Close() {
	for _, listener := range []net.Listener{s.OTLPGRPC, s.OTLPHTTP, s.HTTP} {
		if listener != nil {
			listener.Close()
		}
	}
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
	serveGRPC(ctx, group, s.OTLPGRPC, receiver.GRPC())
	serveHTTP(ctx, group, s.OTLPHTTP, receiver.HTTP())
	pages := health.handler()
	pages.Handle("GET /metrics", metrics.Handler(metrics.Sources{Store: db, Spans: receiver.Tally, Notifier: s.config.Notifier, Log: log}))
	pages.Handle("/", web.Handler(db, log))
	serveHTTP(ctx, group, s.HTTP, pages)
	log.Info("listening", "otlp-grpc", s.OTLPGRPC.Addr(), "otlp-http", s.OTLPHTTP.Addr(), "http", s.HTTP.Addr())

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

func serveGRPC(ctx context.Context, group *errgroup.Group, listener net.Listener, server *grpc.Server) {
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		defer time.AfterFunc(drainTimeout, server.Stop).Stop()
		server.GracefulStop()
		return nil
	})
}

func serveHTTP(ctx context.Context, group *errgroup.Group, listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
		defer cancel()
		// What is cut off was never acknowledged, so its sender tries again.
		_ = server.Shutdown(drain)
		return server.Close()
	})
}

// Package metrics gives Prometheus the store's findings, lag, margins and coverage, and this process's health.
package metrics

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/internal/notify"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	// readTimeout is below Prometheus's default timeout, so that a hung store is reported and not just a failed scrape.
	readTimeout = 8 * time.Second
	// readInterval keeps any number of scrapers from loading the store.
	readInterval = 2 * time.Second
)

// Sources are what the metrics are read from. Refusals and Notifier may be nil.
type Sources struct {
	Store    *store.Store
	Spans    func() otlp.Tally
	Refusals func() map[otlp.Reason]int64
	Notifier *notify.Notifier
	Log      *slog.Logger
}

// Handler answers scrapes.
func Handler(sources Sources) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(&collector{Sources: sources}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type collector struct {
	Sources
	mu      sync.Mutex
	stored  samples
	readAt  time.Time
	failing bool
}

// Describe leaves the collector unchecked, since its series come and go with the store.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	c.fromStore().emit(out)
	own, spans := samples{}, c.Spans()
	own.add(spansTotal, float64(spans.Evidence), "evidence")
	own.add(spansTotal, float64(spans.Other), "other")
	own.add(spansTotal, float64(spans.Rejected), "rejected")
	if c.Refusals != nil {
		for reason, count := range c.Refusals() {
			own.add(refusedTotal, float64(count), string(reason))
		}
	}
	if c.Notifier != nil {
		sending, counts := c.Notifier.Status()
		for _, t := range counts {
			own.most(notifierUp, truth(sending))
			own.add(notifications, float64(t.Sent), t.Receiver, "sent")
			own.add(notifications, float64(t.Failed), t.Receiver, "failed")
			own.add(notifications, float64(t.Dropped), t.Receiver, "dropped")
			own.add(notificationsWaiting, float64(t.Waiting), t.Receiver)
		}
	}
	own.emit(out)
}

// fromStore gives nothing but storeUp and shardUp if any read fails: a missing series cannot be taken for zero findings.
func (c *collector) fromStore() samples {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) < readInterval {
		return c.stored
	}
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	shards := c.Store.Probe(ctx)
	var audit render.Audit
	var errs [5]error
	var now time.Time
	var cursor store.Cursor
	audit.Findings, errs[0] = c.Store.Findings(ctx, store.Filter{States: []string{string(schema.Open), string(schema.Acknowledged)}})
	audit.Coverage.Streams, errs[1] = c.Store.Coverage(ctx, store.Filter{})
	audit.Coverage.Clusters, errs[2] = c.Store.WatchReports(ctx)
	cursor, errs[3] = c.Store.Cursor(ctx)
	now, errs[4] = c.Store.Now(ctx)
	err := cmp.Or(errs[:]...)
	c.stored, audit.Coverage.Live = samples{}, true
	if err == nil {
		c.stored.addAudit(audit, cursor.At, now)
	} else if !c.failing {
		c.Log.Warn("could not read the store for /metrics", "error", err)
	}
	c.stored.add(storeUp, truth(err == nil))
	for i, failure := range shards {
		c.stored.add(shardUp, truth(failure == nil), strconv.Itoa(i+1))
	}
	c.readAt, c.failing = time.Now(), err != nil
	return c.stored
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

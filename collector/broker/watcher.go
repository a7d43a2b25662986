// Package broker samples what Kafka knows about each consumer group: its
// committed offsets, the bounds of the logs it reads, and their retention.
// It only reads: it joins no group, commits nothing and creates no topic.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/commitaudit/commitaudit/collector"
	"github.com/commitaudit/commitaudit/schema"
)

// DefaultInterval is the time between passes, unless Config says otherwise.
const DefaultInterval = 5 * time.Second

// Config says what to watch.
type Config struct {
	Brokers  []string
	Interval time.Duration
	// Log defaults to slog.Default.
	Log *slog.Logger
	// Known lists the streams that were live before a restart, so that they can be reported Gone.
	Known []schema.Stream
}

// Watcher turns one Kafka cluster's state into samples.
type Watcher struct {
	interval time.Duration
	now      func() time.Time
	kafka    *cluster
	outbox   *outbox
	// commits holds each live stream's committed offset when it was last read, or notRead.
	commits map[schema.Stream]uint64
	// retentions holds each topic's settings when they were last read.
	retentions map[string]retention
	// expiries holds each partition's latest verdict.
	expiries map[partition]expiry
	// atCommits and atEnds remember what the log holds at committed offsets and at last offsets.
	atCommits, atEnds probes
}

const notRead = schema.MaxEnd

// New checks the configuration. It does not connect.
func New(cfg Config) (*Watcher, error) {
	if len(cfg.Brokers) == 0 {
		return nil, errors.New("no Kafka broker to watch")
	}
	if cfg.Interval < 0 {
		return nil, fmt.Errorf("the sampling interval %s is negative", cfg.Interval)
	}
	// From version 10 offsets come by topic id, which has no name once the topic is deleted.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 9)
	client, err := kgo.NewClient(
		kgo.SeedBrokers(cfg.Brokers...),
		kgo.ClientID("commitaudit"),
		kgo.MaxVersions(versions),
		kgo.DisableClientMetrics(),
		// The next pass is the real retry: one sick partition must not hold up the others.
		kgo.RequestRetries(1),
	)
	if err != nil {
		return nil, fmt.Errorf("brokers %q: %w", cfg.Brokers, err)
	}
	w := &Watcher{
		interval:  cmp.Or(cfg.Interval, DefaultInterval),
		now:       time.Now,
		kafka:     &cluster{client: client, problems: newProblems(cmp.Or(cfg.Log, slog.Default()))},
		outbox:    &outbox{limit: backlogLimit, latest: map[schema.Stream]schema.Sample{}},
		commits:   map[schema.Stream]uint64{},
		atCommits: probes{},
		atEnds:    probes{},
	}
	for _, stream := range cfg.Known {
		if stream.Cluster == schema.DefaultCluster {
			w.commits[stream] = notRead
		}
	}
	return w, nil
}

// Run samples at once and then at each interval, and returns nil when ctx ends.
// Errors from Kafka or the sink are logged and retried. Only one Run may be active.
func (w *Watcher) Run(ctx context.Context, sink collector.Sink) error {
	ticker := time.NewTicker(w.interval)
	defer ticker.Stop()
	for {
		w.pass(ctx, sink)
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

// ClusterID asks Kafka for its cluster id.
func (w *Watcher) ClusterID(ctx context.Context) (string, error) {
	metadata, err := w.kafka.metadata(ctx, nil)
	if err != nil {
		return "", fmt.Errorf("read the Kafka cluster id: %w", err)
	}
	if metadata.ClusterID == nil {
		return "", errors.New("the Kafka cluster has no id")
	}
	return *metadata.ClusterID, nil
}

// Close drops the connections. Call it after Run has returned.
func (w *Watcher) Close() { w.kafka.client.Close() }

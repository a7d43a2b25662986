// Package broker turns what Kafka knows about each consumer group into evidence:
// its commits and members, the logs it reads, and what those logs hold.
// It only reads: it joins no group, commits nothing and creates no topic.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/collector"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	// defaultInterval is the time between passes, unless Config says otherwise.
	defaultInterval = 5 * time.Second
	// defaultReadBudget is in bytes a second.
	defaultReadBudget = 1 << 20
)

// Config says what to watch.
type Config struct {
	// Name is the streams' Cluster. It defaults to schema.DefaultCluster.
	Name     string
	Brokers  []string
	Interval time.Duration
	// Log defaults to slog.Default.
	Log *slog.Logger
	// Client holds the options for TLS and SASL.
	Client []kgo.Opt
	// Watches chooses the streams. Nil watches everything.
	Watches func(group, topic string) bool
	// Ages gives the ages to follow besides the topic's retention. It may be nil.
	Ages func(schema.Stream) []time.Duration
	// ReadBudget is the bytes a second for all reads of users' logs.
	ReadBudget int64
	// Known holds each stream's last stored sample, for the watcher to carry on from.
	Known []schema.Sample
}

// Watcher turns one Kafka cluster's state into evidence.
type Watcher struct {
	cfg Config
	now func() time.Time
	// questions is nil until Ask is called.
	questions atomic.Pointer[[]schema.Question]

	// The rest belongs to the goroutine that makes the passes.
	kafka  *cluster
	feed   *commitFeed
	reader *reader
	outbox *outbox

	passes  int
	groups  map[string]*group
	streams map[schema.Stream]*stream
	topics  map[string]*topic
	logs    map[partition]*partitionLog
	copies  map[schema.Place]*copyLog
	// open holds the commits of transactions that have not ended.
	open map[transaction][]pendingCommit
	// described is the latest answer about the topics.
	described map[string]description
	// listedAt is when every group was last listed.
	listedAt         int64
	offsetsRetention time.Duration
}

// New checks the configuration. It does not connect.
func New(cfg Config) (*Watcher, error) {
	switch {
	case len(cfg.Brokers) == 0:
		return nil, errors.New("no Kafka broker to watch")
	case cfg.Interval < 0:
		return nil, fmt.Errorf("the sampling interval %s is negative", cfg.Interval)
	case cfg.ReadBudget < 0:
		return nil, fmt.Errorf("the read budget %d is negative", cfg.ReadBudget)
	}
	cfg.Name = cmp.Or(cfg.Name, schema.DefaultCluster)
	cfg.Interval = cmp.Or(cfg.Interval, defaultInterval)
	cfg.ReadBudget = cmp.Or(cfg.ReadBudget, defaultReadBudget)
	if cfg.Watches == nil {
		cfg.Watches = func(string, string) bool { return true }
	}
	kafka, err := newCluster(cfg)
	if err != nil {
		return nil, fmt.Errorf("brokers %q: %w", cfg.Brokers, err)
	}
	w := &Watcher{
		cfg: cfg, now: time.Now, kafka: kafka, reader: newReader(kafka, cfg), outbox: &outbox{limit: backlogLimit},
		groups: map[string]*group{}, streams: map[schema.Stream]*stream{}, copies: map[schema.Place]*copyLog{},
		topics: map[string]*topic{}, logs: map[partition]*partitionLog{}, open: map[transaction][]pendingCommit{},
	}
	w.feed = &commitFeed{kafka: kafka, now: func() int64 { return w.now().UnixNano() }}
	w.resume(cfg.Known)
	w.cfg.Known = nil
	return w, nil
}

// Run samples at once and then at each interval, and returns nil when ctx ends.
// Errors from Kafka or the sink are logged and retried. Only one Run may be active.
func (w *Watcher) Run(ctx context.Context, sink collector.Sink) error {
	ticker := time.NewTicker(w.cfg.Interval)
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

// Ask replaces the outstanding questions, which the next passes answer. It is safe
// from any goroutine and never blocks. The caller must not change them afterwards.
// Questions about streams that this watcher does not know are ignored.
func (w *Watcher) Ask(questions []schema.Question) { w.questions.Store(&questions) }

// clusterID asks Kafka for its cluster id.
func (w *Watcher) clusterID(ctx context.Context) (string, error) {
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
func (w *Watcher) Close() {
	w.feed.stop()
	w.kafka.client.Close()
}

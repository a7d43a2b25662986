package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/commitaudit/commitaudit/internal/wait"
)

const (
	// recordInterval is the time between two records of a topic.
	recordInterval = 100 * time.Millisecond
	// shift is how many records come in five minutes.
	shift = int(5 * time.Minute / recordInterval)
)

// Traffic is the demo without an end, on an outside Kafka and collector.
type Traffic struct {
	Broker string
	// Endpoint is the collector's URL for OTLP over HTTP.
	Endpoint string
	// HealthFile names a file that is rewritten whenever the sound group has finished a batch. It may be empty.
	HealthFile string
}

// regular is a group that never ends. Its first instance is brief, so that its fault shows at once.
type regular struct {
	name, topic, story string
	first, later       instance
	// rest is the time between two instances.
	rest  time.Duration
	sound bool
}

var regulars = []regular{{
	name: "demo-billing", topic: ordersTopic,
	story: "commits each batch before processing it, and is shut down in the middle of one every 5 minutes",
	first: instance{commitFirst: true, stopAfter: 14}, later: instance{commitFirst: true, stopAfter: shift + 4},
}, {
	name: "demo-shipping", topic: ordersTopic,
	story: "commits after processing, and is shut down in the middle of a batch every 5 minutes",
	first: instance{stopAfter: 15}, later: instance{stopAfter: shift + 5},
}, {
	name: "demo-analytics", topic: clicksTopic, rest: 20 * time.Minute,
	story: "stays down for 20 minutes at a time, on a topic that keeps records for 10",
	first: instance{stopAfter: 10}, later: instance{stopAfter: 4 * shift},
}, {
	name: "demo-email", topic: ordersTopic, sound: true,
	story: "is sound: it commits after processing, and finishes its batch before it hands over",
	first: instance{stopAfter: 20}, later: instance{stopAfter: shift},
}}

// Run produces and consumes until ctx ends. A later run goes on from the groups' commits.
// It replaces the process's OTEL_* variables.
func (t Traffic) Run(ctx context.Context, narration io.Writer) error {
	if err := isolateTelemetry(); err != nil {
		return err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(t.Broker))
	if err != nil {
		return err
	}
	defer client.Close()
	if err := createTopics(ctx, kadm.NewClient(client)); err != nil {
		return fmt.Errorf("the Kafka at %s: %w", t.Broker, err)
	}

	all, running := errgroup.WithContext(ctx)
	all.Go(func() error { return produce(running, client) })
	fmt.Fprintf(narration, "Producing %d records a second to each of %s and %s, until interrupted:\n", time.Second/recordInterval, ordersTopic, clicksTopic)
	for _, r := range regulars {
		fmt.Fprintf(narration, "  %-14s  %s\n", r.name, r.story)
		s := seat{brokers: []string{t.Broker}, endpoint: t.Endpoint, group: r.name, topic: r.topic, processed: func(int64) {}, committing: func(int64) {}}
		if r.sound && t.HealthFile != "" {
			s.committing = func(offset int64) {
				if err := os.WriteFile(t.HealthFile, fmt.Appendln(nil, offset), 0o644); err != nil {
					fmt.Fprintln(narration, err)
				}
			}
		}
		all.Go(func() error { return r.play(running, s) })
	}
	if err := all.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// createTopics creates the demo's topics, in a cluster that is empty or already has one of them.
func createTopics(ctx context.Context, admin *kadm.Client) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	existing, err := admin.ListTopics(ctx)
	if err != nil {
		return err
	}
	if len(existing) > 0 && !existing.Has(ordersTopic) {
		return fmt.Errorf("it is in use, with topics such as %q: the demo writes records and commits, so give it an empty cluster", existing.Names()[0])
	}
	for _, topic := range []struct {
		name          string
		kept, segment time.Duration
	}{{ordersTopic, 24 * time.Hour, time.Hour}, {clicksTopic, 10 * time.Minute, time.Minute}} {
		configs := map[string]*string{"retention.ms": new(fmt.Sprint(topic.kept.Milliseconds())), "segment.ms": new(fmt.Sprint(topic.segment.Milliseconds()))}
		if _, err := admin.CreateTopic(ctx, 1, -1, configs, topic.name); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return fmt.Errorf("create %s: %w", topic.name, err)
		}
	}
	return nil
}

func produce(ctx context.Context, client *kgo.Client) error {
	for ticks := time.Tick(recordInterval); ; <-ticks {
		// ProduceSync would outlast ctx while a broker that has gone owes an answer.
		results := make(chan error, 1)
		go func() {
			results <- client.ProduceSync(ctx, orderAndClick(topics{ordersTopic, clicksTopic})...).FirstErr()
		}()
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-results:
			if err != nil {
				return fmt.Errorf("produce: %w", err)
			}
		}
	}
}

func (r regular) play(ctx context.Context, s seat) error {
	for n, i := 0, r.first; ; n, i = n+1, r.later {
		if err := i.run(ctx, s, n); err != nil {
			return err
		}
		if !wait.For(ctx, r.rest) {
			return ctx.Err()
		}
	}
}

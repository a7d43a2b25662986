package confluentaudit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/exporters/internal/spantest"
	"github.com/commitaudit/commitaudit/exporters/internal/suite"
	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestMain(m *testing.M) {
	defer kafkatest.Stop()
	m.Run()
}

type step = func(*Consumer, *kafka.Message) ([]kafka.TopicPartition, error)

// consumer takes a step before or after each message's work.
type consumer struct {
	config        kafka.ConfigMap
	before, after step
}

func (c consumer) with(config kafka.ConfigMap) consumer {
	c.config = merge(c.config, config)
	return c
}

func merge(base, over kafka.ConfigMap) kafka.ConfigMap {
	merged := kafka.ConfigMap{}
	maps.Copy(merged, base)
	maps.Copy(merged, over)
	return merged
}

func (c consumer) consume(ctx context.Context, m suite.Member) error {
	config := merge(kafka.ConfigMap{
		"bootstrap.servers": strings.Join(m.Brokers, ","), "group.id": m.Group, "auto.offset.reset": "earliest",
		"auto.commit.interval.ms": 100, "fetch.wait.max.ms": 100, "log_level": 3,
	}, c.config)
	if config["group.protocol"] == nil {
		config["heartbeat.interval.ms"] = 100
	}
	client, err := NewConsumerWith(m.Options, &config)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.Subscribe(m.Topic, nil); err != nil {
		return err
	}
	for ctx.Err() == nil {
		message, err := client.ReadMessage(50 * time.Millisecond)
		if failure, ok := errors.AsType[kafka.Error](err); ok && failure.IsTimeout() {
			continue
		} else if err != nil {
			return err
		}
		if c.before != nil {
			_, _ = c.before(client, message)
		}
		failure := m.Work(message.TopicPartition.Partition, int64(message.TopicPartition.Offset))
		if client.Done(message, failure); failure != nil && m.DeadLetters != "" {
			stored, err := deadLetter(m, &kafka.Message{Key: message.Key, Headers: client.CopyHeaders(message, suite.Failure)})
			client.Forwarded(message, schema.DeadLettered, stored, err)
		}
		if c.after != nil {
			_, _ = c.after(client, message) // A rebalance may refuse it.
		}
	}
	return nil
}

func deadLetter(m suite.Member, message *kafka.Message) (recorder.Copy, error) {
	producer, err := kafka.NewProducer(&kafka.ConfigMap{"bootstrap.servers": strings.Join(m.Brokers, ","), "log_level": 3})
	if err != nil {
		return recorder.Copy{}, err
	}
	defer producer.Close()
	message.TopicPartition.Topic = &m.DeadLetters
	delivery := make(chan kafka.Event, 1)
	if err := producer.Produce(message, delivery); err != nil {
		return recorder.Copy{}, err
	}
	at := (<-delivery).(*kafka.Message).TopicPartition
	return recorder.Copy{Topic: *at.Topic, Partition: at.Partition, Offset: int64(at.Offset)}, at.Error
}

func commitStored(c *Consumer, _ *kafka.Message) ([]kafka.TopicPartition, error) { return c.Commit() }

var (
	defaultStore = consumer{}
	storeAfter   = consumer{config: kafka.ConfigMap{"enable.auto.offset.store": false}, after: (*Consumer).StoreMessage}
	manual       = kafka.ConfigMap{"enable.auto.commit": "false"}
)

func TestSuite(t *testing.T) {
	cooperative, nextGeneration := kafka.ConfigMap{"partition.assignment.strategy": "cooperative-sticky"}, kafka.ConfigMap{"group.protocol": "consumer"}
	for name, c := range map[string]struct{ sound, early consumer }{
		"timer":                    {storeAfter, defaultStore},
		"timer, cooperative":       {storeAfter.with(cooperative), defaultStore.with(cooperative)},
		"timer, consumer protocol": {storeAfter.with(nextGeneration), defaultStore.with(nextGeneration)},
		"CommitMessage":            {consumer{config: manual, after: (*Consumer).CommitMessage}, consumer{config: manual, before: (*Consumer).CommitMessage}},
		"Commit":                   {consumer{config: manual, after: commitStored}, consumer{config: manual, before: commitStored}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			suite.Run(t, c.sound.consume, c.early.consume)
		})
	}
}

func commitsOf(r *suite.Rig) (commits []string) {
	for _, s := range r.Spans.Spans(schema.OperationSettle) {
		commits = append(commits, fmt.Sprint(s.Position, " ", s.Outcome))
	}
	return commits
}

// The offsets are stored before the work, but the timer's first tick comes after it.
func TestDefaultStoreIsNotAccusedWhenTheTimerMissesTheHandler(t *testing.T) {
	t.Parallel()
	r := suite.NewRig(t, kafkatest.Brokers(t), 1)
	r.Produce(1)
	var early atomic.Bool
	r.Consume("a", defaultStore.with(kafka.ConfigMap{"auto.commit.interval.ms": 5000}).consume, func(int32, int64) error {
		time.Sleep(50 * time.Millisecond)
		early.Store(r.Committed(0) > 0)
		return nil
	})
	if early.Load() {
		t.Skip("the timer fired in the handler")
	}
	r.CheckClean()
}

func TestEachCommitIsRecordedOnce(t *testing.T) {
	never := kafka.ConfigMap{"auto.commit.interval.ms": 3_600_000}
	tooLarge := func(m kafka.Message) *kafka.Message {
		m.TopicPartition.Metadata = new(strings.Repeat("x", 5000))
		return &m
	}
	refused := func(c *Consumer, m *kafka.Message) ([]kafka.TopicPartition, error) {
		_, _ = c.CommitMessage(tooLarge(*m))
		return c.CommitMessage(m)
	}
	refusedStored := func(c *Consumer, m *kafka.Message) ([]kafka.TopicPartition, error) {
		_, _ = c.StoreMessage(tooLarge(*m))
		_, _ = c.Commit()
		return c.CommitMessage(m)
	}
	twice := func(c *Consumer, m *kafka.Message) ([]kafka.TopicPartition, error) {
		_, _ = c.CommitMessage(m)
		return c.CommitOffsets([]kafka.TopicPartition{m.TopicPartition})
	}
	for name, c := range map[string]struct {
		consumer
		want []string
	}{
		"Close hides its answer":   {storeAfter.with(never), []string{"2 unknown"}},
		"a log line and an answer": {consumer{config: never, after: commitStored}, []string{"1 ok", "2 ok"}},
		"refused, then accepted":   {consumer{config: manual, after: refused}, []string{"1 failed", "1 ok", "2 failed", "2 ok"}},
		"stored offsets refused":   {consumer{config: merge(manual, storeAfter.config), after: refusedStored}, []string{"1 failed", "1 ok", "2 failed", "2 ok"}},
		"commits that go back":     {consumer{config: manual, after: twice}, []string{"1 ok", "0 ok", "2 ok", "1 ok"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := suite.NewRig(t, kafkatest.Brokers(t), 1)
			r.Produce(2)
			stop := r.Start("a", c.consume, func(int32, int64) error { return nil })
			kafkatest.Eventually(t, "the work", func() bool {
				return r.Spans.Offsets(0, schema.OperationProcess).Len() == 2 && (len(c.want) == 1 || len(commitsOf(r)) >= len(c.want))
			})
			stop()
			last := c.want[len(c.want)-1]
			if got := commitsOf(r); !slices.Equal(got, c.want) || !strings.HasPrefix(last, fmt.Sprint(r.Committed(0), " ")) {
				t.Errorf("got %q with %d at the broker, want %q", got, r.Committed(0), c.want)
			}
		})
	}
}

func TestTheUserGetsOnlyTheLogLinesTheyAskedFor(t *testing.T) {
	for _, debug := range []bool{false, true} {
		// The client warns of a producer's property, and has nothing to connect to.
		config := kafka.ConfigMap{"group.id": "billing", "go.logs.channel.enable": true, "linger.ms": 1}
		if debug {
			config["debug"] = "conf"
		}
		client, err := NewConsumerWith(Options{Exporter: &spantest.Collector{}}, &config)
		must.Succeed(t, err)
		var sawDebug bool
		kafkatest.Eventually(t, "the warning", func() bool {
			select {
			case line := <-client.Logs():
				sawDebug = sawDebug || line.Level == debugLevel
				return line.Tag == "CONFWARN"
			default:
				return false
			}
		})
		client.Close()
		for line := range client.Logs() { // It ends, as the client's own channel would.
			sawDebug = sawDebug || line.Level == debugLevel
		}
		assert.Equal(t, debug, sawDebug, "whether there are debug lines")
	}
}

func TestRefusedConfigurations(t *testing.T) {
	for want, config := range map[string]kafka.ConfigMap{
		"no group.id":              {},
		"go.events.channel.enable": {"group.id": "billing", "go.events.channel.enable": true},
		"no.such.property":         {"group.id": "billing", "no.such.property": 1},
	} {
		_, err := NewConsumerWith(Options{Exporter: &spantest.Collector{}}, &config)
		assert.ErrorContains(t, err, want)
	}
}

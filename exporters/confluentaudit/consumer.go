// Package confluentaudit audits a confluent-kafka-go consumer with commitaudit.
// It is a module of its own, because the client needs cgo.
//
// Replace kafka.NewConsumer with NewConsumer, and call Done as each message's
// handler returns, before storing or committing it.
//
// librdkafka's connections are out of Go's reach, so commits are pieced together
// from the calls that make them, the events that answer them, and the client's log.
package confluentaudit

import (
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
)

// Options say where evidence goes and under which name.
type Options = recorder.Options

// Consumer is a kafka.Consumer that leaves evidence. Make every call through
// it, not through the embedded consumer or the one that a rebalance callback is given.
type Consumer struct {
	*kafka.Consumer
	recorder.Attempts[*kafka.Message, kafka.Header]
	recorder *recorder.Recorder
	settings settings
	commits  *commits
	logs     *logs // nil without auto-commit
}

// NewConsumer is kafka.NewConsumer with an audit, which the OTEL_* variables configure.
func NewConsumer(config *kafka.ConfigMap) (*Consumer, error) {
	return NewConsumerWith(Options{}, config)
}

// NewConsumerWith is NewConsumer with options for the audit. It leaves config as it is.
func NewConsumerWith(options Options, config *kafka.ConfigMap) (*Consumer, error) {
	user, err := readSettings(*config)
	if err != nil {
		return nil, err
	}
	r, err := recorder.New(user.consumer, options)
	if err != nil {
		return nil, err
	}
	c := &Consumer{Attempts: recorder.NewAttempts(r, messageAccess), recorder: r, settings: user, commits: newCommits(r)}
	if user.autoCommit {
		c.logs, config = followLogs(*config, c.commits.chosen)
	}
	if c.Consumer, err = kafka.NewConsumer(config); err != nil {
		c.finish()
		return nil, err
	}
	return c, nil
}

// Subscribe is kafka.Consumer.Subscribe.
func (c *Consumer) Subscribe(topic string, callback kafka.RebalanceCb) error {
	return c.SubscribeTopics([]string{topic}, callback)
}

// SubscribeTopics is kafka.Consumer.SubscribeTopics.
func (c *Consumer) SubscribeTopics(topics []string, callback kafka.RebalanceCb) error {
	return c.Consumer.SubscribeTopics(topics, func(inner *kafka.Consumer, event kafka.Event) error {
		switch event := event.(type) {
		case kafka.RevokedPartitions:
			c.commits.revoke(event.Partitions, inner.AssignmentLost())
		case kafka.AssignedPartitions:
			c.commits.releaseRevoked()
		}
		if callback == nil {
			return nil
		}
		return callback(inner, event)
	})
}

// Poll is kafka.Consumer.Poll, and records the message or the commit that it returns.
func (c *Consumer) Poll(timeoutMs int) kafka.Event {
	event := c.Consumer.Poll(timeoutMs)
	switch event := event.(type) {
	case *kafka.Message:
		if at, offset, ok := locate(event); ok {
			c.recorder.Polled(at, offset, offset)
			if c.settings.autoStore {
				c.commits.store(at, offset+1)
			}
		}
	case kafka.OffsetsCommitted:
		c.commits.answered(event.Offsets, event.Error)
	}
	return event
}

// ReadMessage behaves as kafka.Consumer.ReadMessage, which would discard the events that tell of commits.
func (c *Consumer) ReadMessage(timeout time.Duration) (*kafka.Message, error) {
	if c.IsClosed() {
		return c.Consumer.ReadMessage(timeout) // for its error
	}
	for deadline := time.Now().Add(timeout); ; {
		wait := -1
		if timeout >= 0 {
			wait = int(max(0, time.Until(deadline).Milliseconds()))
		}
		switch event := c.Poll(wait).(type) {
		case *kafka.Message:
			return event, event.TopicPartition.Error
		case kafka.Error:
			return nil, event
		case nil:
			if timeout >= 0 && time.Until(deadline) < time.Millisecond {
				return nil, kafka.NewError(kafka.ErrTimedOut, "", false)
			}
		}
	}
}

// Logs is kafka.Consumer.Logs.
func (c *Consumer) Logs() chan kafka.LogEvent {
	if c.logs != nil {
		return c.logs.user
	}
	return c.Consumer.Logs()
}

// Close closes the consumer, declares the evidence complete, and waits up to
// Options.CloseTimeout for the collector to take it. Stop the handlers first: a later Done is discarded.
func (c *Consumer) Close() error {
	err := c.Consumer.Close()
	if err == nil { // Any error means that another call did the closing.
		c.finish()
	}
	return err
}

func (c *Consumer) finish() {
	if c.settings.autoCommit {
		c.logs.stop()
		c.commits.endStored(schema.Unknown) // Close commits them, and swallows the answer.
	}
	c.recorder.ReleaseAll()
	_ = c.recorder.Close() // It reports its own errors.
}

var messageAccess = recorder.Records[*kafka.Message, kafka.Header]{
	Locate: locate,
	Key:    func(message *kafka.Message) []byte { return message.Key },
	Header: func(message *kafka.Message, i int) (recorder.Header, bool) {
		if i >= len(message.Headers) {
			return recorder.Header{}, false
		}
		return recorder.Header(message.Headers[i]), true
	},
	NewHeader: func(h recorder.Header) kafka.Header { return kafka.Header(h) },
}

func locate(message *kafka.Message) (recorder.Partition, int64, bool) {
	at := message.TopicPartition
	return partitionOf(at), int64(at.Offset), at.Error == nil
}

func partitionOf(at kafka.TopicPartition) recorder.Partition {
	p := recorder.Partition{ID: at.Partition}
	if at.Topic != nil {
		p.Topic = *at.Topic
	}
	return p
}

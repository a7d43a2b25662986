package exporters

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	"github.com/IBM/sarama"
	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/exporters/franzaudit"
	"github.com/commitaudit/commitaudit/exporters/internal/suite"
	"github.com/commitaudit/commitaudit/exporters/kafkagoaudit"
	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/exporters/saramaaudit"
	"github.com/commitaudit/commitaudit/schema"
)

// interval is that of heartbeats, fetches and automatic commits.
const interval = 100 * time.Millisecond

// franzGo commits each poll before or after its work.
func franzGo(early bool) suite.Consumer {
	return func(ctx context.Context, m suite.Member) error {
		client, err := franzaudit.NewClientWith(m.Options, kgo.SeedBrokers(m.Brokers...), kgo.ConsumerGroup(m.Group), kgo.ConsumeTopics(m.Topic),
			kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(), kgo.HeartbeatInterval(interval), kgo.FetchMaxWait(interval))
		if err != nil {
			return err
		}
		defer client.CloseAllowingRebalance()
		for ctx.Err() == nil {
			records := client.PollFetches(ctx).Records()
			if early {
				_ = client.CommitRecords(context.Background(), records...)
			}
			for _, record := range records {
				failure := m.Work(record.Partition, record.Offset)
				client.Done(record, failure)
				if failure != nil && m.DeadLetters != "" {
					_ = client.DeadLetter(ctx, record, m.DeadLetters, suite.Failure) // The audit reports a failed write.
				}
			}
			if !early {
				_ = client.CommitRecords(context.Background(), records...) // A rebalance may refuse it.
			}
			client.AllowRebalance()
		}
		return nil
	}
}

// saramaConsumer marks each message before or after its work, and leaves commits to the timer.
type saramaConsumer struct {
	early, cooperative bool
	tls                *tls.Config

	group  *saramaaudit.ConsumerGroup
	member suite.Member
}

func (c saramaConsumer) consume(ctx context.Context, m suite.Member) (err error) {
	config := sarama.NewConfig()
	config.Net.TLS.Enable, config.Net.TLS.Config = c.tls != nil, c.tls
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Interval, config.Consumer.Group.Heartbeat.Interval, config.Consumer.MaxWaitTime = interval, interval, interval
	config.Consumer.Group.Rebalance.Retry.Backoff = interval
	if c.cooperative {
		config.Version = sarama.MaxVersion
		config.Consumer.Group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{sarama.NewBalanceStrategyCooperativeSticky()}
	}
	c.member = m
	if c.group, err = saramaaudit.NewConsumerGroupWith(m.Options, m.Brokers, m.Group, config); err != nil {
		return err
	}
	defer c.group.Close()
	if config.Net.Proxy.Enable || config.Net.TLS.Config != c.tls || config.Consumer.Interceptors != nil {
		return errors.New("the adapter changed the caller's config")
	}
	for ctx.Err() == nil {
		err = c.group.Consume(ctx, []string{m.Topic}, c) // A new group's coordinator may not be ready.
	}
	return err
}

func (saramaConsumer) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaConsumer) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (c saramaConsumer) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		if err := session.Context().Err(); err != nil {
			return err // What is left in the channel goes to the next owner.
		}
		if c.early {
			session.MarkMessage(message, "")
		}
		failure := c.member.Work(message.Partition, message.Offset)
		c.group.Done(message, failure)
		if failure != nil && c.member.DeadLetters != "" {
			c.deadLetter(message)
		}
		session.MarkMessage(message, "")
	}
	return nil
}

func (c saramaConsumer) deadLetter(message *sarama.ConsumerMessage) {
	stored := recorder.Copy{Topic: c.member.DeadLetters}
	producer, err := sarama.NewSyncProducer(c.member.Brokers, nil)
	if err == nil {
		defer producer.Close()
		stored.Partition, stored.Offset, err = producer.SendMessage(&sarama.ProducerMessage{
			Topic: stored.Topic, Key: sarama.ByteEncoder(message.Key), Headers: c.group.CopyHeaders(message, suite.Failure),
		})
	}
	c.group.Forwarded(message, schema.DeadLettered, stored, err)
}

// kafkaGoConsumer uses ReadMessage if early, and otherwise FetchMessage with CommitMessages.
type kafkaGoConsumer struct {
	early          bool
	commitInterval time.Duration
	tls            *tls.Config
}

func (c kafkaGoConsumer) consume(ctx context.Context, m suite.Member) error {
	reader, err := kafkagoaudit.NewReaderWith(m.Options, kafka.ReaderConfig{
		Brokers: m.Brokers, GroupID: m.Group, Topic: m.Topic, Dialer: &kafka.Dialer{TLS: c.tls},
		CommitInterval: c.commitInterval, HeartbeatInterval: interval, MaxWait: interval, JoinGroupBackoff: interval,
	})
	if err != nil {
		return err
	}
	defer reader.Close()
	next := reader.FetchMessage
	if c.early {
		next = reader.ReadMessage
	}
	for ctx.Err() == nil {
		message, err := next(ctx)
		if err != nil {
			continue // A new group's coordinator may not be ready.
		}
		failure := m.Work(int32(message.Partition), message.Offset)
		if reader.Done(message, failure); failure != nil && m.DeadLetters != "" {
			writer := kafka.Writer{Addr: kafka.TCP(m.Brokers...), Topic: m.DeadLetters, RequiredAcks: kafka.RequireAll, BatchSize: 1, Transport: &kafka.Transport{}}
			err := writer.WriteMessages(ctx, kafka.Message{Key: message.Key, Headers: reader.CopyHeaders(message, suite.Failure)})
			reader.Forwarded(message, schema.DeadLettered, recorder.Copy{}, errors.Join(err, writer.Close()))
		}
		if !c.early {
			_ = reader.CommitMessages(context.Background(), message) // A rebalance may refuse it.
		}
	}
	return nil
}

// Package saramaaudit audits an IBM/sarama consumer group with commitaudit.
//
// Replace sarama.NewConsumerGroup with NewConsumerGroup, and call Done as each
// message's handler returns, before marking it. Commits are read from the
// client's connections, so all of them are seen and none is changed.
package saramaaudit

import (
	"slices"
	"unsafe"

	"github.com/IBM/sarama"

	"github.com/commitaudit/commitaudit/exporters/internal/tap"
	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
)

// Options say where evidence goes and under which name.
type Options = recorder.Options

// ConsumerGroup is a sarama.ConsumerGroup that leaves evidence.
type ConsumerGroup struct {
	sarama.ConsumerGroup
	recorder.Attempts[*sarama.ConsumerMessage, sarama.RecordHeader]
	recorder *recorder.Recorder
}

// NewConsumerGroup is sarama.NewConsumerGroup with an audit, which the OTEL_* variables configure.
func NewConsumerGroup(addrs []string, groupID string, config *sarama.Config) (*ConsumerGroup, error) {
	return NewConsumerGroupWith(Options{}, addrs, groupID, config)
}

// NewConsumerGroupWith is NewConsumerGroup with options for the audit. It leaves config as it is.
func NewConsumerGroupWith(options Options, addrs []string, groupID string, config *sarama.Config) (*ConsumerGroup, error) {
	if config == nil {
		config = sarama.NewConfig()
	}
	r, err := recorder.New(describe(groupID, config), options)
	if err != nil {
		return nil, err
	}
	audited := *config
	audited.Consumer.Interceptors = slices.Concat([]sarama.ConsumerInterceptor{polls{r}}, config.Consumer.Interceptors)
	dialThrough(&tap.Tap{Recorder: r, Group: groupID, ReleaseOnJoin: true}, &audited)
	group, err := sarama.NewConsumerGroup(addrs, groupID, &audited)
	if err != nil {
		_ = r.Close() // It reports its own errors.
		return nil, err
	}
	return &ConsumerGroup{group, recorder.NewAttempts(r, messageAccess), r}, nil
}

// Close closes the group, declares the evidence complete, and waits up to
// Options.CloseTimeout for the collector to take it. Like sarama's, it waits for
// ConsumeClaim and Cleanup to return: a Done that comes later is discarded.
func (g *ConsumerGroup) Close() error {
	err := g.ConsumerGroup.Close()
	g.recorder.ReleaseAll()
	_ = g.recorder.Close() // It reports its own errors.
	return err
}

// polls counts a message as delivered when it enters the claim's channel. Sarama shows
// it again if that channel stays full, which the audit reads as a poll that replaces the first.
type polls struct{ recorder *recorder.Recorder }

func (p polls) OnConsume(message *sarama.ConsumerMessage) {
	at, offset, _ := locate(message)
	p.recorder.Polled(at, offset, offset)
}

var messageAccess = recorder.Records[*sarama.ConsumerMessage, sarama.RecordHeader]{
	Locate: locate,
	Key:    func(message *sarama.ConsumerMessage) []byte { return message.Key },
	Header: func(message *sarama.ConsumerMessage, i int) (recorder.Header, bool) {
		if i >= len(message.Headers) {
			return recorder.Header{}, false
		}
		h := message.Headers[i]
		if h == nil {
			return recorder.Header{}, true
		}
		// The key is only compared, or copied by NewHeader. A copy here would allocate for every header.
		return recorder.Header{Key: unsafe.String(unsafe.SliceData(h.Key), len(h.Key)), Value: h.Value}, true
	},
	NewHeader: func(h recorder.Header) sarama.RecordHeader {
		return sarama.RecordHeader{Key: []byte(h.Key), Value: h.Value}
	},
}

func locate(message *sarama.ConsumerMessage) (recorder.Partition, int64, bool) {
	return recorder.Partition{Topic: message.Topic, ID: message.Partition}, message.Offset, true
}

func describe(group string, config *sarama.Config) recorder.Consumer {
	consumer := recorder.Consumer{Group: group, Isolation: schema.ReadUncommitted, ResetPolicy: schema.ResetLatest}
	if config.Consumer.IsolationLevel == sarama.ReadCommitted {
		consumer.Isolation = schema.ReadCommitted
	}
	if config.Consumer.Offsets.Initial == sarama.OffsetOldest {
		consumer.ResetPolicy = schema.ResetEarliest
	}
	return consumer
}

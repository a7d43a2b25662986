package franzaudit

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
)

// Failure says why a record is sent to a dead-letter or retry topic.
type Failure = recorder.Failure

var (
	errNoAcks   = errors.New("franzaudit: with kgo.NoAck the broker never confirms a copy, so none was written")
	errNoOrigin = errors.New("franzaudit: the record's headers name no origin on this cluster to redrive it to")
)

// DeadLetter copies a record to a dead-letter topic, with its origin in the headers, and waits
// for the broker's answer. Report the handler's failure with Done first, and commit the record only if this returns nil.
func (c *Client) DeadLetter(ctx context.Context, record *kgo.Record, topic string, failure Failure) error {
	return c.forward(ctx, record, topic, failure, DeadLettered)
}

// Defer is DeadLetter for a retry topic.
func (c *Client) Defer(ctx context.Context, record *kgo.Record, topic string, failure Failure) error {
	return c.forward(ctx, record, topic, failure, Deferred)
}

// Redrive copies a dead letter back to the topic that it first came from, where every group will
// read it. To send it to another topic, use Defer with the zero Failure. It needs no call to Done.
func (c *Client) Redrive(ctx context.Context, record *kgo.Record) error {
	origin, ok := c.Origin(record)
	if !ok || origin.Cluster != c.cluster {
		c.Forwarded(record, Deferred, recorder.Copy{}, errNoOrigin)
		return errNoOrigin
	}
	return c.Defer(ctx, record, origin.Topic, Failure{})
}

func (c *Client) forward(ctx context.Context, record *kgo.Record, topic string, failure Failure, outcome schema.Outcome) error {
	copied := &kgo.Record{Topic: topic, Key: record.Key, Value: record.Value, Headers: c.CopyHeaders(record, failure)}
	c.Started(record) // A kill may come between the write and its report.
	err := errNoAcks
	if c.OptValue(kgo.RequiredAcks) != kgo.NoAck() {
		err = c.ProduceSync(ctx, copied).FirstErr()
	}
	c.Forwarded(record, outcome, recorder.Copy{Topic: copied.Topic, Partition: copied.Partition, Offset: copied.Offset}, err)
	return err
}

// Package franzaudit audits a franz-go group consumer with commitaudit.
//
// Replace kgo.NewClient with NewClient, and call Client.Done as each record's
// handler returns. Commits are read from the client's connections, so all of
// them are seen, whoever makes them, and none is changed.
package franzaudit

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/exporters/internal/tap"
	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
)

// Options say where evidence goes and under which name.
type Options = recorder.Options

// The outcomes of an attempt, for DoneAs. The first four dispose of the record.
const (
	OK           = schema.OK
	Filtered     = schema.Filtered
	DeadLettered = schema.DeadLettered
	Deferred     = schema.Deferred // sent to a retry topic
	Failed       = schema.Failed
	RolledBack   = schema.RolledBack
)

// Client is a kgo.Client that leaves evidence. Poll and close through it, not
// through the embedded client.
type Client struct {
	*kgo.Client
	recorder.Attempts[*kgo.Record, kgo.RecordHeader]
	recorder *recorder.Recorder
	tap      *tap.Tap
	cluster  string

	// releasing keeps a partition from being assigned again between the look
	// that finds it gone and its release.
	releasing sync.Mutex
}

// NewClient is kgo.NewClient with an audit, which the OTEL_* variables configure.
// The options must include kgo.ConsumerGroup.
func NewClient(opts ...kgo.Opt) (*Client, error) { return NewClientWith(Options{}, opts...) }

// NewClientWith is NewClient with options for the audit.
func NewClientWith(options Options, opts ...kgo.Opt) (*Client, error) {
	user, err := readSettings(opts)
	if err != nil {
		return nil, err
	}
	if user.transactional {
		return nil, errors.New("franzaudit: a consumer with kgo.TransactionalID needs NewGroupTransactSession, which follows its transactions")
	}
	return newClient(options, user, opts, kgo.NewClient)
}

func newClient(options Options, user settings, opts []kgo.Opt, create func(...kgo.Opt) (*kgo.Client, error)) (_ *Client, err error) {
	c := &Client{cluster: options.Cluster}
	if c.recorder, err = recorder.New(user.consumer, options); err != nil {
		return nil, err
	}
	c.Attempts = recorder.NewAttempts(c.recorder, recordAccess)
	c.tap = &tap.Tap{Recorder: c.recorder, Group: user.consumer.Group}
	c.Client, err = create(slices.Concat(opts, []kgo.Opt{
		kgo.DialTLSConfig(nil), // user.dial includes it, and kgo refuses both
		kgo.Dialer(c.tap.Dialer(user.dial)),
		kgo.AdjustFetchOffsetsFn(c.releaseOnAssign(user.adjust)),
	})...)
	if err != nil {
		_ = c.recorder.Close() // It reports its own errors.
		return nil, err
	}
	go c.watchOwnership()
	return c, nil
}

// PollFetches is kgo.Client.PollFetches, and records what it returns.
func (c *Client) PollFetches(ctx context.Context) kgo.Fetches { return c.PollRecords(ctx, 0) }

// PollRecords is kgo.Client.PollRecords, and records what it returns.
func (c *Client) PollRecords(ctx context.Context, maxPollRecords int) kgo.Fetches {
	// kgo's own hook would also count records that it holds back for a paused partition.
	fetches := c.Client.PollRecords(ctx, maxPollRecords)
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		for rest := p.Records; len(rest) > 0; {
			n := 1
			if first := rest[0]; !first.Attrs.IsControl() {
				for n < len(rest) && rest[n].Offset == first.Offset+int64(n) && !rest[n].Attrs.IsControl() {
					n++
				}
				c.recorder.Polled(partitionOf(first), first.Offset, rest[n-1].Offset)
			}
			rest = rest[n:]
		}
	})
	return fetches
}

// FlushEvidence waits until the collector has the evidence so far, or ctx ends.
func (c *Client) FlushEvidence(ctx context.Context) error {
	c.releaseRevoked()
	return c.recorder.Flush(ctx)
}

// Close closes the client, declares the evidence complete, and waits up to
// Options.CloseTimeout for the collector to take it. Stop the workers first, or
// wait for them in OnPartitionsRevoked: a later Done is discarded.
func (c *Client) Close() {
	c.Client.Close()
	c.abandonTransaction()
	c.releaseRevoked()
	_ = c.recorder.Close() // It reports its own errors.
}

// CloseAllowingRebalance is Close for a client with kgo.BlockRebalanceOnPoll.
func (c *Client) CloseAllowingRebalance() {
	c.AllowRebalance()
	c.Close()
}

func partitionOf(record *kgo.Record) recorder.Partition {
	return recorder.Partition{Topic: record.Topic, ID: record.Partition}
}

var recordAccess = recorder.Records[*kgo.Record, kgo.RecordHeader]{
	Locate: locate,
	Key:    func(record *kgo.Record) []byte { return record.Key },
	Header: func(record *kgo.Record, i int) (recorder.Header, bool) {
		if i >= len(record.Headers) {
			return recorder.Header{}, false
		}
		return recorder.Header(record.Headers[i]), true
	},
	NewHeader: func(h recorder.Header) kgo.RecordHeader { return kgo.RecordHeader(h) },
}

func locate(record *kgo.Record) (recorder.Partition, int64, bool) {
	return partitionOf(record), record.Offset, !record.Attrs.IsControl()
}

package franzaudit

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
)

// The tap sees every commit that is sent. These methods add what it cannot: a
// release just before the commit, and a commit that fails without being sent.

type (
	epochOffsets = map[string]map[int32]kgo.EpochOffset
	commitDone   = func(*kgo.Client, *kmsg.OffsetCommitRequest, *kmsg.OffsetCommitResponse, error)
)

// CommitRecords is kgo.Client.CommitRecords.
func (c *Client) CommitRecords(ctx context.Context, records ...*kgo.Record) error {
	offsets := map[recorder.Partition]int64{}
	for _, record := range records {
		p := partitionOf(record)
		offsets[p] = max(offsets[p], record.Offset+1)
	}
	ended := c.watchCommit(offsets)
	return ended(c.Client.CommitRecords(ctx, records...))
}

// CommitUncommittedOffsets is kgo.Client.CommitUncommittedOffsets.
func (c *Client) CommitUncommittedOffsets(ctx context.Context) error {
	ended := c.watchCommit(flatten(c.UncommittedOffsets()))
	return ended(c.Client.CommitUncommittedOffsets(ctx))
}

// CommitMarkedOffsets is kgo.Client.CommitMarkedOffsets.
func (c *Client) CommitMarkedOffsets(ctx context.Context) error {
	ended := c.watchCommit(flatten(c.MarkedOffsets()))
	return ended(c.Client.CommitMarkedOffsets(ctx))
}

// CommitOffsets is kgo.Client.CommitOffsets.
func (c *Client) CommitOffsets(ctx context.Context, offsets epochOffsets, onDone commitDone) {
	c.Client.CommitOffsets(ctx, offsets, c.watchCallback(offsets, onDone))
}

// CommitOffsetsSync is kgo.Client.CommitOffsetsSync.
func (c *Client) CommitOffsetsSync(ctx context.Context, offsets epochOffsets, onDone commitDone) {
	c.Client.CommitOffsetsSync(ctx, offsets, c.watchCallback(offsets, onDone))
}

func (c *Client) watchCallback(offsets epochOffsets, onDone commitDone) commitDone {
	ended := c.watchCommit(flatten(offsets))
	return func(client *kgo.Client, request *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
		err = ended(err)
		if onDone != nil {
			onDone(client, request, response, err)
		}
	}
}

// watchCommit returns a function that passes the commit's error through, and
// records the commit as failed if nothing was sent meanwhile.
func (c *Client) watchCommit(offsets map[recorder.Partition]int64) func(error) error {
	c.releaseRevoked()
	sent := c.tap.Sent()
	return func(err error) error {
		if err != nil && c.tap.Sent() == sent {
			c.recorder.StartCommit(offsets).End(recorder.Always(schema.Failed))
		}
		return err
	}
}

func flatten(offsets epochOffsets) map[recorder.Partition]int64 {
	flat := map[recorder.Partition]int64{}
	for topic, partitions := range offsets {
		for id, at := range partitions {
			flat[recorder.Partition{Topic: topic, ID: id}] = at.Offset
		}
	}
	return flat
}

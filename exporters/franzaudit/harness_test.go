package franzaudit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/exporters/internal/spantest"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

const topic, group, recordsPerPartition = "orders", "billing", 10

// rig is a fake broker with full partitions, the commits it received, and a collector.
type rig struct {
	*testing.T
	cluster   *kfake.Cluster
	collector spantest.Collector
	connect   []kgo.Opt

	mu       sync.Mutex
	received []receivedCommit
	// answer, if set, handles a commit in the broker's place.
	answer func(*kmsg.OffsetCommitRequest) (kmsg.Response, error, bool)
}

type receivedCommit struct {
	partition int32
	offset    int64
	metadata  string
}

func newRig(t *testing.T, partitions int32, brokerOpts []kfake.Opt, connect ...kgo.Opt) *rig {
	t.Parallel()
	cluster := kfake.MustCluster(append(brokerOpts, kfake.NumBrokers(1), kfake.SeedTopics(partitions, topic),
		kfake.BrokerConfigs(map[string]string{"group.consumer.heartbeat.interval.ms": "100"}))...)
	t.Cleanup(cluster.Close)
	r := &rig{T: t, cluster: cluster, connect: append(connect, kgo.SeedBrokers(cluster.ListenAddrs()...))}
	cluster.ControlKey(kmsg.OffsetCommit.Int16(), r.onCommit)

	producer := r.plain(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	var records []*kgo.Record
	for i := range partitions * recordsPerPartition {
		records = append(records, &kgo.Record{Topic: topic, Partition: i % partitions})
	}
	must.Succeed(r, producer.ProduceSync(t.Context(), records...).FirstErr())
	return r
}

//nolint:revive // kfake sets the order of the results.
func (r *rig) onCommit(request kmsg.Request) (kmsg.Response, error, bool) {
	r.cluster.KeepControl()
	commit := request.(*kmsg.OffsetCommitRequest)
	r.mu.Lock()
	for _, p := range commit.Topics[0].Partitions {
		c := receivedCommit{partition: p.Partition, offset: p.Offset}
		if p.Metadata != nil && *p.Metadata != commit.MemberID {
			c.metadata = *p.Metadata
		}
		r.received = append(r.received, c)
	}
	answer := r.answer
	r.mu.Unlock()
	if answer == nil {
		return nil, nil, false
	}
	return answer(commit)
}

func (r *rig) answerWith(answer func(*kmsg.OffsetCommitRequest) (kmsg.Response, error, bool)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

// commits lists what the broker received, by partition and then in order.
func (r *rig) commits() []receivedCommit {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(r.received), func(a, b receivedCommit) int { return cmp.Compare(a.partition, b.partition) })
}

func (r *rig) member(opts ...kgo.Opt) []kgo.Opt {
	return slices.Concat([]kgo.Opt{
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.AutoCommitInterval(time.Hour),
		kgo.HeartbeatInterval(100 * time.Millisecond), kgo.FetchMaxWait(50 * time.Millisecond),
	}, opts)
}

func (r *rig) plain(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(slices.Concat(r.connect, opts)...)
	must.Succeed(r, err)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) audited(opts ...kgo.Opt) *Client {
	options := Options{Exporter: &r.collector, CloseTimeout: time.Minute, OnError: func(err error) { r.Error(err) }}
	client, err := NewClientWith(options, slices.Concat(r.connect, r.member(opts...))...)
	must.Succeed(r, err)
	r.Cleanup(client.Close)
	return client
}

type poller interface {
	PollRecords(context.Context, int) kgo.Fetches
}

// take polls exactly n records.
func (r *rig) take(client poller, n int) []*kgo.Record {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	var records []*kgo.Record
	for len(records) < n {
		records = append(records, client.PollRecords(ctx, n-len(records)).Records()...)
		must.Succeed(r, ctx.Err())
	}
	return records
}

func (r *rig) awaitCommit(offset int64) {
	r.Helper()
	kafkatest.Eventually(r, fmt.Sprint("a commit of ", offset), func() bool {
		return slices.ContainsFunc(r.commits(), func(c receivedCommit) bool { return c.offset == offset })
	})
}

// timeline tells one partition's commits and releases in the order of their start times.
func (r *rig) timeline(partition int32) []string {
	spans := r.collector.Spans(schema.OperationSettle, schema.EventRelease)
	slices.SortFunc(spans, func(a, b spantest.Span) int { return cmp.Compare(a.Start, b.Start) })
	var events []string
	for _, s := range spans {
		if s.Partition == partition && s.Topic == topic {
			events = append(events, fmt.Sprint(cmp.Or(s.Outcome, s.Kind), " ", s.Position))
		}
	}
	return events
}

func (r *rig) expectTimeline(partition int32, want ...string) {
	r.Helper()
	assert.Equal(r, want, r.timeline(partition), "partition %d", partition)
}

// early is the records that the spans show as done after a commit had covered them.
func (r *rig) early() schema.Ranges {
	var early schema.Ranges
	for _, commit := range r.collector.Spans(schema.OperationSettle) {
		for _, attempt := range r.collector.Spans(schema.OperationProcess) {
			if attempt.Partition == commit.Partition && attempt.End > commit.Start {
				early = early.Union(attempt.Offsets.Intersect(schema.Ranges{{End: uint64(commit.Position)}}))
			}
		}
	}
	return early
}

func at(offset int64) epochOffsets {
	return epochOffsets{topic: {0: {Epoch: -1, Offset: offset}}}
}

package broker

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestMain(m *testing.M) {
	// The tests mostly wait. A -parallel on the command line still wins.
	_ = flag.Set("test.parallel", "8")
	defer kafkatest.Stop()
	m.Run()
}

type sinkFunc func(schema.Batch) error

func (f sinkFunc) Append(_ context.Context, batch schema.Batch) error { return f(batch) }

// rig is a watcher whose passes the test makes, with a client to change the cluster.
type rig struct {
	*testing.T
	brokers []string
	prefix  string
	client  *kgo.Client
	admin   *kadm.Client
	watcher *Watcher
	log     bytes.Buffer
	// config is for the next restart.
	config Config
	// ahead is how far the watcher's clock is in the future.
	ahead   atomic.Int64
	refusal error
	// The evidence so far. stored holds its samples by stream.
	evidence schema.Batch
	stored   map[schema.Stream][]schema.Sample
}

func newRig(t *testing.T, brokers []string) *rig {
	r := &rig{T: t, brokers: brokers, client: kafkatest.Client(t, brokers), stored: map[schema.Stream][]schema.Sample{}}
	r.admin = kadm.NewClient(r.client)
	// The long interval keeps a slow machine from cutting a pass's reads short.
	r.config = Config{Brokers: brokers, Interval: time.Minute, Log: slog.New(slog.NewTextHandler(&r.log, nil))}
	// Other tests' groups are on the same broker.
	r.prefix = kafkatest.Name("group")
	r.config.Watches = func(group, _ string) bool { return strings.HasPrefix(group, r.prefix) }
	r.restart()
	return r
}

// A test on the shared broker, on a fake one or on both runs in parallel with the others.
func onKafka(t *testing.T) *rig {
	t.Parallel()
	return newRig(t, kafkatest.Brokers(t))
}

func onFake(t *testing.T) (*rig, *kfake.Cluster) {
	t.Parallel()
	fake := kfake.MustCluster(kfake.NumBrokers(3), kfake.AllowAutoTopicCreation())
	t.Cleanup(fake.Close)
	return newRig(t, fake.ListenAddrs()), fake
}

func onBoth(t *testing.T, test func(*rig)) {
	t.Parallel()
	t.Run("kafka", func(t *testing.T) { test(onKafka(t)) })
	t.Run("kfake", func(t *testing.T) {
		r, _ := onFake(t)
		test(r)
	})
}

// restart makes a new watcher that knows the last stored samples.
func (r *rig) restart() {
	if r.watcher != nil {
		r.watcher.Close()
	}
	config := r.config
	for s := range r.stored {
		config.Known = append(config.Known, r.last(s))
	}
	w, err := New(config)
	must.Succeed(r, err)
	r.Cleanup(w.Close)
	w.now = func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) }
	r.watcher = w
}

func (r *rig) advance(d time.Duration) { r.ahead.Add(int64(d)) }

// passes also holds every sample to what the schema promises of all of them.
func (r *rig) passes(n int) {
	r.Helper()
	for range n {
		r.watcher.pass(r.Context(), sinkFunc(func(batch schema.Batch) error {
			if r.refusal != nil {
				return r.refusal
			}
			r.evidence.Add(batch)
			for _, s := range batch.Samples {
				if n := len(s.Commits); n > 0 && (s.Commits[n-1].Offset != s.Committed || s.Commits[n-1].At > s.At) {
					r.Errorf("the commits do not end at the sample: %+v", s)
				}
				if before := r.stored[s.Stream]; len(before) > 0 && (r.last(s.Stream).At >= s.At || s.Fresh) {
					r.Errorf("%+v cannot follow %+v", s, r.last(s.Stream))
				}
				r.stored[s.Stream] = append(r.stored[s.Stream], s)
			}
			return nil
		}))
	}
}

// passAt stops the watcher's clock at a time, and makes a pass.
func (r *rig) passAt(now time.Time) {
	r.Helper()
	r.watcher.now = func() time.Time { return now }
	r.passes(1)
}

func (r *rig) report() schema.WatchReport {
	return r.evidence.WatchReports[len(r.evidence.WatchReports)-1]
}

// awaitFeed makes passes until every commit is seen.
func (r *rig) awaitFeed() {
	r.reading(0)
	kafkatest.Eventually(r, "the commit feed", func() bool {
		r.passes(1)
		return r.report().SeesEveryCommit
	})
}

// commits lists a stream's commits over all of its samples, with a star on those without members.
func (r *rig) commits(s schema.Stream) string {
	var told []string
	for _, sample := range r.stored[s] {
		if sample.Gone != "" {
			told = append(told, string(sample.Gone))
		}
		for _, c := range sample.Commits {
			told = append(told, fmt.Sprint(c.Offset, map[bool]string{true: "*"}[c.Memberless]))
		}
	}
	return strings.Join(told, " ")
}

func (r *rig) wantCommits(s schema.Stream, want string) {
	r.Helper()
	assert.Equal(r, want, r.commits(s), "log:\n%s", &r.log)
}

var protocols = map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}}

// join returns a member of the stream's group once it has been assigned something.
func (r *rig) join(s schema.Stream, opts ...kgo.Opt) *kgo.Client {
	var assigned atomic.Bool
	member := kafkatest.Client(r, r.brokers, append(opts, kgo.ConsumerGroup(s.Group), kgo.ConsumeTopics(s.Topic), kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, got map[string][]int32) {
			assigned.CompareAndSwap(false, len(got) > 0)
		}))...)
	kafkatest.Eventually(r, "an assignment", assigned.Load)
	return member
}

func (r *rig) commitAs(member *kgo.Client, s schema.Stream, offsets ...int64) {
	r.Helper()
	for _, at := range offsets {
		must.Succeed(r, member.CommitRecords(r.Context(), &kgo.Record{Topic: s.Topic, Partition: s.Partition, Offset: at - 1, LeaderEpoch: -1}))
	}
}

func (r *rig) deleteTopic(s schema.Stream) {
	r.Helper()
	_, err := r.admin.DeleteTopic(r.Context(), s.Topic)
	must.Succeed(r, err)
	kafkatest.Eventually(r, "the topic's offsets to go", func() bool {
		left, err := r.admin.FetchOffsets(r.Context(), s.Group)
		return err == nil && len(left[s.Topic]) == 0
	})
}

// recreate also replaces the client, which would not follow a topic to its new id.
func (r *rig) recreate(s schema.Stream) {
	r.Helper()
	r.client = kafkatest.Client(r, r.brokers)
	r.admin = kadm.NewClient(r.client)
	_, err := r.admin.CreateTopic(r.Context(), 2, 1, nil, s.Topic)
	must.Succeed(r, err)
	kafkatest.Eventually(r, "leaders", func() bool {
		ends, err := r.admin.ListEndOffsets(r.Context(), s.Topic)
		return err == nil && ends.Error() == nil && len(ends[s.Topic]) == 2
	})
}

func (r *rig) wantBetween(what string, got int64, from, until time.Time) {
	r.Helper()
	// Kafka's times are whole milliseconds.
	assert.WithinRange(r, time.Unix(0, got), from.Add(-2*time.Millisecond), until.Add(2*time.Millisecond), what)
}

// stream names a new group on a new topic.
func (r *rig) stream(configs map[string]string) schema.Stream {
	return schema.Stream{
		Cluster: schema.DefaultCluster, Group: kafkatest.Name(r.prefix),
		Topic: kafkatest.CreateTopic(r, r.client, 2, configs),
	}
}

// reading is a new stream with ten records and a commit.
func (r *rig) reading(committed int64) schema.Stream {
	s := r.stream(nil)
	r.produce(s, 10, 0)
	r.commit(s, committed)
	return s
}

func (r *rig) produce(s schema.Stream, n int, age time.Duration) {
	kafkatest.ProduceAt(r, r.client, s.Topic, s.Partition, n, time.Now().Add(-age))
}

func offsets(s schema.Stream, at int64) kadm.Offsets {
	return kadm.OffsetsList{{Topic: s.Topic, Partition: s.Partition, At: at, LeaderEpoch: -1}}.Offsets()
}

func (r *rig) commit(s schema.Stream, at int64) {
	r.Helper()
	must.Succeed(r, r.admin.CommitAllOffsets(r.Context(), s.Group, offsets(s, at)))
}

func (r *rig) deleteBelow(s schema.Stream, at int64) {
	r.Helper()
	deleted, err := r.admin.DeleteRecords(r.Context(), offsets(s, at))
	must.Succeed(r, errors.Join(err, deleted.Error()))
}

func (r *rig) deleteGroup(s schema.Stream) {
	r.Helper()
	deleted, err := r.admin.DeleteGroup(r.Context(), s.Group)
	must.Succeed(r, errors.Join(err, deleted.Err))
}

// begin writes n records in a transaction. The function it returns ends the
// transaction and waits for its marker, which Kafka writes after it answers.
func (r *rig) begin(s schema.Stream, n int) func(kgo.TransactionEndTry) {
	producer := kafkatest.Client(r, r.brokers, kgo.TransactionalID(kafkatest.Name("txn")))
	must.Succeed(r, producer.BeginTransaction())
	kafkatest.Produce(r, producer, s.Topic, s.Partition, n)
	return func(how kgo.TransactionEndTry) {
		must.Succeed(r, producer.EndTransaction(r.Context(), how))
		kafkatest.Eventually(r, "the marker", func() bool {
			stable, _ := r.admin.ListCommittedOffsets(r.Context(), s.Topic)
			ends, err := r.admin.ListEndOffsets(r.Context(), s.Topic)
			return err == nil && stable[s.Topic][s.Partition].Offset == ends[s.Topic][s.Partition].Offset
		})
	}
}

func (r *rig) last(s schema.Stream) schema.Sample {
	r.Helper()
	require.NotEmpty(r, r.stored[s], "no sample of %v; log:\n%s", s, &r.log)
	return r.stored[s][len(r.stored[s])-1]
}

// await makes passes until the stream's last sample is as wanted.
func (r *rig) await(s schema.Stream, what string, wanted func(schema.Sample) bool) {
	r.Helper()
	kafkatest.Eventually(r, what, func() bool {
		r.passes(1)
		return len(r.stored[s]) > 0 && wanted(r.last(s))
	})
}

func (r *rig) wantCount(s schema.Stream, n int) {
	r.Helper()
	require.Len(r, r.stored[s], n, "log:\n%s", &r.log)
}

// wantOffsets compares the offsets of the stream's last sample.
func (r *rig) wantOffsets(s schema.Stream, want schema.Sample) {
	r.Helper()
	last := r.last(s)
	got := schema.Sample{
		Committed: last.Committed, LogStart: last.LogStart, LogEnd: last.LogEnd, Gone: last.Gone,
		Probed: last.Probed, NextRecord: last.NextRecord,
	}
	require.Equal(r, want, got, "log:\n%s", &r.log)
}

func (r *rig) setRetention(s schema.Stream, ms string) {
	r.Helper()
	altered, err := r.admin.AlterTopicConfigs(r.Context(), []kadm.AlterConfig{{Name: "retention.ms", Value: &ms}}, s.Topic)
	must.Succeed(r, err)
	must.Succeed(r, altered[0].Err)
}

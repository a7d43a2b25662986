package broker

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/internal/kafkatest"
	"github.com/commitaudit/commitaudit/schema"
)

func TestMain(m *testing.M) {
	code := m.Run()
	kafkatest.Stop()
	os.Exit(code)
}

type sinkFunc func(schema.Batch) error

func (f sinkFunc) Append(_ context.Context, batch schema.Batch) error { return f(batch) }

// rig is a watcher whose passes the test makes, with a client to change the cluster.
type rig struct {
	*testing.T
	brokers []string
	client  *kgo.Client
	admin   *kadm.Client
	watcher *Watcher
	log     bytes.Buffer
	// ahead is how far the watcher's clock is in the future.
	ahead   time.Duration
	refusal error
	stored  map[schema.Stream][]schema.Sample
}

func newRig(t *testing.T, brokers []string) *rig {
	r := &rig{T: t, brokers: brokers, client: kafkatest.Client(t, brokers), stored: map[schema.Stream][]schema.Sample{}}
	r.admin = kadm.NewClient(r.client)
	r.restart()
	return r
}

func onKafka(t *testing.T) *rig { return newRig(t, kafkatest.Brokers(t)) }

func onFake(t *testing.T) (*rig, *kfake.Cluster) {
	fake, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.AllowAutoTopicCreation())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fake.Close)
	return newRig(t, fake.ListenAddrs()), fake
}

func onBoth(t *testing.T, test func(*rig)) {
	t.Run("kafka", func(t *testing.T) { test(onKafka(t)) })
	t.Run("kfake", func(t *testing.T) {
		r, _ := onFake(t)
		test(r)
	})
}

func (r *rig) must(errs ...error) {
	r.Helper()
	for _, err := range errs {
		if err != nil {
			r.Fatal(err)
		}
	}
}

func (r *rig) restart(known ...schema.Stream) {
	w, err := New(Config{Brokers: r.brokers, Known: known, Log: slog.New(slog.NewTextHandler(&r.log, nil))})
	r.must(err)
	r.Cleanup(w.Close)
	w.now = func() time.Time { return time.Now().Add(r.ahead) }
	r.watcher = w
}

func (r *rig) passes(n int) {
	for range n {
		r.watcher.pass(r.Context(), sinkFunc(func(batch schema.Batch) error {
			if r.refusal == nil {
				for _, s := range batch.Samples {
					r.stored[s.Stream] = append(r.stored[s.Stream], s)
				}
			}
			return r.refusal
		}))
	}
}

// stream names a new group on a new topic.
func (r *rig) stream(configs map[string]string) schema.Stream {
	return schema.Stream{
		Cluster: schema.DefaultCluster, Group: kafkatest.Name("group"),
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
	r.must(r.admin.CommitAllOffsets(r.Context(), s.Group, offsets(s, at)))
}

func (r *rig) deleteBelow(s schema.Stream, at int64) {
	r.Helper()
	deleted, err := r.admin.DeleteRecords(r.Context(), offsets(s, at))
	r.must(err, deleted.Error())
}

func (r *rig) deleteGroup(s schema.Stream) {
	r.Helper()
	deleted, err := r.admin.DeleteGroup(r.Context(), s.Group)
	r.must(err, deleted.Err)
}

// begin writes n records in a transaction. The function it returns ends the
// transaction and waits for its marker, which Kafka writes after it answers.
func (r *rig) begin(s schema.Stream, n int) func(kgo.TransactionEndTry) {
	producer := kafkatest.Client(r, r.brokers, kgo.TransactionalID(kafkatest.Name("txn")))
	r.must(producer.BeginTransaction())
	kafkatest.Produce(r, producer, s.Topic, s.Partition, n)
	return func(how kgo.TransactionEndTry) {
		r.must(producer.EndTransaction(r.Context(), how))
		kafkatest.Eventually(r, "the marker", func() bool {
			stable, _ := r.admin.ListCommittedOffsets(r.Context(), s.Topic)
			ends, err := r.admin.ListEndOffsets(r.Context(), s.Topic)
			return err == nil && stable[s.Topic][s.Partition].Offset == ends[s.Topic][s.Partition].Offset
		})
	}
}

func (r *rig) last(s schema.Stream) schema.Sample {
	r.Helper()
	if len(r.stored[s]) == 0 {
		r.Fatalf("no sample of %v; log:\n%s", s, &r.log)
	}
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
	if len(r.stored[s]) != n {
		r.Fatalf("want %d samples, got %+v; log:\n%s", n, r.stored[s], &r.log)
	}
}

// wantOffsets compares the offsets of the stream's last sample.
func (r *rig) wantOffsets(s schema.Stream, want schema.Sample) {
	r.Helper()
	last := r.last(s)
	got := schema.Sample{
		Committed: last.Committed, LogStart: last.LogStart, LogEnd: last.LogEnd, Gone: last.Gone,
		ExpiringBelow: last.ExpiringBelow, Probed: last.Probed, NextRecord: last.NextRecord,
	}
	if got != want {
		r.Fatalf("\n got %+v\nwant %+v\nlog:\n%s", got, want, &r.log)
	}
}

func (r *rig) setRetention(s schema.Stream, ms string) {
	r.Helper()
	altered, err := r.admin.AlterTopicConfigs(r.Context(), []kadm.AlterConfig{{Name: "retention.ms", Value: &ms}}, s.Topic)
	r.must(err)
	r.must(altered[0].Err)
}

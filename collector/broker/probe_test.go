package broker

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestTrailingMarkerIsNoRecord(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := r.stream(anHour)
		r.begin(s, 5)(kgo.TryCommit)
		r.commit(s, 5)
		r.passes(1)
		r.wantOffsets(s, schema.Sample{Committed: 5, LogEnd: 6, Probed: true, NextRecord: 6})

		assert.Zero(r, r.last(s).WaitingSince)
		assert.Zero(r, r.last(s).OldestAt)
		r.deleteBelow(s, 6)
		r.passes(1)
		r.wantOffsets(s, schema.Sample{Committed: 5, LogStart: 6, LogEnd: 6, Probed: true, NextRecord: 6})

		end := r.begin(s, 3)
		r.passes(1)
		r.wantOffsets(s, schema.Sample{Committed: 5, LogStart: 6, LogEnd: 9, Probed: true, NextRecord: 6})

		end(kgo.TryAbort)
		r.produce(s, 2, 0)
		r.passes(1)
		r.wantOffsets(s, schema.Sample{Committed: 5, LogStart: 6, LogEnd: 12, Probed: true, NextRecord: 10})
	})
}

func TestOpenTransactionLeavesTheStreamUnprobed(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := r.reading(10)
		end := r.begin(s, 3)
		r.passes(3)
		r.wantOffsets(s, schema.Sample{Committed: 10, LogEnd: 13})
		assert.EqualValues(r, 10, r.last(s).LastStable)
		assert.Zero(r, r.last(s).WaitingSince)
		end(kgo.TryCommit)
		r.passes(1)
		r.wantOffsets(s, schema.Sample{Committed: 10, LogEnd: 14, Probed: true, NextRecord: 10})

		r.produce(s, 5, 0)
		r.commit(s, 15)
		r.passes(1)
		r.wantOffsets(s, schema.Sample{Committed: 15, LogEnd: 19})
		r.passes(1)
		r.wantOffsets(s, schema.Sample{Committed: 15, LogEnd: 19, Probed: true, NextRecord: 15})
	})
}

func TestLongAbortedRunIsCrossed(t *testing.T) {
	onBoth(t, func(r *rig) {
		const aborted = 10
		s := r.reading(10)
		producer := kafkatest.Client(r, r.brokers, kgo.TransactionalID(kafkatest.Name("txn")))
		must.Succeed(r, producer.BeginTransaction())
		for range aborted {
			value := make([]byte, 2*maxFetch)
			_, _ = rand.Read(value)
			must.Succeed(r, producer.ProduceSync(r.Context(), &kgo.Record{Topic: s.Topic, Value: value}).FirstErr())
		}
		must.Succeed(r, producer.EndTransaction(r.Context(), kgo.TryAbort))
		r.await(s, "a probe", func(s schema.Sample) bool { return s.Probed && s.NextRecord > 10 })
		const end = 10 + aborted + 1
		r.wantOffsets(s, schema.Sample{Committed: 10, LogEnd: end, Probed: true, NextRecord: end})
	})
}

func TestProbesAreBudgetedAndShared(t *testing.T) {
	r, fake := onFake(t)
	const partitions, perPass = 30, 20
	r.config.ReadBudget, r.config.Interval = minFetch, perPass*time.Second
	r.restart()
	topic, stamp := kafkatest.CreateTopic(t, r.client, partitions, nil), time.Now().Add(-old).Truncate(time.Millisecond)
	var streams []schema.Stream
	for p := range int32(partitions) {
		for _, group := range []string{"a", "b"} {
			s := schema.Stream{Cluster: schema.DefaultCluster, Group: r.prefix + group, Topic: topic, Partition: p}
			r.commit(s, 0)
			streams = append(streams, s)
		}
		kafkatest.ProduceAt(t, r.client, topic, p, 1, stamp)
	}
	fetches := fake.Fault(kfake.Fault{Keys: only(kmsg.Fetch), Observe: true, Count: -1})
	r.passes(1)
	assert.Equal(t, perPass, fetches.Hits(), "fetches of the first pass")
	r.advance(time.Minute)
	r.passes(3)
	assert.Equal(t, partitions, fetches.Hits(), "want one fetch for each partition")
	for _, s := range streams {
		r.wantOffsets(s, schema.Sample{LogEnd: 1, Probed: true})
		r.wantBetween("OldestAt", r.last(s).OldestAt, stamp, stamp)
	}
}

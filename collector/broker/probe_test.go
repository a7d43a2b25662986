package broker

import (
	"crypto/rand"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/internal/kafkatest"
	"github.com/commitaudit/commitaudit/schema"
)

func TestTrailingMarkerIsNoRecord(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := r.stream(anHour)
		r.begin(s, 5)(kgo.TryCommit)
		r.commit(s, 5)
		r.ahead = old
		r.passes(1)
		r.wantOffsets(s, schema.Sample{Committed: 5, LogEnd: 6, ExpiringBelow: 6, Probed: true, NextRecord: 6})

		r.ahead = 0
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
		end(kgo.TryCommit)
		r.passes(1)
		r.wantOffsets(s, schema.Sample{Committed: 10, LogEnd: 14, Probed: true, NextRecord: 10})

		r.commit(s, 11)
		r.passes(1)
		r.wantOffsets(s, schema.Sample{Committed: 11, LogEnd: 14})
		r.passes(1)
		r.wantOffsets(s, schema.Sample{Committed: 11, LogEnd: 14, Probed: true, NextRecord: 11})
	})
}

func TestLongAbortedRunIsCrossedOverSeveralPasses(t *testing.T) {
	onBoth(t, func(r *rig) {
		const aborted = fetchesPerProbe + 2
		s := r.reading(10)
		producer := kafkatest.Client(r, r.brokers, kgo.TransactionalID(kafkatest.Name("txn")))
		r.must(producer.BeginTransaction())
		for range aborted {
			value := make([]byte, 2*fetchBytes)
			_, _ = rand.Read(value)
			r.must(producer.ProduceSync(r.Context(), &kgo.Record{Topic: s.Topic, Value: value}).FirstErr())
		}
		r.must(producer.EndTransaction(r.Context(), kgo.TryAbort))
		r.await(s, "a probe", func(s schema.Sample) bool { return s.Probed })
		const end = 10 + aborted + 1
		r.wantOffsets(s, schema.Sample{Committed: 10, LogEnd: end, Probed: true, NextRecord: end})
	})
}

func TestProbesAreBoundedSharedAndPrecedeWarnings(t *testing.T) {
	r, fake := onFake(t)
	const partitions = fetchesPerUpdate + 10
	topic := kafkatest.CreateTopic(t, r.client, partitions, anHour)
	var streams []schema.Stream
	for p := range int32(partitions) {
		for _, group := range []string{"a", "b"} {
			s := schema.Stream{Cluster: schema.DefaultCluster, Group: group, Topic: topic, Partition: p}
			r.commit(s, 0)
			streams = append(streams, s)
		}
		r.produce(streams[len(streams)-1], 1, old)
	}
	fetches := fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1})
	r.passes(1)
	if fetches.Hits() != fetchesPerUpdate {
		t.Errorf("the first pass made %d fetches, want %d", fetches.Hits(), fetchesPerUpdate)
	}
	for _, s := range streams {
		if got := r.last(s); got.Probed != (got.ExpiringBelow > 0) {
			t.Errorf("got %+v, want a warning only with its probe", got)
		}
	}
	r.passes(3)
	if fetches.Hits() != partitions {
		t.Errorf("got %d fetches, want one for each of %d partitions", fetches.Hits(), partitions)
	}
	for _, s := range streams {
		r.wantOffsets(s, schema.Sample{LogEnd: 1, ExpiringBelow: 1, Probed: true})
	}
}

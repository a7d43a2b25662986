package broker

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

func (r *rig) resets(s schema.Stream) []schema.LogReset {
	var resets []schema.LogReset
	for _, sample := range r.stored[s] {
		if sample.Reset != nil {
			resets = append(resets, *sample.Reset)
		}
	}
	return resets
}

// wantReset returns the time of the stream's only reset.
func (r *rig) wantReset(s schema.Stream, want schema.LogReset) int64 {
	r.Helper()
	resets := r.resets(s)
	if len(resets) == 1 {
		want.At = resets[0].At
	}
	require.Equal(r, []schema.LogReset{want}, resets, "log:\n%s", &r.log)
	return want.At
}

func TestDeletedTopicComesBack(t *testing.T)              { deletedTopicComesBack(t, false) }
func TestDeletedTopicComesBackAfterARestart(t *testing.T) { deletedTopicComesBack(t, true) }

func deletedTopicComesBack(t *testing.T, restart bool) {
	onBoth(t, func(r *rig) {
		s := r.reading(10)
		r.passes(1)
		r.deleteTopic(s)
		r.passes(2)
		want := schema.LogReset{OldEnd: 10}
		if restart {
			want.OldEnd = 0
			r.restart()
		}
		r.recreate(s)
		began := time.Now()
		r.passes(3)
		r.wantBetween("the reset", r.wantReset(s, want), began, time.Now())
		r.wantCount(s, 3)
		if first, last := r.stored[s][0], r.last(s); last.Gone != schema.TopicDeleted || last.TopicID == "" || last.TopicID == first.TopicID {
			r.Errorf("got %+v after %+v, want it gone, under a new id", last, first)
		}
	})
}

func TestTopicRecreatedBetweenPasses(t *testing.T) {
	onBoth(t, func(r *rig) {
		honest, backdated, postdated := r.reading(4), r.reading(4), r.reading(4)
		r.passes(1)
		seen := time.Unix(0, r.last(honest).At)
		for _, s := range []schema.Stream{honest, backdated, postdated} {
			r.deleteTopic(s)
			r.recreate(s)
		}
		stamp := time.Now().Truncate(time.Millisecond)
		kafkatest.ProduceAt(r, r.client, honest.Topic, 0, 15, stamp)
		r.produce(backdated, 15, time.Hour)
		r.produce(postdated, 15, -time.Minute)
		r.commit(honest, 4)
		began := time.Now()
		r.passes(2)
		want := schema.LogReset{OldEnd: 10}
		r.wantBetween("an honest reset", r.wantReset(honest, want), stamp, stamp)
		r.wantBetween("a backdated reset", r.wantReset(backdated, want), seen, seen)
		r.wantBetween("a postdated reset", r.wantReset(postdated, want), began, time.Now())
		r.wantOffsets(backdated, schema.Sample{Gone: schema.TopicDeleted, LogEnd: 15})
		r.wantOffsets(honest, schema.Sample{Committed: 4, LogEnd: 15, Probed: true, NextRecord: 4})
		r.wantBetween("the new record at the commit", r.last(honest).OldestAt, stamp, stamp)
	})
}

func TestRealTruncation(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Dedicated(t, kafkatest.Options{})
	r := newRig(t, broker.Brokers())
	// The offsets topic does not exist yet, so the commit feed will be able to read all of it.
	r.passes(1)
	s, intact := r.stream(nil), r.reading(10)
	r.produce(s, 7, 0)
	r.produce(s, 3, 0)
	r.commit(s, 9)
	r.commit(s, 8)
	r.commit(s, 10)
	r.passes(1)
	r.wantCommits(s, "9* 8* 10*")

	broker.Truncate(t, s.Topic, 0, 7)
	stamp := time.Now().Truncate(time.Millisecond)
	kafkatest.ProduceAt(t, kafkatest.Client(t, r.brokers), s.Topic, 0, 5, stamp)
	r.await(s, "the new log", func(s schema.Sample) bool { return s.LogEnd == 12 })
	r.await(intact, "a new epoch", func(s schema.Sample) bool { return s.LeaderEpoch > 0 })
	r.awaitFeed()
	r.wantBetween("the reset", r.wantReset(s, schema.LogReset{From: 7, OldEnd: 10, Truncated: true}), stamp, stamp)
	r.wantCommits(s, "9* 8* 10*")
	assert.Nil(t, r.resets(intact), "a log that kept its records")
}

func TestNewLeaderWithALowWatermarkChangesOnlyTheEpoch(t *testing.T) {
	r, fake := onFake(t)
	s := r.reading(10)
	r.passes(1)
	must.Succeed(r, fake.MoveTopicPartition(s.Topic, 0, (fake.LeaderFor(s.Topic, 0)+1)%3))
	var dips atomic.Int32
	fake.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		if request.(*kmsg.ListOffsetsRequest).Topics[0].Partitions[0].Timestamp != logEnd {
			return nil, nil, false
		}
		dips.Add(1)
		response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
		response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: s.Topic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Offset: 6}}}}
		return response, nil, true
	})
	r.await(s, "the new epoch", func(s schema.Sample) bool { return s.LeaderEpoch == 1 })
	r.passes(3)
	r.wantCount(s, 2)
	if got := r.last(s); dips.Load() == 0 || got.Reset != nil || got.LogEnd != 10 || got.LastStable != 10 {
		t.Errorf("got %+v after %d low ends", got, dips.Load())
	}
}

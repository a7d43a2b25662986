package broker

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/internal/kafkatest"
	"github.com/commitaudit/commitaudit/schema"
)

func TestRecordsDeletedPastTheCommit(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := r.stream(map[string]string{"retention.bytes": "5000000"})
		r.produce(s, 10, 0)
		r.commit(s, 3)
		r.deleteBelow(s, 8)
		began := time.Now().UnixNano()
		r.passes(1)
		got := r.last(s)
		want := schema.Sample{
			Stream: s, At: got.At, Committed: 3, LogStart: 8, LogEnd: 10, GroupEmpty: true,
			RetentionMs: (7 * 24 * time.Hour).Milliseconds(), RetentionBytes: 5000000,
		}
		if got != want || got.At < began || got.At > time.Now().UnixNano() {
			r.Errorf("\n got %+v\nwant %+v", got, want)
		}
	})
}

func TestOnlyChangesAreSampled(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := r.reading(10)
		r.passes(4)
		r.wantCount(s, 1)
		r.produce(s, 5, 0)
		r.commit(s, 15)
		r.passes(4)
		r.wantCount(s, 2)
		r.wantOffsets(s, schema.Sample{Committed: 15, LogEnd: 15})
	})
}

func TestNoCommitIsNotOffsetZero(t *testing.T) {
	onBoth(t, func(r *rig) {
		none := r.reading(-1)
		zero := none
		zero.Partition = 1
		r.commit(zero, 0)
		r.passes(2)
		r.wantCount(none, 0)
		r.wantCount(zero, 1)
	})
}

func TestGoneIsSaidOnce(t *testing.T) {
	onBoth(t, func(r *rig) {
		group, offset, topic, stays := r.reading(10), r.reading(10), r.reading(10), r.reading(10)
		r.passes(1)
		r.deleteGroup(group)
		deleted, err := r.admin.DeleteOffsets(r.Context(), offset.Group, kadm.TopicsSet{offset.Topic: {0: {}}})
		r.must(err, deleted.Error())
		_, err = r.admin.DeleteTopic(r.Context(), topic.Topic)
		r.must(err)
		r.await(topic, "the topic's offset to go", func(s schema.Sample) bool { return s.Gone })
		r.passes(2)
		for _, s := range []schema.Stream{group, offset, topic} {
			r.wantCount(s, 2)
			if got := r.last(s); got != (schema.Sample{Stream: s, At: got.At, Gone: true}) || got.At == 0 {
				r.Errorf("got %+v, want only Gone and At", got)
			}
		}
		r.wantCount(stays, 1)

		r.commit(group, 10)
		r.passes(1)
		r.wantOffsets(group, schema.Sample{Committed: 10, LogEnd: 10})
	})
}

func TestAskingAboutKnownStreamsCreatesNothing(t *testing.T) {
	onBoth(t, func(r *rig) {
		live := r.reading(10)
		vanished := schema.Stream{Cluster: schema.DefaultCluster, Group: kafkatest.Name("group"), Topic: kafkatest.Name("topic")}
		elsewhere := vanished
		elsewhere.Cluster = "other"
		r.restart(live, vanished, elsewhere)
		r.passes(3)
		r.wantCount(vanished, 1)
		r.wantOffsets(vanished, schema.Sample{Gone: true})
		r.wantOffsets(live, schema.Sample{Committed: 10, LogEnd: 10})
		r.wantCount(elsewhere, 0)

		// The broker does create a topic for a client that lets it, and in the order of asking.
		control := kafkatest.Name("topic")
		kafkatest.Produce(r, kafkatest.Client(r, r.brokers, kgo.AllowAutoTopicCreation()), control, 0, 1)
		topics, err := kadm.NewClient(kafkatest.Client(r, r.brokers)).ListTopics(r.Context())
		r.must(err)
		groups, err := r.admin.ListGroups(r.Context())
		r.must(err)
		if !topics.Has(control) || topics.Has(vanished.Topic) || slices.Contains(groups.Groups(), vanished.Group) {
			r.Errorf("want %s and nothing of %v, got %v and %v", control, vanished, topics.Names(), groups.Groups())
		}
	})
}

func TestEveryGroupProtocol(t *testing.T) {
	r := onKafka(t)
	shared := r.stream(nil)
	kafkatest.Client(t, r.brokers, kgo.ShareGroup(shared.Group), kgo.ConsumeTopics(shared.Topic))
	awaitType := func(group, groupType string) {
		kafkatest.Eventually(t, "a "+groupType+" group", func() bool {
			groups, _ := r.admin.ListGroups(t.Context())
			return groups[group].GroupType == groupType
		})
	}
	awaitType(shared.Group, "share")

	for groupType, opts := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
		s := r.stream(nil)
		r.produce(s, 10, 0)
		consumer := kafkatest.Client(t, r.brokers,
			append(opts, kgo.ConsumerGroup(s.Group), kgo.ConsumeTopics(s.Topic), kgo.DisableAutoCommit())...)
		polled := consumer.PollRecords(t.Context(), 1)
		r.must(polled.Err(), consumer.CommitRecords(t.Context(), polled.Records()...))
		awaitType(s.Group, groupType)
		r.passes(1)
		if got := r.last(s); got.Committed != 1 || got.GroupEmpty {
			t.Errorf("%s: got %+v, want commit 1 and a member", groupType, got)
		}
		consumer.Close()
		r.await(s, "an empty group", func(s schema.Sample) bool { return s.GroupEmpty })
	}
	r.wantCount(shared, 0)
	if r.log.Len() > 0 {
		t.Errorf("a healthy cluster caused warnings:\n%s", &r.log)
	}
}

func TestRunSamplesAtOnceAndEndsWithItsContext(t *testing.T) {
	r, _ := onFake(t)
	s := r.reading(4)
	w, err := New(Config{Brokers: r.brokers, Interval: time.Hour})
	r.must(err)
	defer w.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	r.must(w.Run(ctx, sinkFunc(func(batch schema.Batch) error {
		r.stored[s] = batch.Samples
		cancel()
		return nil
	})))
	r.wantOffsets(s, schema.Sample{Committed: 4, LogEnd: 10})
}

func TestClusterID(t *testing.T) {
	onBoth(t, func(r *rig) {
		metadata, err := r.admin.BrokerMetadata(r.Context())
		r.must(err)
		if id, err := r.watcher.ClusterID(r.Context()); id == "" || id != metadata.Cluster {
			r.Errorf("got %q, %v; want %q", id, err, metadata.Cluster)
		}
	})
}

func TestBadConfig(t *testing.T) {
	for _, cfg := range []Config{{}, {Brokers: []string{"127.0.0.1:port"}}, {Brokers: []string{"127.0.0.1"}, Interval: -1}} {
		if _, err := New(cfg); err == nil {
			t.Errorf("%+v was accepted", cfg)
		}
	}
}

package broker

import (
	"context"
	"encoding/base64"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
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
		topics, err := r.admin.ListTopics(r.Context(), s.Topic)
		must.Succeed(r, err)
		id := topics[s.Topic].ID
		want := schema.Sample{
			Stream: s, At: got.At, Committed: 3, LogStart: 8, LastStable: 10, LogEnd: 10, Members: schema.Manual,
			TopicID: base64.RawURLEncoding.EncodeToString(id[:]), WaitingSince: got.At,
			Settings: &schema.TopicSettings{Retention: 7 * day, RetentionBytes: 5000000}, Ages: []schema.AgeBoundary{{Age: 7 * day}},
			LogBytes: got.LogBytes, OffsetsExpireAt: got.OffsetsExpireAt,
		}
		assert.Equal(r, want, got)
		assert.WithinRange(r, time.Unix(0, got.At), time.Unix(0, began), time.Now())
		assert.NotZero(r, got.LogBytes)
	})
}

func TestIdleClusterAddsOnlyTheWatchReport(t *testing.T) {
	onBoth(t, func(r *rig) {
		s := r.reading(10)
		r.passes(1)
		for range 60 {
			r.advance(5 * time.Second)
			r.passes(1)
		}
		r.wantCount(s, 1)
		// Twelve passes take a little more than a minute.
		if n, last := len(r.evidence.WatchReports), r.report(); n < 5 || n > 7 || last.OffsetsRetention != 7*day || last.ClusterID == "" || last.Problems != nil {
			r.Errorf("got %+v, want one a minute", r.evidence.WatchReports)
		}
	})
}

func TestNameAndWatchesChooseTheStreams(t *testing.T) {
	r, _ := onFake(t)
	watched, excluded := r.reading(10), r.reading(10)
	r.config.Name, r.config.Watches = "east", func(_, topic string) bool { return topic == watched.Topic }
	r.stored[excluded] = []schema.Sample{{Stream: excluded, At: 1}}
	r.restart()
	r.passes(2)
	watched.Cluster = "east"
	if got := r.evidence.Samples; len(got) != 1 || got[0].Stream != watched || r.report().Cluster != "east" {
		t.Errorf("got %+v, want only %v", got, watched)
	}
}

func TestWaitingRecordIsToldOfEverMoreRarely(t *testing.T) {
	r, _ := onFake(t)
	r.config.Interval = 5 * time.Second
	r.restart()
	s, base := r.reading(4), time.Now()
	for pass := range 40 {
		r.passAt(base.Add(time.Duration(pass) * 5 * time.Second))
	}
	var got []int64
	for _, sample := range r.stored[s] {
		got = append(got, (sample.At-sample.WaitingSince)/int64(5*time.Second))
	}
	assert.Equal(t, []int64{0, 1, 2, 3, 4, 5, 7, 9, 12, 15, 19, 24, 30, 38}, got, "the passes that told")
}

func TestRatesAndTheAgeOfAMovingConsumer(t *testing.T) {
	r, _ := onFake(t)
	s, base := r.reading(10), time.Now()
	at := func(seconds int) time.Time { return base.Add(time.Duration(seconds) * time.Second) }
	r.passAt(base)
	for i := 1; i <= 60; i++ {
		r.produce(s, 20, 0)
		r.commit(s, int64(10+5*i))
		r.passAt(at(10 * i))
	}
	// Offset 310 was the 301st at two a second.
	got := r.last(s)
	if !got.Rated || got.AppendRate != 2 || got.CommitRate != 0.5 || got.Probed || r.stored[s][1].Rated {
		t.Errorf("got %+v, want rates of 2 and 0.5, and no probe", got)
	}
	r.wantBetween("OldestAt", got.OldestAt, at(150), at(151))

	r.commit(s, 1210)
	for i := 61; i < 120; i++ {
		r.passAt(at(10 * i))
	}
	r.wantCount(s, 64)
	if got := r.last(s); !got.Rated || got.AppendRate != 0 || got.CommitRate != 0 || got.OldestAt != 0 {
		t.Errorf("got %+v, want a stream at rest", got)
	}
}

func TestRatesOutlastARestartUntilMeasuredAgain(t *testing.T) {
	r, _ := onFake(t)
	s := r.reading(4)
	r.passes(1)
	r.advance(ratePeriod / 2)
	r.produce(s, 60, 0)
	r.passes(1)
	before := r.last(s)
	r.restart()
	r.produce(s, 1, 0)
	r.passes(1)
	if got := r.last(s); got.LogEnd != 71 || !got.Rated || got.AppendRate != before.AppendRate || got.AppendRate == 0 {
		t.Errorf("got %+v, want the rates of %+v", got, before)
	}
	r.advance(ratePeriod / 2)
	r.passes(1)
	assert.True(t, r.last(s).Rated)
	assert.Zero(t, r.last(s).AppendRate, "want a log at rest")
}

func TestRestartRepeatsNothing(t *testing.T) {
	onBoth(t, func(r *rig) {
		idle, waiting, marker, moved, deleted := r.reading(10), r.reading(4), r.stream(anHour), r.reading(10), r.reading(10)
		r.begin(marker, 5)(kgo.TryCommit)
		r.commit(marker, 5)
		r.passes(1)
		r.advance(old)
		r.passes(2)
		before, since := len(r.evidence.Samples), r.last(waiting).WaitingSince
		r.commit(moved, 7)
		r.deleteGroup(deleted)
		r.restart()
		r.passes(1)
		r.wantCommits(moved, "7*")
		r.wantCommits(deleted, "deleted")
		assert.Len(r, r.evidence.Samples[before:], 2, "want only the two changes")
		r.advance(old)
		r.passes(1)
		r.wantCount(idle, 1)
		if got := r.last(waiting); got.WaitingSince != since || !got.Probed || got.At-since < int64(2*old) {
			r.Errorf("got %+v, want it still waiting since %d", got, since)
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
		must.Succeed(r, errors.Join(err, deleted.Error()))
		r.deleteTopic(topic)
		r.passes(3)
		for s, want := range map[schema.Stream]schema.Sample{
			group: {Gone: schema.OffsetsDeleted, LogEnd: 10}, offset: {Gone: schema.OffsetsDeleted, LogEnd: 10}, topic: {Gone: schema.TopicDeleted},
		} {
			r.wantCount(s, 2)
			r.wantOffsets(s, want)
		}
		r.wantCount(stays, 1)
		assert.Empty(r, r.log.String(), "deletions caused warnings")

		r.commit(group, 10)
		r.passes(1)
		r.wantOffsets(group, schema.Sample{Committed: 10, LogEnd: 10})

		r.advance(keepGone)
		r.passes(1)
		assert.Len(r, r.watcher.streams, 2, "want the two that live")
		assert.Len(r, r.watcher.logs, 2)
	})
}

func TestAskingAboutKnownStreamsCreatesNothing(t *testing.T) {
	onBoth(t, func(r *rig) {
		live := r.reading(10)
		vanished := schema.Stream{Cluster: schema.DefaultCluster, Group: kafkatest.Name(r.prefix), Topic: kafkatest.Name("topic")}
		elsewhere := vanished
		elsewhere.Cluster = "other"
		r.config.Known = []schema.Sample{{Stream: vanished, At: 1}, {Stream: elsewhere, At: 1}}
		r.restart()
		r.passes(3)
		r.wantCount(vanished, 1)
		r.wantOffsets(vanished, schema.Sample{Gone: schema.TopicDeleted})
		r.wantOffsets(live, schema.Sample{Committed: 10, LogEnd: 10})
		r.wantCount(elsewhere, 0)

		// The broker does create a topic for a client that lets it, and in the order of asking.
		control := kafkatest.Name("topic")
		creator := kafkatest.Client(r, r.brokers, kgo.AllowAutoTopicCreation(), kgo.UnknownTopicRetries(-1))
		kafkatest.Produce(r, creator, control, 0, 1)
		topics, err := kadm.NewClient(kafkatest.Client(r, r.brokers)).ListTopics(r.Context())
		must.Succeed(r, err)
		groups, err := r.admin.ListGroups(r.Context())
		must.Succeed(r, err)
		assert.Contains(r, topics.Names(), control)
		assert.False(r, topics.Has(vanished.Topic), "the topic came back")
		assert.NotContains(r, groups.Groups(), vanished.Group)
	})
}

func TestShareGroupsAreLeftAlone(t *testing.T) {
	r := onKafka(t)
	r.awaitFeed()
	shared := r.stream(nil)
	kafkatest.Client(t, r.brokers, kgo.ShareGroup(shared.Group), kgo.ConsumeTopics(shared.Topic))
	kafkatest.Eventually(t, "a share group", func() bool {
		groups, _ := r.admin.ListGroups(t.Context())
		return groups[shared.Group].GroupType == "share"
	})
	r.passes(2)
	r.wantCount(shared, 0)
	assert.Empty(t, r.log.String())
	assert.True(t, r.report().SeesEveryCommit, "its records disturbed the commit feed")
}

func TestRunSamplesAtOnceAndEndsWithItsContext(t *testing.T) {
	r, _ := onFake(t)
	s := r.reading(4)
	w, err := New(Config{Brokers: r.brokers, Interval: time.Hour})
	must.Succeed(r, err)
	defer w.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must.Succeed(r, w.Run(ctx, sinkFunc(func(batch schema.Batch) error {
		r.stored[s] = batch.Samples
		cancel()
		return nil
	})))
	r.wantOffsets(s, schema.Sample{Committed: 4, LogEnd: 10, Probed: true, NextRecord: 4})
}

func TestClusterID(t *testing.T) {
	onBoth(t, func(r *rig) {
		metadata, err := r.admin.BrokerMetadata(r.Context())
		must.Succeed(r, err)
		if id, err := r.watcher.clusterID(r.Context()); id == "" || id != metadata.Cluster {
			r.Errorf("got %q, %v; want %q", id, err, metadata.Cluster)
		}
	})
}

func TestBadConfig(t *testing.T) {
	for _, cfg := range []Config{{}, {Brokers: []string{"127.0.0.1:port"}}, {Brokers: []string{"127.0.0.1"}, Interval: -1}, {Brokers: []string{"127.0.0.1"}, ReadBudget: -1}} {
		_, err := New(cfg)
		assert.Error(t, err, "%+v was accepted", cfg)
	}
}

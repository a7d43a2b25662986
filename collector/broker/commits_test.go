package broker

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestEveryFallIsSeenWithWhoMadeIt(t *testing.T) {
	t.Parallel()
	for protocol, opts := range protocols {
		t.Run(protocol, func(t *testing.T) {
			r := onKafka(t)
			s := r.stream(nil)
			r.produce(s, 30, 0)
			// This member is there before the commit feed begins.
			first := r.join(s, opts...)
			r.commitAs(first, s, 1)
			r.awaitFeed()

			began := time.Now()
			r.commitAs(first, s, 20, 10, 21, 21)
			first.Close()
			r.commit(s, 5)
			second := r.join(s, opts...)
			r.commitAs(second, s, 6, 7, 8, 9)
			second.Close()
			r.commit(s, 30)
			ended := time.Now()
			r.passes(3)
			r.wantCommits(s, "20 10 21 5* 6 9 30*")
			for _, c := range r.last(s).Commits {
				r.wantBetween("a commit", c.At, began, ended)
			}
			assert.Empty(t, r.log.String(), "a healthy cluster caused warnings")
		})
	}
}

func TestPollingCallsACommitMemberlessAfterTwoEmptyPasses(t *testing.T) {
	r, _ := onFake(t)
	s := r.reading(1)
	member := r.join(s)
	r.passes(1)
	r.commitAs(member, s, 8, 2, 5)
	member.Close()
	r.passes(1)
	r.commit(s, 3)
	r.passes(1)
	r.wantCommits(s, "5 3*")
	assert.False(t, r.report().SeesEveryCommit, "want polling")
	assert.Nil(t, r.report().Problems)
}

func TestMembersAndOwner(t *testing.T) {
	t.Parallel()
	for protocol, opts := range protocols {
		t.Run(protocol, func(t *testing.T) {
			onBoth(t, func(r *rig) {
				s, retired := r.reading(10), r.reading(10)
				retired.Group = s.Group
				r.commit(retired, 10)
				want := func(s schema.Stream, members schema.Members, owner string) {
					r.Helper()
					r.await(s, string(members), func(s schema.Sample) bool { return s.Members == members && s.Owner.ClientID == owner })
					if got := r.last(s); (got.OffsetsExpireAt == 0) != (members == schema.Subscribed) || owner != "" && !strings.HasPrefix(got.Owner.Host, "127.0.0.1") {
						r.Errorf("%s: got %+v", members, got)
					}
				}
				want(s, schema.Manual, "")
				member := r.join(s, append(opts, kgo.ClientID("worker-1"))...)
				want(s, schema.Subscribed, "worker-1")
				want(retired, schema.Retired, "")
				member.Close()
				want(s, schema.NoMembers, "")
			})
		})
	}
}

// commitInTransaction returns the function that ends the transaction, and waits for its marker.
func (r *rig) commitInTransaction(s schema.Stream, at int64) func(commit bool) {
	id := kafkatest.Name("txn")
	// Later versions would move the producer's epoch on by themselves.
	producer := kafkatest.Client(r, r.brokers, kgo.TransactionalID(id), kgo.MaxVersions(kversion.V3_6_0()))
	pid, epoch, err := producer.ProducerID(r.Context())
	must.Succeed(r, err)
	added, err := (&kmsg.AddOffsetsToTxnRequest{TransactionalID: id, ProducerID: pid, ProducerEpoch: epoch, Group: s.Group}).RequestWith(r.Context(), producer)
	must.Succeed(r, err)
	committed, err := (&kmsg.TxnOffsetCommitRequest{
		TransactionalID: id, ProducerID: pid, ProducerEpoch: epoch, Group: s.Group, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: s.Topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: at, LeaderEpoch: -1}}}},
	}).RequestWith(r.Context(), producer)
	must.Succeed(r, err)
	must.Succeed(r, errors.Join(kerr.ErrorForCode(added.ErrorCode), kerr.ErrorForCode(committed.Topics[0].Partitions[0].ErrorCode)))
	return func(commit bool) {
		ended, err := (&kmsg.EndTxnRequest{TransactionalID: id, ProducerID: pid, ProducerEpoch: epoch, Commit: commit}).RequestWith(r.Context(), producer)
		must.Succeed(r, err)
		must.Succeed(r, kerr.ErrorForCode(ended.ErrorCode))
		kafkatest.Eventually(r, "the marker", func() bool {
			described, _ := r.admin.DescribeTransactions(r.Context(), id)
			return strings.HasPrefix(described[id].State, "Complete")
		})
	}
}

func TestTransactionalCommitsCountOnlyOnceCommitted(t *testing.T) {
	r := onKafka(t)
	s, bystander := r.reading(1), r.reading(1)
	r.awaitFeed()
	end := r.commitInTransaction(s, 9)
	r.commit(bystander, 5)
	r.commit(bystander, 3)
	r.passes(1)
	r.wantCommits(bystander, "5* 3*")
	end(false)
	r.commitInTransaction(s, 4)(true)

	end = r.commitInTransaction(s, 5)
	r.commit(s, 7)
	end(true)
	r.passes(4)
	r.wantCommits(s, "4* 7*")
	stored, err := r.admin.FetchOffsets(t.Context(), s.Group)
	require.NoError(t, err)
	assert.EqualValues(t, 7, stored[s.Topic][0].At)
}

func TestTombstoneBetweenPassesIsNoRewind(t *testing.T) {
	r := onKafka(t)
	s := r.reading(5)
	r.awaitFeed()
	r.commit(s, 9)
	r.deleteGroup(s)
	r.commit(s, 2)
	r.passes(3)
	r.wantCommits(s, "9* deleted 2*")
}

func TestCommitsThatRaceThePassesKeepTheirOrder(t *testing.T) {
	r := onKafka(t)
	s := r.stream(nil)
	r.produce(s, 1000, 0)
	r.commit(s, 0)
	r.awaitFeed()
	// Every commit turns around, so none may be left out.
	var ledger []string
	done := make(chan error, 1)
	go func() {
		var err error
		for i := int64(1); i <= 200 && err == nil; i++ {
			at := i + i%2*500
			ledger = append(ledger, fmt.Sprint(at, "*"))
			err = r.admin.CommitAllOffsets(t.Context(), s.Group, offsets(s, at))
		}
		done <- err
	}()
	for len(done) == 0 {
		r.passes(1)
	}
	must.Succeed(r, <-done)
	r.passes(3)
	r.wantCommits(s, strings.Join(ledger, " "))
}

func TestBrokenFeedInventsNoFall(t *testing.T) {
	r := onKafka(t)
	s := r.reading(1)
	r.awaitFeed()
	r.commit(s, 2)
	r.passes(1)
	r.watcher.feed.cancel()
	for e := range r.watcher.feed.entries {
		// Other tests write to the same offsets topic.
		assert.NotEqual(t, s.Group, e.group, "an entry was left over")
	}
	r.commit(s, 3)
	r.commit(s, 4)
	r.passes(1)
	assert.False(t, r.report().SeesEveryCommit, "the watch report hides the gap")
	r.passes(1)
	r.commit(s, 6)
	r.commit(s, 5)
	r.passes(3)
	r.wantCommits(s, "2* 4* 6* 5*")
}

func TestCommitTimesAreOnTheWatchersClock(t *testing.T) {
	t.Parallel()
	for _, skew := range []time.Duration{time.Hour, -time.Hour} {
		r := newRig(t, kafkatest.Brokers(t))
		r.advance(-skew)
		s := r.reading(1)
		r.awaitFeed()
		began := time.Now()
		r.commit(s, 2)
		r.passes(1)
		r.wantBetween("the commit", r.last(s).Commits[0].At, began.Add(-skew), time.Now().Add(-skew))
		assert.InDelta(t, skew, r.report().BrokerAhead, float64(time.Since(began)+2*time.Millisecond))
	}
}

func TestFreshAndAdded(t *testing.T) {
	onBoth(t, func(r *rig) {
		found := r.reading(10)
		r.passes(1)
		newGroup, untouched, added := r.reading(10), found, found
		untouched.Partition, added.Partition = 1, 2
		grown, err := r.admin.CreatePartitions(r.Context(), 1, found.Topic)
		must.Succeed(r, errors.Join(err, grown.Error()))
		kafkatest.Eventually(r, "the partition", func() bool {
			return r.admin.CommitAllOffsets(r.Context(), added.Group, offsets(added, 0)) == nil
		})
		r.commit(untouched, 0)
		r.await(added, "its sample", func(schema.Sample) bool { return true })
		late := added
		late.Group = newGroup.Group
		r.commit(late, 0)
		r.passes(1)
		for s, want := range map[schema.Stream][2]bool{
			found: {}, newGroup: {true, false}, untouched: {true, false}, added: {true, true}, late: {true, false},
		} {
			if got := r.stored[s][0]; [2]bool{got.Fresh, got.Added} != want || got.Fresh != (len(got.Commits) == 1) {
				r.Errorf("got %+v, want Fresh and Added to be %v", got, want)
			}
		}
	})
}

func TestCommitBeyondTheEndNeedsTwoPasses(t *testing.T) {
	onBoth(t, func(r *rig) {
		s, raced := r.reading(10), r.reading(10)
		r.passes(1)
		r.commit(s, 50)
		r.commit(raced, 12)
		r.passes(1)
		r.wantCount(s, 1)
		r.produce(raced, 2, 0)
		r.passes(2)
		r.wantOffsets(s, schema.Sample{Committed: 50, LogEnd: 10})
		r.wantCommits(s, "50*")
		r.wantCount(raced, 2)
		r.wantOffsets(raced, schema.Sample{Committed: 12, LogEnd: 12})
	})
}

func FuzzDecode(f *testing.F) {
	key := kmsg.OffsetCommitKey{Version: 1, Group: "g", Topic: "t", Partition: 3}
	value := kmsg.OffsetCommitValue{Version: 3, Offset: 7}
	f.Add(key.AppendTo(nil), value.AppendTo(nil))
	f.Add(key.AppendTo(nil)[:5], value.AppendTo(nil))
	f.Add(key.AppendTo(nil), []byte{0, 3})
	f.Add([]byte{0, 99, 0, 1, 'g'}, []byte{0, 0})
	f.Fuzz(func(t *testing.T, keyBytes, valueBytes []byte) {
		var key kmsg.OffsetCommitKey
		var value kmsg.OffsetCommitValue
		isCommit := key.ReadFrom(keyBytes) == nil && (key.Version == 0 || key.Version == 1) && (valueBytes == nil || value.ReadFrom(valueBytes) == nil)
		e := decode(&kgo.Record{Key: keyBytes, Value: valueBytes})
		if (e.kind == offsetCommit) != isCommit || isCommit && (e.group != key.Group || e.partition != partition{key.Topic, key.Partition}) {
			t.Errorf("got %+v from %+v and %+v", e, key, value)
		}
	})
}

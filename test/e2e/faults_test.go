package e2e

import (
	"context"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
)

var eagerTimer = kgo.AutoCommitInterval(200 * time.Millisecond)

var commitFaults = []incident{{
	name: "auto-commit with a worker pool",
	play: func(s *staging) {
		s.produce(10)
		m := s.joinAutoCommitting(eagerTimer).poll(0, 9)
		m.take(1)
		m.awaitCommit(10).done(0, 4).crash()
	},
	want: []string{"early_commit 0-4 warning confirmed commit_before_process", "lost 5-9 critical probable commit_before_process"},
}, {
	name: "a timer commits what was only delivered",
	play: func(s *staging) {
		s.history(7)
		s.produce(1)
		s.joinAutoCommitting(eagerTimer, kgo.GreedyAutoCommit()).poll(7, 7).awaitCommit(8).crash()
	},
	want: []string{"lost 7 critical probable commit_before_process"},
}, {
	name: "the read call commits before it returns",
	play: func(s *staging) {
		s.produce(8)
		s.join().consume(0, 5).commit(7).poll(6, 6).done(6, 6).commit(8).poll(7, 7).crash()
	},
	want: []string{"early_commit 6 warning confirmed commit_before_handover", "lost 7 critical probable commit_before_handover"},
}, {
	name: "the highest finished offset is committed",
	play: func(s *staging) {
		s.produce(3)
		s.join().poll(0, 2).done(0, 0).done(2, 2).commit(3).crash()
	},
	want: []string{"lost 1 critical probable highest_offset_wins"},
}, {
	name: "closing commits the read position",
	play: func(s *staging) {
		s.produce(15)
		commitAll := kgo.OnPartitionsRevoked(func(ctx context.Context, client *kgo.Client, _ map[string][]int32) {
			assert.NoError(s.t, client.CommitUncommittedOffsets(ctx))
		})
		s.join(commitAll).poll(0, 9).done(0, 3).close()
		s.join().consume(10, 14)
	},
	want: []string{"lost 4-9 critical confirmed commit_before_process"},
}, {
	name: "a failure is swallowed",
	play: func(s *staging) {
		s.produce(6)
		s.join().consume(0, 3).poll(4, 4).end(schema.Failed, 4, 4).consume(5, 5)
	},
	want: []string{"lost 4 critical confirmed swallowed_failure"},
}, {
	name: "a dead letter is refused",
	play: func(s *staging) {
		const limit = 1024
		deadLetters := kafkatest.CreateTopic(s.t, s.client, 1, map[string]string{"max.message.bytes": "1024"})
		producer := kafkatest.Client(s.t, s.brokers, kgo.ProducerBatchCompression(kgo.NoCompression()))
		s.produce(5)
		m := s.join().consume(0, 2)
		for i, size := range []int{limit / 2, limit * 2} {
			offset := int64(3 + i)
			m.poll(offset, offset).end(schema.Failed, offset, offset)
			err := producer.ProduceSync(s.t.Context(), &kgo.Record{Topic: deadLetters, Value: make([]byte, size)}).FirstErr()
			m.kafka.Forwarded(&kgo.Record{Topic: s.topic, Offset: offset}, schema.DeadLettered, recorder.Copy{}, err)
			m.commit(offset + 1)
		}
	},
	want: []string{"lost 4 critical confirmed dead_letter_failed"},
}, {
	name: "the database rolls back after the commit",
	play: func(s *staging) {
		s.produce(5)
		s.join().consume(0, 3).poll(4, 4).commit(5).end(schema.RolledBack, 4, 4)
	},
	want: []string{"lost 4 critical confirmed swallowed_failure"},
}, {
	name: "a loss is replayed",
	play: func(s *staging) {
		s.produce(5)
		m := s.join().consume(0, 3).poll(4, 4).end(schema.Failed, 4, 4).commit(5)
		s.awaitFindings("lost 4 critical confirmed swallowed_failure")
		m.seek(4).consume(4, 4)
	},
	want: []string{"lost 4 critical confirmed swallowed_failure recovered"},
}}

var repeatFaults = []incident{{
	name: "the last processed offset is committed",
	play: func(s *staging) {
		s.produce(10)
		s.join().poll(0, 9).done(0, 9).commit(9).close()
		s.join().poll(9, 9).done(9, 9).commit(9)
	},
	want: []string{"duplicate 9 warning confirmed off_by_one_commit", "stalled 9 warning confirmed off_by_one_commit"},
}, {
	name: "a stale commit lands last",
	play: func(s *staging) {
		s.produce(20)
		s.join().consume(0, 19).commit(10).close()
		s.join().consume(10, 19)
	},
	want: []string{"rewind 10-19 warning confirmed stale_commit", "duplicate 10-19 warning confirmed rewind"},
}, {
	name: "a zombie works on after the handover",
	play: func(s *staging) {
		s.produce(10)
		zombie := s.join().consume(0, 4).poll(5, 9)
		zombie.kafka.LeaveGroup()
		zombie.flush()
		owner := s.join().poll(5, 9)
		zombie.done(5, 9)
		owner.done(5, 9).commit(10)
	},
	want: []string{"concurrent_owners 5-9 warning probable zombie", "duplicate 5-9 warning confirmed rebalance"},
}}

var stallFaults = []incident{{
	name: "each batch ends in an eviction",
	play: func(s *staging) {
		s.produce(20)
		m := s.join(kgo.BlockRebalanceOnPoll(), kgo.HeartbeatInterval(500*time.Millisecond)).consume(0, 9)
		for range 3 {
			require.ErrorIs(s.t, m.poll(10, 19).evict().done(10, 19).tryCommit(20), kerr.UnknownMemberID)
			m.kafka.AllowRebalance()
		}
	},
	want: []string{"stalled 10-19 warning confirmed eviction_loop", "duplicate 10-19 warning confirmed failed_commit"},
}, {
	name: "work goes on without commits",
	play: func(s *staging) {
		s.produce(20)
		s.join().consume(0, 9).poll(10, 19).done(10, 19)
	},
	want: []string{"stalled 10-19 warning confirmed commits_stopped"},
}, {
	name: "one record keeps failing",
	play: func(s *staging) {
		s.produce(20)
		s.join().consume(0, 9).poll(10, 10).end(schema.Failed, 10, 10).end(schema.Failed, 10, 10)
	},
	want: []string{"stalled 10-19 warning confirmed failing_record"},
}, {
	name: "a member stops polling",
	play: func(s *staging) {
		s.produce(20)
		s.join().consume(0, 9)
	},
	want: []string{"stalled 10-19 warning confirmed no_progress"},
}}

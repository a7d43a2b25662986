package e2e

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// wantSkipped adds to the verdict a skip whose end only the run decides.
func (s *staging) wantSkipped(start, end int64, how string) {
	skipped := fmt.Sprint("skipped ", schema.Range{Start: uint64(start), End: uint64(end)}, " ", how)
	s.incident.want = append([]string{skipped}, s.incident.want...)
}

// awaitExpiry waits for Kafka to forget the group's offsets, and for the watcher to see that.
func (s *staging) awaitExpiry() {
	s.t.Helper()
	rig.Await(s.t, "the offsets to expire", func() string {
		streams := s.coverage(s.site.findings(s.t))
		return rig.Unless(streams[0].Position.Gone == schema.OffsetsExpired, streams[0].Position)
	})
}

func clientJump(s *staging) {
	s.produce(10)
	s.join().poll(0, 4).done(0, 4).seek(9).consume(9, 9)
}

func resetForward(options ...kgo.Opt) func(*staging) {
	return func(s *staging) {
		s.history(10, options...)
		s.produce(50)
		s.awaitWatcher()
		s.moveOffset(50)
		s.awaitWatcher()
		s.join(options...).consume(50, 59)
	}
}

var skipFaults = []incident{{
	name: "the client jumps over records",
	play: clientJump,
	want: []string{"skipped 5-8 critical confirmed client_jump"},
}, {
	name: "a client whose clock is minutes ahead jumps",
	play: func(s *staging) {
		s.produce(10)
		s.join().setClock(5*time.Minute).poll(0, 4).done(0, 4).seek(9).consume(9, 9)
	},
	want: []string{"skipped 5-8 critical confirmed client_jump"},
}, {
	name: "an operator moves the offset forward", policy: patient,
	play: resetForward(),
	want: []string{"skipped 10-49 critical confirmed operator_reset"},
}, {
	name: "offsets expire and the group starts at the end", cluster: fragile, policy: patient,
	play: func(s *staging) {
		s.produce(10)
		m := s.join(fromLatest, startAt(0)).consume(0, 9)
		s.produce(10)
		s.awaitWatcher()
		m.close()
		s.awaitWindow("unread 10-19 first group_offsets: " + clocks{"retention_time": "running", "group_offsets": "running"}.String())
		s.awaitRestart()
		s.awaitExpiry()
		s.site.fragileTurn.Lock()
		defer s.site.fragileTurn.Unlock()
		s.awaitFindings("replay_expiring 10-19 warning confirmed group_offsets resolved", "replay_expired 10-19 critical confirmed group_offsets")
		s.wantSkipped(10, s.join(fromLatest).awaitLatest(), "critical probable expired_offsets")
	},
	want: []string{"replay_expiring 10-19 warning confirmed group_offsets resolved", "replay_expired 10-19 critical confirmed group_offsets"},
}, {
	name: "offsets expire and the group starts again", cluster: fragile,
	play: func(s *staging) {
		s.history(10)
		s.awaitWatcher()
		s.awaitRestart()
		s.awaitExpiry()
		s.site.fragileTurn.Lock()
		defer s.site.fragileTurn.Unlock()
		s.join().consume(0, 9)
	},
	want: []string{"duplicate 0-9 warning confirmed rewind"},
}, {
	name: "producers find a new partition first",
	play: func(s *staging) {
		s.history(10)
		s.awaitWatcher()
		added, err := s.admin.CreatePartitions(s.t.Context(), 1, s.topic)
		must.Succeed(s.t, err)
		must.Succeed(s.t, added.Error())
		s.connect()
		s.awaitEnd(1, 0)
		kafkatest.Produce(s.t, s.client, s.topic, 1, 5)
		m := s.join(fromLatest)
		m.partition = 1
		s.wantSkipped(0, m.awaitLatest(), "critical probable new_partition in partition 1")
	},
}, {
	name: "retention overtakes and the group resets to the end", policy: patient,
	play: func(s *staging) {
		s.history(10)
		s.produce(40)
		s.deleteBelow(40)
		s.awaitFindings("replay_expired 10-39 critical confirmed retention_time")
		s.wantSkipped(40, s.join(fromLatest).awaitLatest(), "critical probable reset_to_latest")
	},
	want:       []string{"replay_expired 10-39 critical confirmed retention_time"},
	unverified: "10-39",
}}

// startAt stands in for a first commit, for a member that would otherwise start at the end of the log.
func startAt(offset int64) kgo.Opt {
	return kgo.AdjustFetchOffsetsFn(func(_ context.Context, assigned map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
		for _, partitions := range assigned {
			partitions[0] = kgo.NewOffset().At(offset)
		}
		return assigned, nil
	})
}

func (s *staging) recreateTopic() {
	s.t.Helper()
	_, err := s.admin.DeleteTopic(s.t.Context(), s.topic)
	must.Succeed(s.t, err)
	s.createTopic()
}

// recreateUnderClock has one instance read both topics. Only its measured clock tells their spans apart.
func recreateUnderClock(ahead time.Duration) func(*staging) {
	return func(s *staging) {
		c := s.assign()
		c.ahead.Store(int64(ahead))
		for offset := range int64(10) {
			s.produce(1)
			c.process(offset, offset).commit(offset + 1)
			// A clock is believed once it has been equally far off for some seconds.
			time.Sleep(1500 * time.Millisecond)
		}
		s.awaitWatcher()
		s.recreateTopic()
		s.produce(5)
		c.process(0, 4).commit(5)
	}
}

func readsAborted(s *staging) {
	s.transact(3, kgo.TryAbort, 3)
	s.join(readUncommitted).consume(0, 2)
}

var logFaults = []incident{{
	name: "a recreated topic is read from the old position",
	play: func(s *staging) {
		s.produce(10)
		c := s.assign().process(0, 9).commit(10)
		s.awaitWatcher()
		s.recreateTopic()
		s.produce(15)
		c.process(10, 14).commit(15)
	},
	want: []string{"log_reset 0-9 warning confirmed topic_recreated", "skipped 0-9 critical probable log_reset"},
}, {
	name: "a recreated topic is read from its start", strict: true,
	play: func(s *staging) {
		s.history(10)
		s.awaitWatcher()
		s.recreateTopic()
		s.history(5)
	},
	want: []string{"log_reset 0-9 warning confirmed topic_recreated"},
}, {
	name: "a topic is recreated under a clock that is ahead", strict: true,
	play: recreateUnderClock(5 * time.Minute),
	want: []string{"log_reset 0-9 warning confirmed topic_recreated"},
}, {
	name: "a topic is recreated under a clock that is behind", strict: true,
	play: recreateUnderClock(-5 * time.Minute),
	want: []string{"log_reset 0-9 warning confirmed topic_recreated"},
}, {
	name: "a truncated log is read from the old position", cluster: fragile, policy: patient,
	play: func(s *staging) {
		s.awaitRestart()
		s.site.fragileTurn.Lock()
		defer s.site.fragileTurn.Unlock()
		s.produce(7)
		s.produce(3)
		c := s.assign().process(0, 9).commit(10)
		s.awaitWatcher()
		s.site.fragile.Truncate(s.t, s.topic, 0, 7)
		s.connect()
		s.produce(5)
		c.process(10, 11).commit(12)
	},
	want: []string{"log_reset 7-9 warning confirmed log_truncated", "skipped 7-9 critical probable log_reset"},
}, {
	name: "aborted records are processed",
	play: readsAborted,
	want: []string{"aborted_read 0-2 warning confirmed read_uncommitted"},
}, {
	name: "a commit lies beyond the end",
	play: func(s *staging) {
		s.produce(10)
		s.join().consume(0, 9).commit(50)
	},
	want:       []string{"commit_beyond_end 10-49 warning confirmed commit_beyond_end"},
	unverified: "10-49",
}}

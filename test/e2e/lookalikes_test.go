package e2e

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
	"github.com/commitaudit/commitaudit/test/size"
)

// lookAlikes are healthy, though a lag monitor or the spans alone would suggest otherwise.
func lookAlikes() []incident {
	all := slices.Concat(logLookAlikes, consumerLookAlikes)
	for i := range all {
		all[i].strict = true
	}
	return all
}

var logLookAlikes = []incident{{
	name: "a marker trails the last record",
	play: func(s *staging) {
		s.transact(10, kgo.TryCommit, 10)
		s.join().consume(0, 9)
		s.awaitGroup("active audited lag 0")
	},
}, {
	name: "a marker lies between records",
	play: func(s *staging) {
		s.transact(3, kgo.TryCommit, 3)
		s.produce(3)
		s.join().poll(0, 2).done(0, 2).consume(4, 6)
	},
}, {
	name: "aborted records are never delivered",
	play: func(s *staging) {
		s.produce(3)
		s.transact(3, kgo.TryAbort, 6)
		s.produce(1)
		s.join().poll(0, 2).done(0, 2).consume(7, 7)
	},
}, {
	name: "a transaction stays open",
	play: func(s *staging) {
		s.produce(5)
		s.begin(85)
		s.join().consume(0, 4)
		s.awaitGroup("active audited lag 0")
	},
}, {
	name:  "compaction leaves gaps",
	topic: map[string]string{"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "segment.ms": "60000"},
	play: func(s *staging) {
		// The last record is so much younger that it begins a new segment, which leaves the first to the cleaner.
		old := time.Now().Add(-time.Hour)
		for _, key := range "abbbbcccccd" {
			record := &kgo.Record{Topic: s.topic, Key: []byte{byte(key)}, Value: []byte("order"), Timestamp: old}
			if key == 'd' {
				record.Timestamp = time.Now()
			}
			must.Succeed(s.t, s.client.ProduceSync(s.t.Context(), record).FirstErr())
		}
		rig.Await(s.t, "the cleaner", func() string {
			time.Sleep(time.Second)
			reader := kafkatest.Client(s.t, s.brokers, kgo.ConsumeTopics(s.topic))
			defer reader.Close()
			records := reader.PollFetches(s.t.Context()).Records()
			return rig.Unless(len(records) > 1 && records[1].Offset == 4, len(records))
		})
		s.join().poll(0, 0).done(0, 0).poll(4, 4).done(4, 4).consume(9, 10)
	},
}, {
	name: "the topic is idle",
	play: func(s *staging) {
		s.produceAged(10, 6*24*time.Hour+12*time.Hour)
		s.join().consume(0, 9)
		s.awaitGroup("active audited lag 0")
		s.awaitWindow()
	},
}, {
	name: "the group has no commit yet",
	play: func(s *staging) {
		s.produce(40)
		s.deleteBelow(40)
		m := s.join()
		s.awaitMembers(1)
		s.awaitRestart()
		s.site.awaitGrace(s.t)
		s.awaitGroup()
		s.produce(5)
		m.consume(40, 44)
		s.awaitGroup("active audited lag 0")
	},
}, {
	name: "the group moves to another topic",
	play: func(s *staging) {
		s.history(10)
		s.join(kgo.ConsumeTopics(kafkatest.CreateTopic(s.t, s.client, 1, nil)))
		s.awaitGroup("retired audited lag unknown")
		s.produce(890)
		s.deleteBelow(500)
		s.awaitWatcher()
		s.awaitWindow()
	},
}, {
	name: "the group is deleted",
	play: func(s *staging) {
		s.history(10)
		s.awaitWatcher()
		s.deleteGroup()
		s.produce(890)
		s.awaitGroup("gone audited lag unknown")
		s.awaitWindow()
	},
}}

var consumerLookAlikes = []incident{{
	name: "an operator moves the offset back",
	play: func(s *staging) {
		s.history(50)
		s.moveOffset(10)
		s.join().consume(10, 49)
	},
	want: []string{"rewind 10-49 info confirmed operator_reset", "duplicate 10-49 info confirmed operator_reset"},
}, {
	name: "the consumer assigns its own partitions",
	play: func(s *staging) {
		s.produce(10)
		c := s.assign().process(0, 9).commit(10)
		s.awaitWatcher()
		s.produce(10)
		c.process(10, 19).commit(20)
		s.awaitGroup("manual audited lag 0")
	},
}, {
	name: "a job resumes from its own checkpoint",
	play: func(s *staging) {
		s.produce(100)
		s.assign().process(0, 49).commit(50).process(50, 89).crash()
		s.assign().process(90, 99).commit(100)
	},
}, {
	name: "a job never commits", unwatched: true,
	play: func(s *staging) {
		s.produce(100)
		s.assign().process(0, 89).crash()
		s.assign().process(90, 99)
		s.awaitGroup("unwatched partial lag unknown")
	},
}, {
	name: "records are filtered",
	play: func(s *staging) {
		s.produce(20)
		s.join().poll(0, 9).end(schema.Filtered, 0, 8).done(9, 9).commit(10).poll(10, 19).end(schema.Filtered, 10, 19)
	},
}, {
	name: "clocks are minutes apart",
	play: func(s *staging) {
		s.produce(40)
		for i, ahead := range []time.Duration{5 * time.Minute, -5 * time.Minute, 0, 3 * time.Minute} {
			// Each reads ahead of its work, so that the next gets some of the same records.
			first := int64(10 * i)
			s.join().setClock(ahead).poll(first, min(first+14, 39)).done(first, first+9).commit(first + 10).close()
		}
	},
}, {
	name: "commits race the samples",
	play: func(s *staging) {
		m, next := s.join(kgo.FetchMaxWait(50*time.Millisecond)), int64(0)
		// Several samples fall between a write and its commit, or between that and the next write.
		for began := time.Now(); next < 100 || time.Since(began) < size.Pick(3*time.Second, 5*time.Second); next++ {
			s.produce(1)
			m.consume(next, next)
		}
		m.kafka.PauseFetchTopics(s.topic) // Its short fetches would keep the broker busy to the end.
		s.awaitGroup("active audited lag 0")
	},
}, {
	name: "a plain loop commits automatically",
	play: func(s *staging) {
		s.produce(20)
		m := s.joinAutoCommitting(eagerTimer).poll(0, 9).done(0, 9).poll(10, 19).awaitCommit(10).done(10, 19)
		m.take(1)
		m.awaitCommit(20)
	},
}, {
	name: "a consumer works across a restart of serve",
	play: func(s *staging) {
		s.produce(10)
		m := s.join().consume(0, 9)
		s.awaitRestart()
		s.produce(10)
		m.consume(10, 19).close()
	},
}}

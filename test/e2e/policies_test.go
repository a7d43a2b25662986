package e2e

import "github.com/twmb/franz-go/pkg/kgo"

var policyIncidents = []incident{{
	name: "a group is at-most-once by design", policy: "at-most-once: true", strict: true,
	play: func(s *staging) {
		s.produce(10)
		s.join().poll(0, 9).commit(10).done(0, 4).crash()
	},
	want: []string{"early_commit 0-4 info confirmed commit_before_process", "lost 5-9 info probable commit_before_process"},
}, {
	name: "an idempotent sink gets repeats", policy: "idempotent-sink: true", strict: true,
	play: func(s *staging) {
		s.produce(20)
		s.join().consume(0, 19).commit(10).close()
		s.join().consume(10, 19)
	},
	want: []string{"rewind 10-19 info confirmed stale_commit", "duplicate 10-19 info confirmed rewind"},
}, {
	name: "a job with checkpoints stops committing", policy: "external-checkpoints: true", strict: true,
	play: func(s *staging) {
		s.produce(90)
		s.assign().process(0, 49).commit(50).process(50, 89)
	},
	want: []string{"stalled 50-89 info confirmed commits_stopped"},
}, {
	name: "aborted records are read on purpose", policy: "isolation: read_uncommitted", strict: true,
	play: readsAborted,
	want: []string{"aborted_read 0-2 info confirmed read_uncommitted"},
}, {
	name: "a faulty filter lets aborted records through", policy: "isolation: read_committed",
	play: func(s *staging) {
		s.transact(3, kgo.TryAbort, 3)
		s.assign().process(0, 2).commit(3)
	},
	want: []string{"aborted_read 0-2 warning confirmed faulty_filter"},
}, {
	name: "a replay goes further than was declared", policy: `replays: [{topic: "*", start: 5, end: 10}]`,
	play: func(s *staging) {
		s.produce(10)
		s.join().consume(0, 9).seek(3).consume(3, 9)
	},
	want: []string{"duplicate 3-4 warning confirmed rewind", "duplicate 5-9 info confirmed rewind"},
}, {
	name: "a slow handler has a longer grace", policy: "grace: 1h", strict: true,
	play: func(s *staging) {
		s.produce(10)
		m := s.join().poll(0, 9).commit(10).flush()
		s.awaitRestart()
		s.site.awaitGrace(s.t)
		m.done(0, 9)
	},
	// With the usual grace, these would have been reported lost in the meantime.
	want: []string{"early_commit 0-9 warning confirmed commit_before_process"},
}}

package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// clocks holds the states of those that differ from a live group's without any limit or policy.
type clocks map[schema.Cause]schema.ClockState

func (c clocks) String() string {
	usual := clocks{schema.ClockSource: schema.ClockUnknown, schema.ClockSink: schema.ClockUnknown}
	var states []string
	for _, name := range schema.Clocks {
		states = append(states, fmt.Sprint(name, " ", cmp.Or(c[name], usual[name], schema.ClockStopped)))
	}
	return strings.Join(states, ", ")
}

// window is a row of `windows`.
type window struct {
	schema.Stream
	schema.Owed
	First         schema.Cause
	MarginSeconds *float64 `json:"margin_seconds"`
}

// awaitWindow waits for the group's rows, given as "reason offsets first CLOCK: clocks", and returns the last.
func (s *staging) awaitWindow(want ...string) (row window) {
	s.t.Helper()
	rig.Await(s.t, "the replay windows", func() string {
		var listed struct{ Windows []window }
		s.site.ask(s.t, &listed, "windows")
		var got []string
		for _, w := range listed.Windows {
			if states := (clocks{}); s.owns(w.Stream) {
				for _, clock := range w.Clocks {
					states[clock.Name] = clock.State
				}
				row, got = w, append(got, fmt.Sprint(w.Reason, " ", w.Range, " first ", w.First, ": ", states))
			}
		}
		return difference(got, want)
	})
	return row
}

// awaitDeadline is awaitWindow for a first clock that runs out at a known moment.
func (s *staging) awaitDeadline(want string, deadline time.Time) {
	s.t.Helper()
	rig.Await(s.t, "the deadline", func() string {
		before := time.Until(deadline).Seconds()
		row := s.awaitWindow(want)
		inTime := time.Until(deadline).Seconds()-0.001 <= *row.MarginSeconds && *row.MarginSeconds <= before
		return rig.Unless(row.Clocks[0].Deadline.Equal(deadline) && inTime, row.Clocks[0], *row.MarginSeconds, deadline)
	})
}

const running, expired = schema.ClockRunning, schema.ClockExpired

var windowIncidents = []incident{{
	name: "unread records near the retention time", policy: patient, topic: map[string]string{"retention.ms": "36000000"},
	play: func(s *staging) {
		written := s.produceAged(30, 9*time.Hour)
		s.produce(10)
		s.join().consume(0, 9)
		s.awaitDeadline("unread 10-39 first retention_time: "+clocks{"retention_time": running}.String(), written.Add(10*time.Hour))
	},
	want: []string{"replay_expiring 10-29 warning confirmed retention_time"},
}, {
	name: "Kafka deletes unread records by their age", policy: patient, topic: map[string]string{"retention.ms": "36000000"},
	play: func(s *staging) {
		s.produceAged(30, 9*time.Hour)
		s.join().consume(0, 9).close()
		s.awaitFindings("replay_expiring 10-29 warning confirmed retention_time")
		s.alterTopic("retention.ms", "3600000")
	},
	want: []string{"replay_expiring 10-29 warning confirmed retention_time resolved", "replay_expired 10-29 critical confirmed retention_time"},
}, {
	name: "the log grows towards a distant size limit", policy: patient, strict: true,
	topic: map[string]string{"retention.ms": "-1", "retention.bytes": "100000000"},
	play: func(s *staging) {
		s.produce(10)
		s.join().consume(0, 9)
		s.awaitWatcher()
		s.produce(200)
		s.awaitWindow("unread 10-209 first retention_size: " + clocks{"retention_size": running}.String())
	},
}, {
	name: "Kafka deletes unread records by size", policy: patient, topic: map[string]string{"retention.ms": "-1", "segment.ms": "60000"},
	play: func(s *staging) {
		// The younger records begin a new segment, and Kafka keeps the last one whatever its size.
		s.produceAged(30, time.Hour)
		s.produce(10)
		s.join().consume(0, 9)
		s.awaitWatcher()
		s.alterTopic("retention.bytes", "1")
		s.awaitWindow("unread 30-39 first retention_size: " + clocks{"retention_size": running}.String())
	},
	want: []string{"replay_expired 10-29 critical confirmed retention_size", "replay_expiring 30-39 warning probable retention_size"},
}, {
	name:  "a lost record nears compaction",
	topic: map[string]string{"cleanup.policy": "compact", "min.compaction.lag.ms": "36000000"},
	play: func(s *staging) {
		written := time.Now().Add(-9 * time.Hour).Truncate(time.Millisecond)
		kafkatest.ProduceAt(s.t, s.client, s.topic, 0, 5, written)
		s.join().poll(0, 4).done(0, 3).end(schema.Failed, 4, 4).commit(5)
		s.awaitDeadline("lost 4 first compaction: "+clocks{"compaction": running}.String(), written.Add(10*time.Hour))
	},
	want: []string{"lost 4 critical confirmed swallowed_failure", "replay_expiring 4 warning probable compaction"},
}, {
	name: "skipped records outlive the source's history", topicPolicy: "source-history: 10h",
	play: func(s *staging) {
		s.produceAged(6, 11*time.Hour)
		s.produceAged(2, 9*time.Hour)
		s.produce(2)
		s.join().poll(0, 4).done(0, 4).seek(9).consume(9, 9)
		s.awaitWindow("skipped 5-8 first source_history: " + clocks{"source_history": expired, "retention_time": running}.String())
	},
	want: []string{
		"skipped 5-8 critical confirmed client_jump",
		"replay_expired 5 critical confirmed source_history", "replay_expiring 6-7 warning confirmed source_history",
	},
}, {
	name: "a lost record nears the end of the sink's memory", policy: "sink-memory: 10h", topicPolicy: "source-history: 3d",
	play: func(s *staging) {
		written := s.produceAged(5, 9*time.Hour)
		s.join().poll(0, 4).done(0, 3).end(schema.Failed, 4, 4).commit(5)
		all := clocks{"sink_memory": running, "source_history": running, "retention_time": running}
		s.awaitDeadline("lost 4 first sink_memory: "+all.String(), written.Add(10*time.Hour))
	},
	want: []string{"lost 4 critical confirmed swallowed_failure", "replay_expiring 4 warning confirmed sink_memory"},
}, {
	name: "no known clock runs", policy: patient, topic: map[string]string{"retention.ms": "-1"}, strict: true,
	play: func(s *staging) {
		s.produce(20)
		s.join().consume(0, 9)
		assert.Nil(s.t, s.awaitWindow("unread 10-19 first : "+clocks{}.String()).MarginSeconds)
	},
}}

func (s *staging) alterTopic(key, value string) {
	s.t.Helper()
	altered, err := s.admin.AlterTopicConfigs(s.t.Context(), []kadm.AlterConfig{{Name: key, Value: &value}}, s.topic)
	must.Succeed(s.t, err)
	must.Succeed(s.t, altered[0].Err)
}

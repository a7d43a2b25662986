package broker

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
)

// With an hour's retention, records are expiring from the age of 45 minutes.
var anHour = map[string]string{"retention.ms": "3600000"}

const (
	old       = 50 * time.Minute
	young     = 40 * time.Minute
	unstamped = time.Duration(-1)
	day       = 24 * time.Hour
)

func TestWhichRecordsAreExpiring(t *testing.T) {
	// Each age stands for five records.
	cases := map[string]struct {
		configs map[string]string
		ages    []time.Duration
		below   uint64
	}{
		"empty":                 {anHour, nil, 0},
		"young":                 {anHour, []time.Duration{young}, 0},
		"old":                   {anHour, []time.Duration{old, old}, 10},
		"old, young":            {anHour, []time.Duration{old, young}, 5},
		"young shields old":     {anHour, []time.Duration{young, old}, 0},
		"old, young, old":       {anHour, []time.Duration{old, young, old}, 5},
		"old, older":            {anHour, []time.Duration{old, old + time.Minute}, 10},
		"no timestamps":         {anHour, []time.Duration{unstamped}, 0},
		"no timestamps, young":  {anHour, []time.Duration{unstamped, young}, 0},
		"old, no timestamps":    {anHour, []time.Duration{old, unstamped}, 10},
		"horizon of a day":      {map[string]string{"retention.ms": "864000000"}, []time.Duration{9*day + time.Hour, 9*day - time.Hour}, 5},
		"kept for ever":         {map[string]string{"retention.ms": "-1"}, []time.Duration{100 * day}, 0},
		"kept for the maximum":  {map[string]string{"retention.ms": "9223372036854775807"}, []time.Duration{100 * day}, 0},
		"compacted":             {map[string]string{"retention.ms": "3600000", "cleanup.policy": "compact"}, []time.Duration{old}, 0},
		"compacted and deleted": {map[string]string{"retention.ms": "3600000", "cleanup.policy": "compact,delete"}, []time.Duration{old}, 5},
	}
	onBoth(t, func(r *rig) {
		streams := map[string]schema.Stream{}
		for name, c := range cases {
			s := r.stream(c.configs)
			for _, age := range c.ages {
				at := time.Now().Add(-age)
				if age == unstamped {
					at = time.UnixMilli(-1)
				}
				kafkatest.ProduceAt(r, r.client, s.Topic, 0, 5, at)
			}
			r.commit(s, int64(5*len(c.ages)))
			streams[name] = s
		}
		r.passes(3)
		for name, c := range cases {
			r.wantCount(streams[name], 1)
			var got schema.AgeBoundary
			if ages := r.last(streams[name]).Ages; len(ages) > 0 {
				got = ages[0]
			}
			assert.Equal(r, c.below, got.NearBelow, name)
			assert.Zero(r, got.PastBelow, name)
		}
		assert.Equal(r, &schema.TopicSettings{Retention: -1, RetentionBytes: -1, Compacted: true}, r.last(streams["compacted"]).Settings)
	})
}

func TestWarningPrecedesRealDeletion(t *testing.T) {
	r := onKafka(t)
	s := r.stream(anHour)
	r.produce(s, 10, old)
	r.commit(s, 4)
	r.passes(1)
	r.wantOffsets(s, schema.Sample{Committed: 4, LogEnd: 10, Probed: true, NextRecord: 4})
	r.wantAges(s, schema.AgeBoundary{Age: time.Hour, NearBelow: 10})
	r.setRetention(s, "60000")
	r.await(s, "retention to delete", func(s schema.Sample) bool { return s.LogStart > 0 })
	r.wantOffsets(s, schema.Sample{Committed: 4, LogStart: 10, LogEnd: 10, Probed: true, NextRecord: 4})
}

func (r *rig) wantAges(s schema.Stream, want ...schema.AgeBoundary) {
	r.Helper()
	if got := r.last(s).Ages; !slices.Equal(got, want) {
		r.Errorf("got %+v, want %+v", got, want)
	}
}

func TestRecordIsPastAtTheExactBoundary(t *testing.T) {
	onBoth(t, func(r *rig) {
		r.config.Ages = func(schema.Stream) []time.Duration { return []time.Duration{20 * time.Minute, time.Hour} }
		s, stamp := r.stream(anHour), time.Now().Truncate(time.Millisecond)
		kafkatest.ProduceAt(r, r.client, s.Topic, 0, 3, stamp)
		kafkatest.ProduceAt(r, r.client, s.Topic, 0, 3, stamp.Add(time.Millisecond))
		r.commit(s, 0)
		for _, c := range []struct {
			after      time.Duration
			past, near uint64
		}{{15*time.Minute - 1, 0, 0}, {15 * time.Minute, 0, 3}, {20*time.Minute - 1, 0, 6}, {20 * time.Minute, 3, 6}} {
			r.restart()
			r.passAt(stamp.Add(c.after))
			r.wantAges(s, schema.AgeBoundary{Age: time.Hour}, schema.AgeBoundary{Age: 20 * time.Minute, PastBelow: c.past, NearBelow: c.near})
		}
	})
}

func TestMovingBoundaryIsSampledRarelyUnlessItPassesAStamp(t *testing.T) {
	r, _ := onFake(t)
	s, base := r.stream(anHour), time.Now().Truncate(time.Second)
	// Record i comes near its end i×10 s after base.
	for i := range 60 {
		kafkatest.ProduceAt(t, r.client, s.Topic, 0, 1, base.Add(time.Duration(i)*10*time.Second-45*time.Minute))
	}
	r.commit(s, 60)
	var told []uint64
	for seconds := 5; seconds < 400; seconds += 10 {
		if r.watcher.Ask(nil); seconds == 15 {
			r.watcher.Ask([]schema.Question{{Stream: s, Stamps: []uint64{26}}})
		}
		r.passAt(base.Add(time.Duration(seconds) * time.Second))
	}
	for _, sample := range r.stored[s] {
		told = append(told, sample.Ages[0].NearBelow)
	}
	// A quarter of the horizon passes, then the stamp, and then a minute each time.
	assert.Equal(t, []uint64{1, 24, 27, 33, 39}, told)
}

func TestAnEdgeIsSearchedAgainOnceTheLogEndReachesItsShield(t *testing.T) {
	e := edge{below: 10, end: 10, shield: listed{found: true, offset: 30, ms: 2000}}
	assert.False(t, e.stale(&partitionLog{end: 10}, 1000), "the edge should wait for the log end to move")
	assert.True(t, e.stale(&partitionLog{end: 40}, 1000), "the edge should wait no longer")
	e.below, e.end = 30, 40
	assert.False(t, e.stale(&partitionLog{end: 50}, 1000), "an edge at its shield needs no search")
}

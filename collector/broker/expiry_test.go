package broker

import (
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/internal/kafkatest"
	"github.com/commitaudit/commitaudit/schema"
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
		"old, no timestamps":    {anHour, []time.Duration{old, unstamped}, 1},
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
			if got := r.last(streams[name]); got.ExpiringBelow != c.below || (got.ExpiringBy == 0) != (c.below == 0) {
				r.Errorf("%s: got %+v, want expiring below %d", name, got, c.below)
			}
		}
		if got := r.last(streams["compacted"]); got.RetentionMs != -1 || got.RetentionBytes != -1 {
			r.Errorf("compacted: got %+v, want no retention limits", got)
		}
	})
}

func TestWarningPrecedesRealDeletion(t *testing.T) {
	r := onKafka(t)
	s := r.stream(anHour)
	stamp := time.Now().Add(-old).Truncate(time.Millisecond)
	kafkatest.ProduceAt(t, r.client, s.Topic, 0, 10, stamp)
	r.commit(s, 4)
	r.passes(1)
	r.wantOffsets(s, schema.Sample{Committed: 4, LogEnd: 10, ExpiringBelow: 10, Probed: true, NextRecord: 4})
	if got, want := time.Unix(0, r.last(s).ExpiringBy), stamp.Add(time.Hour); !got.Equal(want) {
		t.Errorf("expiring by %s, want %s", got, want)
	}
	r.setRetention(s, "60000")
	r.await(s, "retention to delete", func(s schema.Sample) bool { return s.LogStart > 0 })
	r.wantOffsets(s, schema.Sample{Committed: 4, LogStart: 10, LogEnd: 10, Probed: true, NextRecord: 4})
}

func TestGrowingExpiryIsSampledRarelyUntilItPassesTheCommit(t *testing.T) {
	r, _ := onFake(t)
	s, base := r.stream(anHour), time.Now().Truncate(time.Second)
	// Record i starts to expire i×10 s after base.
	for i := range 20 {
		kafkatest.ProduceAt(t, r.client, s.Topic, 0, 1, base.Add(time.Duration(i)*10*time.Second-45*time.Minute))
	}
	r.commit(s, 9)
	at := func(seconds int) {
		r.watcher.now = func() time.Time { return base.Add(time.Duration(seconds) * time.Second) }
		r.passes(2)
	}
	at(5)
	r.wantCount(s, 2) // The second adds the probe.
	if got := r.last(s); got.ExpiringBelow != 1 || got.ExpiringBy != base.Add(15*time.Minute+5*time.Second).UnixNano() {
		t.Errorf("got %+v, want one record expiring within the horizon", got)
	}
	at(55)
	r.wantCount(s, 2)
	at(65)
	r.wantCount(s, 3)
	at(85)
	r.wantCount(s, 3)
	at(95)
	r.wantOffsets(s, schema.Sample{Committed: 9, LogEnd: 20, ExpiringBelow: 10, Probed: true, NextRecord: 9})
	at(105)
	r.wantCount(s, 4)

	r.setRetention(s, "-1")
	at(106)
	r.wantOffsets(s, schema.Sample{Committed: 9, LogEnd: 20, Probed: true, NextRecord: 9})
}

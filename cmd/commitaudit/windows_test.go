package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
)

func TestWindowsListsTheNearestDeadlineFirst(t *testing.T) {
	const day = 24 * time.Hour
	u := newUser(t).with("COMMITAUDIT_DATA=data", "COMMITAUDIT_CONFIG=config.yaml")
	u.keepEngine()
	u.write("config.yaml", "groups: [{match: remembered, sink-memory: 3d}, {match: forgotten, sink-memory: 12h}]")
	now := time.Now().UTC().Truncate(time.Second)
	written := now.Add(-day)
	weekly, idle, forgotten := waiting("weekly", now, 10, 30, written), waiting("idle", now, 10, 30, written), waiting("forgotten", now, 10, 30, written)
	weekly.Settings.Retention = 7 * day
	idle.Members, idle.OffsetsExpireAt = schema.NoMembers, now.Add(4*day+30*time.Minute).UnixNano()
	forgotten.Ages = []schema.AgeBoundary{{Age: 12 * time.Hour, PastBelow: 20, NearBelow: 20}}
	hidden := waiting("hidden", now, 10, 30, written)
	hidden.Settings, hidden.OffsetsExpireAt = nil, -1
	u.ok("import", u.write("history", losing("unwatched", noon)+u.observed(
		weekly, idle, forgotten, hidden, waiting("remembered", now, 10, 30, written), sampled("finished", now, 30, 30))))

	in := func(left time.Duration) string { return now.Add(left).Format(time.RFC3339) }
	assert.Equal(t, fmt.Sprintf(`forgotten|orders/0|10-29|20|unread|sink_memory|stopped|stopped|stopped|stopped|unknown|expired
remembered|orders/0|10-29|20|unread|sink_memory|stopped|stopped|stopped|stopped|unknown|%s
idle|orders/0|10-29|20|unread|group_offsets|stopped|stopped|stopped|%s|unknown|unknown
weekly|orders/0|10-29|20|unread|retention_time|%s|stopped|stopped|stopped|unknown|unknown
hidden|orders/0|10-29|20|unread|unknown|unknown|unknown|unknown|unknown|unknown|unknown
unwatched|orders/0|7-9|3|lost|unknown|unknown|unknown|unknown|unknown|unknown|unknown`, in(2*day), in(4*day+30*time.Minute), in(6*day)), u.rows("windows"), "windows")
	assert.Contains(t, u.ok("windows", "--group", "idle"), " 4d ")
	assert.Contains(t, u.ok("windows", "--group", "finished", "--format", "json"), `"windows": []`)
	assert.Equal(t, "forgotten replay_expired 10-19; unwatched lost 7-9", brief(u.audit("findings")), "findings")
}

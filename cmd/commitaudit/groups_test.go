package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/rig"
)

func TestGroupsShowsStateLagAndCoverage(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_DATA=data")
	u.keepEngine()
	now := time.Now()
	first, second := waiting("email", now, 10, 25, now.Add(-90*time.Second)), waiting("email", now, 3, 7, now.Add(-time.Hour))
	first.Owner, second.Stream.Partition = schema.Member{ClientID: "mailer", Host: "10.0.0.7"}, 1
	marker := sampled("marker", now, 10, 11)
	marker.Probed, marker.NextRecord, marker.Members = true, 11, schema.Manual
	retired, deleted := sampled("retired", now, 10, 900), sampled("deleted", now, 0, 900)
	retired.Members, deleted.Gone = schema.Retired, schema.OffsetsDeleted
	u.ok("import", u.write("history", sound("email")+losing("spans-only", noon)+u.observed(
		first, second, marker, retired, deleted, sampled("past-the-end", now, 50, 10),
		waiting("stamped-ahead", now, 0, 5, now.Add(time.Hour)), sampled("unstamped", now, 0, 5))))

	assert.Equal(t, `default|spans-only|unwatched|1|unknown|unknown|audited|1|critical
default|past-the-end|active|1|0|0|unaudited|1|warning
default|deleted|gone|1|unknown|unknown|unaudited|0|
default|email|active|2|19|3600|partial|0|
default|marker|manual|1|0|0|unaudited|0|
default|retired|retired|1|unknown|unknown|unaudited|0|
default|stamped-ahead|active|1|5|0|unaudited|0|
default|unstamped|active|1|5|unknown|unaudited|0|`, u.rows("groups"), "groups")
	assert.Equal(t, `default|email|orders|0|active|10|25|15|90|audited|mailer|10.0.0.7
default|email|orders|1|active|3|7|4|3600|unaudited||`, u.rows("groups", "--group", "email", "--partitions"), "partitions")
	rig.Contains(t, u.ok("groups", "--group", "marker"), "unaudited", "Not audited, since no spans arrived: marker")
	assert.Contains(t, u.ok("groups", "--group", "nobody", "--format", "json"), `"groups": []`)
}

func TestGroupsDoesNotPassOffAnOldSampleAsTheLag(t *testing.T) {
	u := newUser(t).with("COMMITAUDIT_DATA=data")
	u.keepEngine()
	u.ok("import", u.write("history", sound("email")+u.observed(sampled("email", noon.Add(time.Minute), 10, 10))))
	assert.Equal(t, "default|email|unwatched|1|unknown|unknown|audited|0|", u.rows("groups"), "groups")
	assert.Contains(t, u.ok("groups"), "has not been watched since 2025-03-01T12:01:00Z")
}

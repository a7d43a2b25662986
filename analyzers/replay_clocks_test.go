package analyzers

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// firstTen is a sound start that the broker has seen. lostOne is a loss, which a sample has yet to follow.
	firstTen = "a poll 0-9; a ok 0-9; a commit 10; broker 10 0 10;"
	lostOne  = "a poll 0-9; a failed 0; a ok 1-9; a commit 10;"
	oneLoss  = "lost 0 critical confirmed swallowed_failure"
)

func TestAWarningGivesItsClocksDeadline(t *testing.T) {
	for _, c := range []struct {
		steps    string
		deadline time.Duration
		want     []string
	}{
		{firstTen + "broker 10 0 90 retention=168h age=168h,0,30", 24 * time.Hour, []string{"replay_expiring 10-29 warning confirmed retention_time"}},
		// 100 bytes a record, so 100 fit. The group is 80 behind, and loses one every 100 s.
		{firstTen + "broker 10 0 90 bytes=10000 rates=0.01,0", 2000 * time.Second, []string{"replay_expiring 10-89 warning probable retention_size"}},
		{lostOne + "broker 10 0 10 compacted=145h; stamp 0", time.Hour, []string{oneLoss, "replay_expiring 0 warning probable compaction"}},
	} {
		all := play(c.steps).expect(t, c.want...).all()
		assert.Equal(t, c.deadline, all[len(all)-1].Deadline.Sub(scriptTime).Round(time.Second), c.steps)
	}
}

func clocksOf(s *service) string {
	var clocks []string
	for _, clock := range s.auditor.Coverage()[0].Owed[0].Clocks {
		clocks = append(clocks, fmt.Sprint(clock.Name, " ", clock.State))
	}
	return strings.Join(clocks, ", ")
}

func TestTheClockThatRunsOutFirstComesFirst(t *testing.T) {
	live := play("policy source-history=120h sink-memory=145h;"+firstTen+"broker 10 0 90 retention=168h age=168h,0,40 age=120h,20,25 age=145h,0,30").expect(t,
		"replay_expired 10-19 critical confirmed source_history", "replay_expiring 20-24 warning confirmed source_history",
		"replay_expiring 25-29 warning confirmed sink_memory", "replay_expiring 30-39 warning confirmed retention_time")
	assert.Equal(t, "source_history expired, sink_memory running, retention_time running, retention_size stopped, compaction stopped, group_offsets stopped", clocksOf(live))
}

func TestAClockThatCannotBeReadIsUnknown(t *testing.T) {
	got := clocksOf(play(lostOne+"broker 10 0 10 unreadable; stamp 0").expect(t, oneLoss))
	assert.Equal(t, 6, strings.Count(got, " unknown"), got)
}

func TestARecordIsOwedAtItsCopy(t *testing.T) {
	live := play("a poll 0-2; a dead_lettered 0 to=dead@5; a dead_lettered 1 to=dead@6; wait 2h; a dead_lettered 2 to=dead@7; a commit 3; broker 3 3 3 copies=dead,0,4h").expect(t)
	owed := live.auditor.Coverage()[0].Owed
	if len(owed) != 1 || owed[0].Reason != "dead_lettered" || owed[0].Records != 3 || owed[0].Copy.Topic != "dead" || owed[0].Clocks[0].Deadline.Sub(scriptTime).Round(time.Second) != 4*time.Hour {
		t.Errorf("owed: %+v", owed)
	}
	asked := live.auditor.Questions()
	require.Len(t, asked, 1)
	assert.Equal(t, []schema.Place{{Topic: "dead"}}, asked[0].Copies)
}

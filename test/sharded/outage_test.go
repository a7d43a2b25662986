package sharded

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
	"github.com/commitaudit/commitaudit/test/size"
)

func TestThreeCollectorsOverTwoShardsAgreeWithOneNodeThroughAnOutage(t *testing.T) {
	t.Parallel()
	first, second := twoShards(t)
	// The DSN begins with the server that goes down.
	writer, reader := user{t, dsn("audit", second, first) + "&cluster=main"}, user{t, dsn("audit", first)}
	// Otherwise two collectors would ask again and again for their turn to set the store up.
	writer.serve("--roles", "show").Stop()
	collectors := []*rig.Serve{writer.launch("--grace", "1s"), writer.launch("--grace", "1s"), writer.launch("--grace", "1s")}
	for _, collector := range collectors {
		collector.AwaitProbe("200 ")
	}
	// An analysis that first begins while a shard is down has to wait for that one, which may keep parked evidence.
	rig.Await(t, "the first shard's analysis", func() string {
		return differs(first.Rows("audit_shard", "SELECT count() > 0 FROM checkpoints WHERE kind = 'cursor'"), "1")
	})

	s := simulate(0, size.Pick[uint64](20, 100))
	send(t, s.requests, second.Kill, collectors...)

	// The first shard's groups are judged in full while the second is down.
	own := user{t, dsn("audit_shard", first)}
	groups := strings.Split(first.Rows("audit_shard", "SELECT DISTINCT `group` FROM evidence WHERE kind = 'events'"), "\n")
	var half simulation
	for _, history := range s.histories {
		if slices.Contains(groups, history.Group) {
			half.histories = append(half.histories, history)
		}
	}
	require.InDelta(t, 50, 100*len(half.histories)/len(s.histories), 15, "the first shard's percentage of the groups")
	awaitRarely(t, "the first shard's verdicts", func() string { return half.wrong(own.audit("findings").Findings) })
	const waiting = "SELECT count() > 0 FROM parked FINAL WHERE delivered = 0"
	assert.Equal(t, "1", first.Rows("audit_shard", waiting), "evidence is parked")

	// No reader takes half of the fleet for all of it.
	for _, args := range [][]string{{"findings"}, {"groups"}, {"report"}, {"sql", "SELECT count() FROM group_health"}} {
		reader.fails(second.Port, args...)
	}
	late := writer.serve("--roles", "receive")
	assert.Contains(t, late.Get("/readyz"), "200 shard 2: ClickHouse does not answer")
	for _, series := range []string{"store_up 0", `shard_up{shard="1"} 1`, `shard_up{shard="2"} 0`, `refused_requests_total{reason="store_failed"} 0`} {
		assert.Contains(t, late.Get("/metrics"), "\ncommitaudit_"+series+"\n")
	}
	assert.Contains(t, collectors[0].Get("/")[:3], "50")

	// With both down nothing is acknowledged. What was parked outlives its server's death.
	first.Kill()
	assert.ErrorContains(t, collectors[0].Post(t.Context(), s.requests[0]), "status 503")
	assert.Contains(t, late.Get("/readyz"), "503 ")
	first.Start()
	second.Start()

	alone := user{t, dsn("alone", first)}
	want := alone.audit("import", s.file(t)).Findings
	assert.Empty(t, s.wrong(want), "one node's mistakes")
	awaitRarely(t, "one node's answer", func() string { return differs(verdicts(reader.audit("findings").Findings), verdicts(want)) })
	assert.Equal(t, "0", first.Rows("audit_shard", waiting), "evidence is parked")
	const events = "SELECT count(), sum(cityHash64(*)) FROM events"
	assert.Equal(t, first.Rows("alone", events), second.Rows("audit", events), "events")
	assert.Contains(t, reader.ok("findings", "--kind", string(schema.Lost)), "lost")
}

// parkAttempts plays sound groups, whose last attempts arrive while the second shard is down. Some have their polls and commits there.
func (u user) parkAttempts(second *server) {
	collector := u.serve("--roles", "receive")
	groups := []string{"a", "b", "c", "d", "e", "f"}
	for _, group := range groups {
		must.Succeed(u.t, collector.Post(u.t.Context(), spans(group, poll(0, 10), done(0, 4), commit(10))))
	}
	second.Kill()
	for _, group := range groups {
		must.Succeed(u.t, collector.Post(u.t.Context(), spans(group, done(4, 10))))
	}
}

func requireNoFindingOnceDelivered(t *testing.T, s *server) {
	awaitRarely(t, "the parked evidence", func() string {
		return differs(s.Rows("audit", "SELECT sum(delivered), sum(pending) FROM streams"), "60,0")
	})
	assert.Empty(t, s.Rows("audit", "SELECT kind, state FROM finding_revisions"), "findings, retracted ones too")
}

func TestParkedEvidenceIsNoLoss(t *testing.T) {
	t.Parallel()
	first, second := twoShards(t)
	u := user{t, dsn("audit", first) + "&cluster=main"}
	u.parkAttempts(second)
	second.Start()
	assert.Equal(t, "4", second.Rows("audit_shard", "SELECT max(end_offset) FROM events WHERE op = 'process'"), "attempts have reached the second shard")

	// Without a grace, a single pass before the parked evidence would find a loss.
	u.serve("--roles", "analyze", "--grace", "0s")
	requireNoFindingOnceDelivered(t, first)
}

func TestAShardWaitsForTheOneThatKeepsItsEvidence(t *testing.T) {
	t.Parallel()
	first, second := twoShards(t)
	u := user{t, dsn("audit", first, second) + "&cluster=main"}
	u.parkAttempts(second)
	first.Kill()
	second.Start()
	u.serve("--roles", "analyze", "--grace", "5s")
	awaitRarely(t, "the analysis", func() string { return differs(second.Rows("audit_shard", "SELECT max(pending) FROM streams"), "6") })
	time.Sleep(8 * time.Second)
	first.Start()
	requireNoFindingOnceDelivered(t, first)
}

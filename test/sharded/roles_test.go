package sharded

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
	"github.com/commitaudit/commitaudit/test/size"
)

func TestAnalyzersShareTheShardsAndTakeOverWithNoSecondFinding(t *testing.T) {
	t.Parallel()
	first, second := twoShards(t)
	u := user{t, dsn("audit", first, second) + "&cluster=main"}
	collector := u.serve("--roles", "receive", "--keep-evidence", "2d")
	s := simulate(2000, size.Pick[uint64](2020, 2080))
	parts := slices.Collect(slices.Chunk(s.requests, len(s.requests)/4+1))
	send(t, parts[0], nil, collector)
	assert.Equal(t, "0", first.Rows("audit", "SELECT count() FROM shard_checkpoints"), "a receiver's checkpoints")
	assert.Contains(t, collector.Get("/"), "404 ")

	analyzer := func() *rig.Serve { return u.serve("--roles", "analyze", "--grace", "1s", "--keep-evidence", "2d") }
	// shards counts those that a process has taken and not left.
	shards := func(s *rig.Serve) int {
		return strings.Count(s.Log(), "taking the shard's") - strings.Count(s.Log(), "leaving the shard's")
	}
	a := analyzer()
	assert.NotContains(t, a.Log(), "otlp-", "an analyzer listens for OTLP")
	rig.Await(t, "one analyzer to take both", func() string { return differs(shards(a), 2) })
	b := analyzer()
	send(t, parts[1], nil, collector)
	rig.Await(t, "one shard each", func() string { return differs([2]int{shards(a), shards(b)}, [2]int{1, 1}) })
	send(t, parts[2], a.Kill, collector)
	rig.Await(t, "the survivor to take both", func() string { return differs(shards(b), 2) })
	analyzer()
	send(t, parts[3], b.Stop, collector)

	want := user{t, dsn("alone", first)}.audit("import", s.file(t)).Findings
	assert.Empty(t, s.wrong(want), "one node's mistakes")
	awaitRarely(t, "one node's answer", func() string { return differs(verdicts(u.audit("findings").Findings), verdicts(want)) })
	for _, server := range []*server{first, second} {
		assert.Contains(t, server.Rows("audit_shard", "SHOW CREATE TABLE evidence"), "+ 172800")
	}
	assert.Contains(t, u.serve("--roles", "show").Get("/api/v1/findings"), want[0].Group)
}

// A frozen process keeps its connections open, as a machine does that has lost its power. It then wakes up believing in its lock.
func TestAFrozenAnalyzerIsReplacedAndWakesToNoSecondFinding(t *testing.T) {
	t.Parallel()
	only := newServer(t)
	only.Start()
	u := user{t, dsn("audit", only)}
	frozen := u.serve("--roles", "analyze", "--grace", "0s")
	other := u.serve("--grace", "0s")
	const losses = "SELECT starts, ends, state FROM finding_revisions FINAL"
	must.Succeed(t, other.Post(t.Context(), spans("billing", poll(0, 10), done(0, 4), commit(10))))
	rig.Await(t, "the loss", func() string { return differs(only.Rows("audit", losses), "[4],[10],open") })
	holder := lockHolder(only)

	must.Succeed(t, frozen.Cmd.Process.Signal(syscall.SIGSTOP))
	must.Succeed(t, other.Post(t.Context(), spans("billing", done(4, 7))))
	rig.Await(t, "the other process's verdict", func() string { return differs(only.Rows("audit", losses), "[7],[10],open") })
	assert.NotEqual(t, holder, lockHolder(only), "the lock's holder")

	must.Succeed(t, frozen.Cmd.Process.Signal(syscall.SIGCONT))
	rig.Await(t, "the old holder to stand by", func() string { return rig.Lacks(frozen.Log(), "another process is analyzing") })
	frozen.Stop()
	assert.Equal(t, "[7],[10],open", only.Rows("audit", losses), "findings")
}

// The offsets that the spans leave out count as unverified until a watcher, asked by the analysis, has read them.
func TestWatchersInOtherProcessesAnswerTheAnalysis(t *testing.T) {
	t.Parallel()
	first, second := twoShards(t)
	kafka, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"))
	must.Succeed(t, err)
	t.Cleanup(kafka.Close)
	producer := kafkatest.Client(t, kafka.ListenAddrs())
	kafkatest.Produce(t, producer, "orders", 0, 40)

	u := user{t, dsn("audit", first) + "&cluster=main"}
	collector := u.serve("--roles", "receive")
	u.serve("--roles", "analyze", "--grace", "1s")
	watcher := func() *rig.Serve {
		return u.serve("--roles", "watch", "--brokers", kafka.ListenAddrs()[0], "--sample-interval", "1s")
	}
	active := watcher()
	groups := []string{"a", "b", "c", "d", "e", "f"}
	// Each group passes over the four records in the middle of ten.
	skip := func(from int) {
		t.Helper()
		for _, group := range groups {
			must.Succeed(t, collector.Post(t.Context(), spans(group, poll(from, from+3), done(from, from+3), poll(from+7, from+10), done(from+7, from+10), commit(from+10))))
			must.Succeed(t, kadm.NewClient(producer).CommitAllOffsets(t.Context(), group, kadm.Offsets{"orders": {0: {Topic: "orders", At: int64(from + 10), LeaderEpoch: -1}}}))
		}
		awaitRarely(t, "the watcher's answers", func() string {
			return differs(first.Rows("audit", fmt.Sprintf("SELECT uniqExact(`group`) FROM events WHERE op = 'logged' AND start_offset = %d AND end_offset = %d", from+3, from+7)), "6")
		})
	}
	skip(0)
	standby := watcher()
	rig.Await(t, "the second watcher to stand by", func() string { return differs(strings.Count(standby.Log(), "another process watches"), 2) })
	assert.Equal(t, "2", first.Rows("audit", "SELECT count() FROM evidence WHERE kind = 'witness'"), "witnesses")
	active.Kill()
	skip(10)

	const sampled = "SELECT DISTINCT `group` FROM evidence WHERE kind = 'sample'"
	onFirst, onSecond := strings.Fields(first.Rows("audit_shard", sampled)), strings.Fields(second.Rows("audit_shard", sampled))
	assert.NotEmpty(t, onFirst)
	assert.NotEmpty(t, onSecond)
	assert.Len(t, slices.Concat(onFirst, onSecond), len(groups))
	awaitRarely(t, "the commits to show", func() string { return differs(first.Rows("audit", "SELECT sum(committed) FROM streams"), "120") })
	assert.Equal(t, "analysis,,1\nwatcher,default,1", first.Rows("audit", "SELECT part, cluster, status IN ('ok', 'impaired') FROM pipeline"), "the pipeline")
	assert.Empty(t, first.Rows("audit", "SELECT kind FROM findings WHERE kind NOT IN ('skipped', 'blind_spot')"), "false alarms")
}

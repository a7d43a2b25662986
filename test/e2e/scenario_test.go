package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// scenario is one group on one topic.
type scenario struct {
	t            *testing.T
	serve        *serve
	client       *kgo.Client
	admin        *kadm.Client
	group, topic string
	// ends holds, for each partition, one more than the last record's offset.
	ends []int64
	// produced holds the records that a consumer can be handed.
	produced  set
	processes []*process
}

func newScenario(t *testing.T, serve *serve, partitions int32, topicConfig map[string]string) *scenario {
	t.Helper()
	client := kafkatest.Client(t, kafkatest.Brokers(t))
	return &scenario{
		t: t, serve: serve, client: client, admin: kadm.NewClient(client), ends: make([]int64, partitions), produced: set{},
		group: kafkatest.Name(serve.groups), topic: kafkatest.CreateTopic(t, client, partitions, topicConfig),
	}
}

// produce appends n records to each partition.
func (s *scenario) produce(n int) {
	s.t.Helper()
	s.expect(s.write(s.client, n, time.Now()))
}

func (s *scenario) write(client *kgo.Client, n int, at time.Time) []*kgo.Record {
	s.t.Helper()
	records := make([]*kgo.Record, n*len(s.ends))
	for i := range records {
		records[i] = &kgo.Record{Topic: s.topic, Partition: int32(i / n), Value: []byte("order"), Timestamp: at}
	}
	must.Succeed(s.t, client.ProduceSync(s.t.Context(), records...).FirstErr())
	return records
}

func (s *scenario) expect(records []*kgo.Record) {
	for _, r := range records {
		s.produced[record{r.Partition, uint64(r.Offset)}] = true
		s.ends[r.Partition] = max(s.ends[r.Partition], r.Offset+1)
	}
}

// deleteBelow moves the start of partition 0, as retention does.
func (s *scenario) deleteBelow(offset int64) {
	s.t.Helper()
	deleted, err := s.admin.DeleteRecords(s.t.Context(), s.at(offset))
	must.Succeed(s.t, err)
	must.Succeed(s.t, deleted.Error())
}

func (s *scenario) at(offset int64) (offsets kadm.Offsets) {
	offsets.AddOffset(s.topic, 0, offset, -1)
	return offsets
}

// drain runs a consumer until the group has committed every record.
func (s *scenario) drain(c consumer) {
	s.t.Helper()
	p := s.start(c)
	s.awaitCommits()
	p.stop()
}

func (s *scenario) awaitCommits() {
	s.t.Helper()
	rig.Await(s.t, "the group to commit every record", func() string {
		commits, err := s.admin.FetchOffsets(s.t.Context(), s.group)
		for partition, end := range s.ends {
			if commit, _ := commits.Lookup(s.topic, int32(partition)); commit.At < end {
				return fmt.Sprint("partition ", partition, " is at ", commit.At)
			}
		}
		return rig.Unless(err == nil, err)
	})
}

// ledger counts each record's effects, over all of the group's processes.
func (s *scenario) ledger() map[record]int {
	s.t.Helper()
	counts := map[record]int{}
	for _, p := range s.processes {
		for _, e := range p.effects() {
			counts[e.record]++
		}
	}
	return counts
}

// requireExactlyOnce makes sure that the consumers were as sound as the test takes them to be.
func (s *scenario) requireExactlyOnce() {
	s.t.Helper()
	ledger := s.ledger()
	assert.Equal(s.t, s.produced, atLeast(1, ledger), "records in the ledger")
	assert.Empty(s.t, atLeast(2, ledger), "repeats in the ledger")
}

// verdict returns the group's findings once everything so far has been judged.
func (s *scenario) verdict(flags ...string) report {
	s.t.Helper()
	s.awaitSample()
	s.awaitGrace()
	return s.serve.findings(s.t, s.group, flags...)
}

// awaitSample plants a fault that only the broker shows. When that is reported,
// so has the state of every group from before it been sampled.
func (s *scenario) awaitSample() {
	s.t.Helper()
	sentinel := newScenario(s.t, s.serve, 1, nil)
	sentinel.produce(5)
	sentinel.deleteBelow(3)
	must.Succeed(s.t, s.admin.CommitAllOffsets(s.t.Context(), sentinel.group, sentinel.at(0)))
	sentinel.awaitFinding(schema.ReplayExpired)
}

const sentinelTopic = "sentinel"

// awaitGrace plants a loss that rests on silence. When that is reported, all earlier
// evidence has been judged a grace after it came. Stored coverage lags, so it waits for that too.
func (s *scenario) awaitGrace() {
	s.t.Helper()
	group, at := kafkatest.Name("sentinel"), recorder.Partition{Topic: sentinelTopic}
	sentinel, err := recorder.New(recorder.Consumer{Group: group}, recorder.Options{Endpoint: s.serve.Endpoint()})
	must.Succeed(s.t, err)
	defer sentinel.Close()
	sentinel.Polled(at, 0, 0)
	sentinel.StartCommit(map[recorder.Partition]int64{at: 1}).End(func(recorder.Partition) schema.Outcome { return schema.OK })
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	must.Succeed(s.t, sentinel.Flush(ctx))
	s.serve.awaitFinding(s.t, group, schema.Lost)
	s.serve.awaitReport(s.t, "the sentinel's coverage", group, func(r report) bool {
		return len(r.records(schema.Lost)) == 1 && len(r.Coverage.Streams) == 1 && r.Coverage.Streams[0].Delivered == 1
	})
}

func (s *scenario) awaitFinding(kind schema.Kind) {
	s.t.Helper()
	s.serve.awaitFinding(s.t, s.group, kind)
}

// requireClean requires that nothing was ever raised, not even to be retracted, and that the coverage is whole.
func (s *scenario) requireClean() {
	s.t.Helper()
	s.requireExactlyOnce()
	r := s.verdict("--state", "all")
	r.requireOnly(s.t)
	var delivered uint64
	for _, c := range r.Coverage.Streams {
		delivered += c.Delivered
		if !c.Spans || !c.Commits || !c.Broker || c.Pending > 0 || c.Gaps > 0 {
			s.t.Errorf("the coverage falls short: %+v", c)
		}
	}
	assert.EqualValues(s.t, len(s.produced), delivered, "delivered records in the coverage")
	assert.Empty(s.t, r.unverified().within(s.produced), "records called unverified")
	assert.Equal(s.t, s.produced, s.selectRecords("successes = 1"), "records with one success in SQL")
}

func (s *scenario) selectRecords(condition string) set {
	s.t.Helper()
	var rows []record
	s.serve.ask(s.t, &rows, "sql", fmt.Sprintf("SELECT partition, offset FROM records WHERE group = '%s' AND %s", s.group, condition))
	selected := set{}
	for _, r := range rows {
		selected[r] = true
	}
	return selected
}

// slowly waits on a question that costs queries, or a process.
func slowly(t *testing.T, what string, done func() bool) {
	t.Helper()
	rig.Await(t, what, func() string {
		if done() {
			return ""
		}
		time.Sleep(time.Second)
		return "not yet"
	})
}

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/size"
)

func TestRebalancesRaiseNothing(t *testing.T) {
	t.Parallel()
	rebalances := size.Pick(6, 20)
	for name, c := range map[string]consumer{
		"cooperative with manual commits": {Habit: processFirst, Batch: 20, Work: time.Millisecond},
		"eager with marked commits":       {Habit: markWhenDone, Batch: 20, Work: time.Millisecond, Eager: true},
	} {
		t.Run(name, func(t *testing.T) {
			takeTurn(t)
			s := newScenario(t, sharedServe(t), 4, nil)
			// feed keeps records coming until p has done one in a later generation of the group than any so far.
			var generation int32
			feed := func(p *process) {
				kafkatest.Eventually(t, p.name+" to work after a rebalance", func() bool {
					s.produce(1)
					effects := p.effects()
					if len(effects) == 0 || effects[len(effects)-1].Generation <= generation {
						return false
					}
					generation = effects[len(effects)-1].Generation
					return true
				})
			}
			old := s.start(c)
			feed(old)
			first := generation
			for range rebalances / 2 {
				successor := s.start(c)
				feed(successor)
				s.produce(10)
				old.stop()
				feed(successor)
				old = successor
			}
			s.awaitCommits()
			old.stop()

			t.Logf("%d processes, %d records, %d rebalances by the broker's generation", len(s.processes), len(s.produced), generation-first)
			assert.GreaterOrEqual(t, int(generation-first), rebalances)
			s.requireClean()
		})
	}
}

func TestTransactionMarkersRaiseNothing(t *testing.T) {
	takeTurn(t)
	s := newScenario(t, sharedServe(t), 1, nil)
	producer := kafkatest.Client(t, kafkatest.Brokers(t), kgo.TransactionalID(kafkatest.Name("producer")))
	for _, ending := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		must.Succeed(t, producer.BeginTransaction())
		records := s.write(producer, 10, time.Now())
		must.Succeed(t, producer.EndTransaction(t.Context(), ending))
		if ending == kgo.TryCommit {
			s.expect(records)
		}
	}
	s.drain(consumer{Batch: 4})
	s.requireClean()

	// The group's commit stops at the last marker, so this leaves it below the start of the log.
	s.deleteBelow(s.ends[0] + 1)
	s.requireClean()
}

func TestCollectorOutageIsABlindSpot(t *testing.T) {
	takeTurn(t)
	s := newScenario(t, ownServe(t), 2, nil)
	s.produce(10)
	p := s.start(consumer{Batch: 10, BufferBytes: 4096})
	slowly(t, "evidence from before the outage", func() bool { return len(s.selectRecords("successes = 1")) == len(s.produced) })

	s.serve.Stop()
	s.produce(300)
	s.awaitCommits()
	s.serve.Start()
	s.produce(10)
	s.awaitCommits()
	p.stop()

	s.requireExactlyOnce()
	r := s.verdict("--state", "all")
	r.requireOnly(t, schema.BlindSpot)
	unshown := s.produced.without(s.selectRecords("successes = 1"))
	blind := r.recordsWhere(func(f schema.Finding) bool { return f.Kind == schema.BlindSpot && f.State == schema.Open })
	t.Logf("%d records: %d attempts dropped, %d records in blind spots", len(s.produced), len(unshown), len(blind))
	require.NotEmpty(t, unshown, "no evidence was dropped, so the scenario shows nothing")
	assert.Equal(t, unshown, blind, "blind spots, against the records without a stored attempt")
}

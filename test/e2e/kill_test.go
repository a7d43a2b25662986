package e2e

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/rig"
)

// killAtRandom runs consumers in turn, and kills each at a seeded moment within its first two batches.
func (s *scenario) killAtRandom(c consumer, kills int) {
	s.t.Helper()
	dice := rand.New(rand.NewPCG(*seed, uint64(len(s.processes))))
	for range kills {
		p := s.start(c)
		p.awaitEffects(1 + dice.IntN(2*c.Batch))
		p.Kill()
	}
}

// killUnheard kills a consumer in its first batch, before any of its evidence is out.
func (s *scenario) killUnheard(c consumer) {
	s.t.Helper()
	c.Endpoint, c.Work = refusingEndpoint(s.t), time.Second
	p := s.start(c)
	p.awaitEffects(1)
	p.Kill()
}

// requireAccounted requires a word on every record that is missing from the ledger, and returns those records.
func (s *scenario) requireAccounted(r report) set {
	s.t.Helper()
	missing := s.produced.without(atLeast(1, s.ledger()))
	require.NotEmpty(s.t, missing, "no record went missing, so the scenario shows nothing")
	assert.Empty(s.t, missing.without(r.records(schema.Lost, schema.BlindSpot), r.unverified()),
		"missing from the ledger, and neither lost, in a blind spot nor unverified")
	return missing
}

func TestCommitFirstLossesAreReported(t *testing.T) {
	takeTurn(t)
	s := newScenario(t, sharedServe(t), 3, nil)
	tap := rig.NewTap(t, s.serve.Serve)
	c := consumer{Habit: commitFirst, Batch: 50, Work: 10 * time.Millisecond, Static: true, Endpoint: tap.URL}
	// Every partition has evidence before the first kill. The test below is the case without.
	s.produce(20)
	s.drain(c)
	s.produce(500)
	s.killAtRandom(c, 4)
	s.killUnheard(c)
	s.killAtRandom(c, 4)
	c.Work = 0
	s.drain(c)
	tap.Close()

	s.awaitGrace() // A hole's own begins only once the watcher has read it.
	r := s.verdict()
	missing, processed := s.requireAccounted(r), atLeast(1, s.ledger())
	lost, blind := r.records(schema.Lost), r.records(schema.BlindSpot)
	t.Logf("seed %d, 9 kills, %d records: %d missing, of which %d lost, %d in blind spots and %d unverified; %d processed and called probably lost",
		*seed, len(s.produced), len(missing), len(missing.within(lost)), len(missing.within(blind)), len(missing.within(r.unverified())), len(processed.within(lost)))
	r.requireOnly(t, schema.EarlyCommit, schema.Lost, schema.BlindSpot)
	assert.Empty(t, processed.within(r.confirmed(schema.Lost)), "in the ledger, and called confirmed lost")
	assert.Empty(t, missing.within(atLeast(1, exported(tap, schema.OperationReceive))).without(lost, blind),
		"missing with an exported poll, and in no finding")
	assert.Equal(t, atLeast(1, exported(tap, schema.OperationProcess)), r.records(schema.EarlyCommit),
		"early commits, against the exported attempts")

	caught := missing.within(lost).sorted()
	require.NotEmpty(t, caught, "no missing record was reported lost: %s", missing)
	if told := s.journey(s.group, s.topic, caught[0]); told.Verdict != string(schema.Lost) || len(told.instances("poll")) != 1 || len(told.instances("process")) != 0 {
		t.Errorf("the trace of lost record %v: %+v", caught[0], told)
	}
}

// The evidence then starts after the missing records, so they lie in no hole between spans.
func TestLossInAnUnheardFirstBatchIsListed(t *testing.T) {
	takeTurn(t)
	s := newScenario(t, sharedServe(t), 1, nil)
	c := consumer{Habit: commitFirst, Batch: 50, Static: true}
	s.produce(100)
	s.killUnheard(c)
	s.drain(c)
	s.requireAccounted(s.verdict())
}

func TestProcessFirstRepeatsAreReported(t *testing.T) {
	takeTurn(t)
	s := newScenario(t, sharedServe(t), 3, nil)
	tap := rig.NewTap(t, s.serve.Serve)
	// A batch outlasts the exporter's idle second, so that uncommitted attempts get out.
	c := consumer{Habit: processFirst, Batch: 100, Work: 20 * time.Millisecond, Static: true, Endpoint: tap.URL}
	s.produce(600)
	first := s.start(c)
	kafkatest.Eventually(t, "an exported attempt", func() bool { return len(exported(tap, schema.OperationProcess)) > 0 })
	first.Kill()
	s.killAtRandom(c, 6)
	c.Work = 0
	s.drain(c)
	tap.Close()

	r, ledger := s.verdict(), s.ledger()
	repeats, twice, reported := atLeast(2, ledger), atLeast(2, exported(tap, schema.OperationProcess)), r.records(schema.Duplicate)
	t.Logf("seed %d, 7 kills, %d records: %d repeats, %d with two exported attempts, %d reported; %d in blind spots",
		*seed, len(s.produced), len(repeats), len(twice), len(reported), len(r.records(schema.BlindSpot)))
	assert.Equal(t, s.produced, atLeast(1, ledger), "records in the ledger")
	assert.Empty(t, twice.without(reported), "exported twice, and not reported")
	assert.Empty(t, reported.without(repeats), "reported, and no repeat in the ledger")
	assert.Equal(t, twice, s.selectRecords("successes > 1"), "records with several successes in SQL")
	ever := s.serve.findings(t, s.group, "--state", "all")
	ever.requireOnly(t, schema.Duplicate, schema.BlindSpot)
	assert.Empty(t, ever.recordsWhere(func(f schema.Finding) bool { return f.Severity == schema.Critical }), "in a critical finding")

	require.NotEmpty(t, twice, "no repeat was exported, so the scenario shows nothing")
	repeat := twice.sorted()[0]
	told := s.journey(s.group, s.topic, repeat)
	if told.Verdict != string(schema.Duplicate) || len(told.instances("process")) < 2 {
		t.Errorf("the trace of repeated record %v: %+v", repeat, told)
	}
	for _, p := range s.processes {
		if slices.Contains(told.instances("process"), p.name) && !slices.ContainsFunc(p.effects(), func(e effect) bool { return e.record == repeat }) {
			t.Errorf("the trace of %v names %s, whose ledger lacks it", repeat, p.name)
		}
	}
}

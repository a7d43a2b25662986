package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

var kills = flag.Int("kills", 8, "is how many consumers each TestKillTrials kills")

const handlerRunning schema.Cause = "handler_running"

var victims = []struct {
	name string
	consumer
}{
	{"commit first", consumer{Habit: commitFirst, Workers: 1, Work: time.Millisecond}},
	{"process first", consumer{Habit: processFirst, Workers: 1, Work: time.Millisecond}},
	{"pool, last wins", consumer{Habit: lastWins, Workers: 4, Work: 5 * time.Millisecond}},
	{"pool, process first", consumer{Habit: processFirst, Workers: 4, Work: 5 * time.Millisecond}},
}

// trial is a group whose first consumer was killed and whose second read the rest, as their own ledgers tell it.
type trial struct {
	victim, group     string
	sound             bool
	missing, repeated set
	lastStarts        set
	report
}

func (s *scenario) trial(n int, journal bool) *trial {
	victim, dice := victims[n%len(victims)], rand.New(rand.NewPCG(*seed, uint64(n)))
	c := victim.consumer
	c.Batch, c.Static, c.BufferBytes = 12, true, 1<<20
	if journal {
		c.Journal = s.t.TempDir()
	}
	successor := c
	successor.Work = 0
	if n%5 == 4 {
		c.Endpoint = refusingEndpoint(s.t)
	}
	p := s.start(c)
	p.awaitEffects(1)
	time.Sleep(time.Duration(dice.Int64N(int64(300 * time.Millisecond))))
	p.Kill()
	s.drain(successor)
	left, _ := os.ReadDir(c.Journal)
	assert.Empty(s.t, left, "left in the journal's folder")
	ledger := s.ledger()
	return &trial{
		victim: victim.name, group: s.group, sound: c.Habit == processFirst,
		missing: s.produced.without(atLeast(1, ledger)), repeated: atLeast(2, ledger), lastStarts: p.lastStarts(),
	}
}

// killTrials runs many groups on one topic, has judge look at each, and logs the sums of what judge counts.
func killTrials(t *testing.T, journal bool, judge func(*testing.T, *trial) map[string]int) {
	takeTurn(t)
	topic := newScenario(t, sharedServe(t), 2, nil)
	topic.produce(180)
	trials := make([]*trial, *kills)
	var running errgroup.Group
	running.SetLimit(8)
	for n := range trials {
		running.Go(func() error {
			t.Run(fmt.Sprint("kill ", n), func(t *testing.T) {
				s := *topic
				s.t, s.group = t, kafkatest.Name("trial")
				trials[n] = s.trial(n, journal)
			})
			return nil
		})
	}
	must.Succeed(t, running.Wait())
	if t.Failed() {
		return
	}
	topic.awaitSample()
	topic.awaitGrace()
	var all report
	// A hole that the watcher has only just read waits out a grace of its own.
	rig.Await(t, "a word on every missing record", func() (lacking string) {
		topic.awaitGrace()
		all = report{}
		topic.serve.ask(t, &all, "findings", "--topic", topic.topic, "--state", "all")
		for _, k := range trials {
			k.report = all.standing(k.group)
			silent := k.missing.without(k.records(schema.Lost, schema.BlindSpot), k.unverified())
			lacking += rig.Unless(len(silent) == 0, k.group, silent)
		}
		return lacking
	})

	sums := map[string]map[string]int{}
	for n, k := range trials {
		t.Run(fmt.Sprint("verdict ", n, " ", k.victim), func(t *testing.T) {
			for _, f := range all.Findings {
				if f.Group == k.group && k.sound && f.Severity == schema.Critical {
					t.Errorf("a sound consumer was killed: %+v", f)
				}
			}
			if sums[k.victim] == nil {
				sums[k.victim] = map[string]int{}
			}
			counts := judge(t, k)
			if t.Failed() {
				t.Log(describeAll(k.Findings))
			}
			counts["kills"], counts["missing"], counts["repeated"] = 1, len(k.missing), len(k.repeated)
			for name, count := range counts {
				sums[k.victim][name] += count
			}
		})
	}
	faults := 0
	for _, victim := range slices.Sorted(maps.Keys(sums)) {
		t.Logf("seed %d, %s: %v", *seed, victim, sums[victim])
		faults += sums[victim]["missing"] + sums[victim]["repeated"]
	}
	assert.NotZero(t, faults, "no record was lost or repeated, so the trials show nothing")
}

// standing is one group's part of a report, without what was retracted.
func (r report) standing(group string) report {
	r.Findings = slices.DeleteFunc(slices.Clone(r.Findings), func(f schema.Finding) bool { return f.Group != group || f.State == schema.Retracted })
	r.Coverage.Streams = slices.DeleteFunc(slices.Clone(r.Coverage.Streams), func(c schema.Coverage) bool { return c.Group != group })
	return r
}

func (r report) confirmed(kind schema.Kind) set {
	return r.recordsWhere(func(f schema.Finding) bool { return f.Kind == kind && f.Confidence == schema.Confirmed })
}

func (r report) running(kind schema.Kind) set {
	return r.recordsWhere(func(f schema.Finding) bool {
		return f.Kind == kind && f.Cause == handlerRunning && f.Confidence == schema.Probable
	})
}

// requireExact requires the ledgers' own losses and repeats, confirmed, apart from the records that were running.
func (k *trial) requireExact(t *testing.T) map[string]int {
	t.Helper()
	k.requireOnly(t, schema.EarlyCommit, schema.Lost, schema.Duplicate)
	counts := map[string]int{}
	for kind, truth := range map[schema.Kind]set{schema.Lost: k.missing, schema.Duplicate: k.repeated} {
		confirmed, running := k.confirmed(kind), k.running(kind)
		assert.Equal(t, truth.without(running), confirmed, "confirmed "+string(kind))
		assert.Empty(t, k.records(kind).without(confirmed, running), "neither confirmed nor running, and "+string(kind))
		assert.Empty(t, running.without(k.lastStarts), "called running, and no worker's last")
		counts[string(kind)+"/confirmed"], counts[string(kind)+"/running"] = len(confirmed), len(running)
		counts[string(kind)+"/running/true"] = len(running.within(truth))
	}
	return counts
}

func TestKillTrialsWithAJournal(t *testing.T) {
	killTrials(t, true, func(t *testing.T, k *trial) map[string]int { return k.requireExact(t) })
}

func TestKillTrialsWithoutAJournal(t *testing.T) {
	killTrials(t, false, func(t *testing.T, k *trial) map[string]int {
		k.requireOnly(t, schema.EarlyCommit, schema.Lost, schema.Duplicate, schema.BlindSpot)
		lost, blind := k.records(schema.Lost), k.records(schema.BlindSpot)
		assert.Empty(t, k.confirmed(schema.Lost).without(k.missing), "in the ledger, and called confirmed lost")
		assert.Empty(t, k.records(schema.Duplicate).without(k.repeated), "called a duplicate, and no repeat in the ledger")
		return map[string]int{
			"missing/lost": len(k.missing.within(lost)), "missing/blind": len(k.missing.within(blind)), "missing/unverified": len(k.missing.without(lost, blind)),
			"processed/lost": len(lost.without(k.missing)), "repeated/duplicate": len(k.records(schema.Duplicate)),
		}
	})
}

func TestALateJournalRevisesTheVerdictOnce(t *testing.T) {
	takeTurn(t)
	s := newScenario(t, sharedServe(t), 1, nil)
	plain := consumer{Habit: commitFirst, Batch: 50, Workers: 1, Static: true}
	s.produce(50)
	s.drain(plain)
	s.produce(150)
	journaled := plain
	journaled.Journal = t.TempDir()
	victim := journaled
	victim.Endpoint, victim.Work = refusingEndpoint(t), 200*time.Millisecond
	p := s.start(victim)
	p.awaitEffects(3)
	p.Kill()
	s.drain(plain)

	k := trial{missing: s.produced.without(atLeast(1, s.ledger())), repeated: set{}, lastStarts: p.lastStarts()}
	k.report = s.serve.awaitReport(t, "a word on the missing records", s.group, func(r report) bool {
		return len(k.missing.without(r.records(schema.Lost, schema.BlindSpot))) == 0
	})
	assert.Empty(t, k.confirmed(schema.Lost), "confirmed lost before the journal came")

	k.report = report{}
	rig.Decode(t, &k.report, "check", journaled.Journal, "--fail-on", "never")
	k.requireExact(t)
	k.report = report{}
	s.serve.ask(t, &k.report, "import", journaled.Journal)
	k.requireExact(t)

	imported := s.serve.findings(t, s.group).Findings
	s.drain(journaled)
	assert.Empty(t, must.Get(os.ReadDir(journaled.Journal)), "left by the next start")
	s.awaitGrace()
	assert.ElementsMatch(t, describeAll(imported), describeAll(s.serve.findings(t, s.group).Findings), "the findings once it was shipped again")
	assert.Empty(t, s.selectRecords("successes > 1"), "records with several successes in SQL")
}

func describeAll(findings []schema.Finding) (lines []string) {
	for _, f := range findings {
		lines = append(lines, f.ID+" "+brief(f))
	}
	return lines
}

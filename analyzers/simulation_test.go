package analyzers

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/simulator"
	"github.com/commitaudit/commitaudit/test/size"
)

func decode(t *testing.T, requests []simulator.Request) (batches []schema.Batch, whole schema.Batch) {
	t.Helper()
	for _, request := range requests {
		batch, counted, err := otlp.DecodeProto(request.Proto())
		require.NoError(t, err)
		require.Zero(t, counted.Rejected, counted.FirstRejection)
		batches = append(batches, batch)
		whole.Add(batch)
	}
	return batches, whole
}

var seedFactor = flag.Uint64("seeds", size.Pick[uint64](1, 5), "multiplies the number of simulated histories")

// simulate has wrong say what is wrong with the verdicts on each of some plain histories, and some with detours.
func simulate(t *testing.T, plain, detours uint64, wrong func(*testing.T, simulator.History) string) {
	// With so small a heap, the default would spend a third of the time on garbage.
	defer debug.SetGCPercent(debug.SetGCPercent(1600))
	run := func(name string, seeds uint64, generate func(uint64) simulator.History) {
		t.Run(name, func(t *testing.T) {
			failures := 0
			for seed := range seeds * *seedFactor {
				if diff := wrong(t, generate(seed)); diff != "" {
					t.Errorf("seed %d: %s", seed, diff)
					failures++
					if failures == 10 {
						t.FailNow()
					}
				}
			}
		})
	}
	run("plain", plain, simulator.Generate)
	run("detours", detours, simulator.GenerateDetours)
}

// production is what serve runs with by default, over a store with the default retention.
var production = Config{
	Skew: time.Minute, Grace: time.Minute, StallAfter: 5 * time.Minute,
	EvidenceKept: 30 * 24 * time.Hour, FindingsKept: 365 * 24 * time.Hour,
}

func TestCheckFindsTheSimulatorsTruth(t *testing.T) {
	seen := map[string]int{}
	simulate(t, 1000, 300, func(t *testing.T, history simulator.History) string {
		diff, known := check(t, history, history.Seed%4)
		if !history.Exact() {
			known = append(known, "weaker truth in "+t.Name())
		}
		for _, name := range known {
			seen[name]++
		}
		return diff
	})
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%d histories: %s", seen[name], name)
	}
}

func check(t *testing.T, history simulator.History, arrival uint64) (diff string, known []string) {
	_, whole := decode(t, history.Requests(arrival))
	auditor := Check(production, whole)
	return history.Compare(auditor.Findings(), auditor.Coverage())
}

func TestEveryKnownFaultStillOccurs(t *testing.T) {
	for _, fault := range simulator.KnownFaults {
		history := fault.Example()
		if diff, known := check(t, history, history.Seed%5); diff != "" || !slices.Contains(known, fault.Name) {
			t.Errorf("the example of %q shows %q. If it is mended, take it off the list.\n%s", fault.Name, known, diff)
		}
	}
}

// Each history runs with the narrowest extents, as on a long partition. It also runs with production's, which hold it whole.
func TestIncrementalAnalysisFindsTheSimulatorsTruth(t *testing.T) {
	simulate(t, 600, 100, func(t *testing.T, history simulator.History) string {
		batches, whole := decode(t, history.Requests(history.Seed%5))
		want := counts(Check(production, whole))
		for _, split := range []bool{true, false} {
			config := production
			config.SplitExtents = split
			s := serve(t, config, batches, rand.New(rand.NewPCG(history.Seed, 1)))
			diff, _ := history.Compare(s.all(), s.auditor.Coverage())
			if diff == "" && !reflect.DeepEqual(counts(s.auditor), want) {
				diff = fmt.Sprintf("coverage is %+v, and from check %+v", counts(s.auditor), want)
			}
			if diff != "" {
				return fmt.Sprintf("with SplitExtents %t: %s", split, diff)
			}
		}
		return ""
	})
}

// serve gives a service some batches, with passes, checkpoints and crashes between them, and lets the last grace end.
func serve(t *testing.T, config Config, batches []schema.Batch, random *rand.Rand) *service {
	s := newService(t, config)
	for _, batch := range batches {
		s.receive(batch)
		if random.IntN(4) > 0 {
			s.pass(time.Duration(random.IntN(40)) * time.Second)
			if random.IntN(10) == 0 {
				s.checkpoint()
			}
		}
		if random.IntN(30) == 0 {
			s.crash()
		}
	}
	s.pass(time.Second)
	s.pass(2 * time.Minute)
	return s
}

// counts is the coverage without what is owed, whose ids depend on what was published on the way.
func counts(a *Auditor) []schema.Coverage {
	all := a.Coverage()
	for i := range all {
		all[i].Owed = nil
	}
	return all
}

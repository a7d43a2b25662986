package analyzers

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/simulator"
)

func decode(t *testing.T, requests []simulator.Request) (batches []schema.Batch, whole schema.Batch) {
	t.Helper()
	for _, request := range requests {
		batch, tally, err := otlp.DecodeProto(request.Proto())
		if err != nil || tally.Rejected > 0 {
			t.Fatal(err, tally.FirstRejection)
		}
		batches = append(batches, batch)
		whole.Add(batch)
	}
	return batches, whole
}

var seedFactor = flag.Uint64("seeds", 1, "multiplies the number of simulated histories")

// simulate has wrong say what is wrong with the verdicts on each of some plain histories, and some with detours.
func simulate(t *testing.T, plain, detours uint64, wrong func(*testing.T, simulator.History) string) {
	run := func(name string, seeds uint64, generate func(uint64) simulator.History) {
		t.Run(name, func(t *testing.T) {
			failures := 0
			for seed := range seeds * *seedFactor {
				if diff := wrong(t, generate(seed)); diff != "" {
					t.Errorf("seed %d: %s", seed, diff)
					if failures++; failures == 10 {
						t.FailNow()
					}
				}
			}
		})
	}
	run("plain", plain, simulator.Generate)
	run("detours", detours, simulator.GenerateDetours)
}

func TestCheckFindsTheSimulatorsTruth(t *testing.T) {
	simulate(t, 5000, 1500, func(t *testing.T, history simulator.History) string {
		_, whole := decode(t, history.Requests(history.Seed%4))
		return history.Diff(Check(testConfig, whole).Findings())
	})
}

func TestIncrementalAnalysisFindsTheSimulatorsTruth(t *testing.T) {
	defer func(was uint64) { nearby = was }(nearby)
	nearby = 0
	simulate(t, 3000, 500, func(t *testing.T, history simulator.History) string {
		random := rand.New(rand.NewPCG(history.Seed, 1))
		batches, whole := decode(t, history.Requests(history.Seed%5))
		s := newService(t, testConfig)
		for _, batch := range batches {
			if s.receive(batch); random.IntN(4) > 0 {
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
		diff := history.Diff(s.all())
		if want := counts(Check(testConfig, whole)); diff == "" && !reflect.DeepEqual(counts(s.auditor), want) {
			diff = fmt.Sprintf("coverage is %+v, and from check %+v", counts(s.auditor), want)
		}
		return diff
	})
}

package analyzers

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// chaos is evidence that no consumer or broker would produce.
func chaos(random *rand.Rand) *script {
	s := play("")
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	offset := func() uint64 { return random.Uint64N(12) }
	for range 5 + random.IntN(40) {
		who, first := pick("a", "b", "A", "B"), offset()
		records := fmt.Sprintf("%d-%d", first, first+random.Uint64N(4))
		switch random.IntN(15) {
		case 10, 11, 12, 13:
			s.then(fmt.Sprint(who, " ", pick("ok", "ok", "failed", "deferred", "dead_lettered", "rolled_back", "stock"), " ", first,
				pick("", " key=k", " key=k", " key=j"), pick("", " op=x", " op=y"), pick("", "", " on=retry", " on=dead as=alerts"), pick("", "", " doubt"), pick("", "", " forwarding"),
				pick("", fmt.Sprint(" from=", offset())), pick("", fmt.Sprint(" to=", pick("orders", "retry", "dead"), "@", offset()))))
		case 14:
			s.then(pick(who+" ok "+records+" doubt", who+" clock 1500000h", who+" clock -490000h", who+" clock 0s", who+" ok 9223372036854775807 key=k from=9223372036854775806"))
		case 0, 1, 2, 3:
			s.then(fmt.Sprint(who, " ", pick("poll", "poll", "ok", "ok", "failed", "filtered", "stock", "dropped"), " ", records))
		case 4, 5:
			s.then(fmt.Sprint(who, " ", pick("commit", "commit", "commit", "release"), " ", first, " ", pick("ok", "ok", "failed", "unknown")))
		case 6:
			s.then(pick(who+" gap", who+" close", "wait 10s", "wait 30m", who+" clock -2m"))
		case 7:
			s.then(pick("log ", "aborted ", "marker ", "empty ") + records)
		default:
			s.then(fmt.Sprint("broker ", first, offset()/2, offset(), " ", pick(
				fmt.Sprint("probed=", offset()), "operator", "gone=expired", "gone=topic_deleted", "members=subscribed",
				fmt.Sprintf("reset=%s,%d,%d", s.now.Sub(scriptTime), offset()/6*first, offset()),
				fmt.Sprintf("copies=%s,%d,1h,compacted,%s", pick("retry", "dead"), first, pick("kept", "kept", "kept", "deleted")))))
		}
	}
	return s
}

func TestAnyEvidenceGivesWellFormedFindings(t *testing.T) {
	config := testConfig
	config.StallAfter, config.EvidenceKept, config.FindingsKept = time.Minute, time.Hour, 48*time.Hour
	for seed := range 160 * *seedFactor {
		random := rand.New(rand.NewPCG(seed, 2))
		config.Policy = func(schema.Stream) schema.Policy {
			return []schema.Policy{{}, {RetryBudget: 1, RetryDeadline: time.Second, DeadLetterTopic: "dead"}}[seed%2]
		}
		history := chaos(random)
		whole := history.whole()
		checked := Check(config, whole)
		s := newService(t, config)
		random.Shuffle(len(history.batches)/2, func(i, j int) { history.batches[i], history.batches[j] = history.batches[j], history.batches[i] })
		// A join can read rows that the inbox has yet to announce.
		const unannounced = 2
		for i := range len(history.batches) + unannounced {
			if i < len(history.batches) {
				s.store(history.batches[i])
			}
			if i < unannounced {
				continue
			}
			s.announce(history.batches[i-unannounced])
			s.pass([]time.Duration{time.Second, time.Second, time.Minute, 9 * time.Hour}[random.IntN(4)])
			if random.IntN(8) == 0 {
				s.checkpoint()
				s.crash()
			}
		}
		s.pass(time.Hour)
		if eras := slices.DeleteFunc(checked.Coverage(), func(c schema.Coverage) bool { return c.Stream != testStream }); len(eras) > 0 {
			Tell(eras, 5, whole.ByStream()[testStream], checked.Findings())
		}
		for _, findings := range [][]schema.Finding{checked.Findings(), s.auditor.Findings()} {
			ids, unprocessedIn := map[string]bool{}, map[[2]any]schema.Ranges{}
			for _, f := range findings {
				if ids[f.ID] || f.Records == 0 || f.Summary == "" || f.Advice == "" {
					t.Fatalf("seed %d: %+v", seed, f)
				}
				ids[f.ID] = true
				if f.Kind == schema.Lost || f.Kind == schema.Skipped || f.Kind == schema.BlindSpot {
					era := [2]any{f.Stream, f.Era}
					if twice := unprocessedIn[era].Intersect(f.Ranges); len(twice) > 0 {
						t.Fatalf("seed %d: two verdicts on %s", seed, twice)
					}
					unprocessedIn[era] = unprocessedIn[era].Union(f.Ranges)
				}
			}
		}
	}
}

package analyzers

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/simulator"
)

var absurdTimes = []int64{1, time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano(), schema.Never}

// One more span joins a history, from one of its instances and on one of its streams, about a record that the history lacks.
func TestOneAbsurdSpanSpoilsNoOtherVerdict(t *testing.T) {
	config := testConfig
	config.SplitExtents = true
	simulate(t, 60, 30, func(t *testing.T, history simulator.History) string {
		random := rand.New(rand.NewPCG(history.Seed, 3))
		batches, _ := decode(t, history.Requests(history.Seed%2))
		at := random.IntN(len(batches))
		i := slices.IndexFunc(batches[at].Chunks, func(c schema.Chunk) bool { return c.Peer == schema.Stream{} })
		if i < 0 {
			return ""
		}
		chunk := batches[at].Chunks[i]
		e := chunk.Events[0]
		e = schema.Event{Op: schema.OpProcess, Range: schema.Range{Start: schema.MaxEnd - 2, End: schema.MaxEnd - 1}, Began: e.Began + 1, Ended: e.Ended, Key: e.Key}
		switch when := absurdTimes[random.IntN(len(absurdTimes))]; random.IntN(4) {
		case 0:
			e.Began, e.Ended = min(e.Began, when), max(e.Ended, when)
			fallthrough
		case 1:
			// An earlier success with the key would rightly be an inversion.
			e.Key = 0
		case 2:
			e.Began, e.Ended = when, when
		case 3:
			e.Op, e.Key, e.End, e.Began, e.Ended = schema.OpCommit, 0, e.Start, when, when
		}
		chunk.Events = []schema.Event{e}
		batches[at].Chunks = append(batches[at].Chunks, chunk)

		others := func(findings []schema.Finding) (rest []schema.Finding) {
			for _, f := range findings {
				f.Ranges = f.Ranges.Subtract(schema.SetOf(e.Range))
				if len(f.Ranges) > 0 {
					rest = append(rest, f)
				}
			}
			return rest
		}
		diff := history.Diff(others(Check(config, merged(batches)).Findings()))
		s := newService(t, config)
		s.now = time.Date(2025, 6, 3, 12, 0, 0, 0, time.UTC)
		s.crash()
		for _, batch := range batches {
			s.receive(batch)
			s.pass(time.Second)
		}
		s.pass(2 * time.Minute)
		diff += history.Diff(others(s.all()))
		if diff != "" {
			return fmt.Sprintf("with %s %s at %d-%d: %s", e.Op, e.Range, e.Began, e.Ended, diff)
		}
		return ""
	})
}

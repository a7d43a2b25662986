package sharded

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
	"github.com/commitaudit/commitaudit/test/simulator"
)

// senders is how many requests are under way at once.
const senders = 400

// simulation is many groups' histories, and their requests in one shuffled line, with resends.
type simulation struct {
	histories []simulator.History
	requests  [][]byte
}

func simulate(from, to uint64) (s simulation) {
	for seed := from; seed < to; seed++ {
		history := simulator.Generate(seed)
		s.histories = append(s.histories, history)
		for _, request := range history.Requests(seed % 5) {
			s.requests = append(s.requests, request.JSON())
		}
	}
	rand.New(rand.NewPCG(from, 0)).Shuffle(len(s.requests), reflect.Swapper(s.requests))
	return s
}

func (s simulation) file(t *testing.T) string {
	return rig.File(t, string(bytes.Join(s.requests, []byte("\n"))))
}

// wrong tells how the findings differ from the simulator's truth.
func (s simulation) wrong(findings []schema.Finding) (diffs string) {
	for _, history := range s.histories {
		diffs += history.Diff(findings)
	}
	return diffs
}

// verdicts gives a line for each finding. It leaves out the id, which follows from the records that were found first.
func verdicts(findings []schema.Finding) string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, fmt.Sprintln(f.Stream, f.Kind, f.Ranges, f.State, f.Severity, f.Confidence, f.Cause))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// send resends nothing, so each request has to be acknowledged. It goes round the collectors, as a load balancer
// does, and calls midway with other requests under way.
func send(t *testing.T, requests [][]byte, midway func(), collectors ...*rig.Serve) {
	t.Helper()
	var sending errgroup.Group
	sending.SetLimit(senders)
	for i, request := range requests {
		if i == len(requests)/2 && midway != nil {
			midway()
		}
		sending.Go(func() error { return collectors[i%len(collectors)].Post(t.Context(), request) })
	}
	must.Succeed(t, sending.Wait())
}

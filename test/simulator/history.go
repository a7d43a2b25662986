package simulator

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

const topic = "orders"

// History is the life of one consumer group, and what an audit of it must find.
type History struct {
	Seed uint64
	// Group is unique to the seed, as are service names, instance ids and span
	// ids, so that many histories can share a store.
	Group string
	Truth []Verdict
	// Features names the behaviour that occurred, in alphabetical order.
	Features []string

	// kinds are those that the truth covers.
	kinds []schema.Kind
	*verdicts
}

// Verdict is one fault of one offset.
type Verdict struct {
	Kind   schema.Kind
	State  schema.State
	Stream schema.Stream
	Offset uint64
	// Cause is set where the evidence allows only one.
	Cause schema.Cause
}

// Generate returns the history of a seed, which is the same on every call.
func Generate(seed uint64) History {
	random := dice{rand.New(rand.NewPCG(seed, 0x9e3779b97f4a7c15))}
	return play(random, drawClimate(random), fmt.Sprintf("group-%d", seed)).truth().history(seed, schema.Rewind)
}

func (j *verdicts) history(seed uint64, kinds ...schema.Kind) History {
	return History{
		Seed: seed, Group: j.group, Truth: j.demanded, Features: slices.Sorted(maps.Keys(j.features)),
		kinds: slices.Concat(commitKinds, kinds), verdicts: j,
	}
}

// Exact reports whether the truth leaves an audit no choice on any record.
func (h History) Exact() bool {
	for v := range h.tolerated {
		if !slices.ContainsFunc(h.Truth, func(demanded Verdict) bool { return demanded.withoutCause() == v }) {
			return false
		}
	}
	return true
}

// world is a history while it is being played.
type world struct {
	scheduler
	dice
	climate
	group        string
	partitions   []*partition
	processes    []*process
	maxProcesses int
	// ledger holds every span that began, in that order.
	ledger   []*span
	features map[string]bool
	// layout is set in a history with detours.
	layout *layout
}

func play(d dice, c climate, group string) *world {
	w := &world{dice: d, climate: c, group: group, features: map[string]bool{}}
	w.spawn(w.coordinate)
	w.run()
	return w
}

func (w *world) note(feature string) { w.features[feature] = true }

// climate is what may go wrong in a history.
type climate struct {
	// mishaps are crashes, zombies, replays and revocations without a commit.
	mishaps bool
	// bugs are habits that commit the wrong offset, or at the wrong time.
	bugs bool
	// leaks are spans that ended but were never exported.
	leaks bool
}

func drawClimate(d dice) climate {
	switch n := d.IntN(100); {
	case n < 28:
		return climate{}
	case n < 38:
		return climate{mishaps: true}
	case n < 50:
		return climate{mishaps: true, leaks: true}
	case n < 78:
		return climate{mishaps: true, bugs: true}
	default:
		return climate{mishaps: true, bugs: true, leaks: true}
	}
}

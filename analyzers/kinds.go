// Package analyzers gives the verdicts. Each kind of finding is one value, in a file of its name,
// and this file lists them. The packages under internal/ gather the facts that they share, and name no kind.
// Nothing here does I/O or has a clock: callers bring the evidence and the time.
package analyzers

import (
	"github.com/commitaudit/commitaudit/analyzers/internal/rule"
	"github.com/commitaudit/commitaudit/schema"
)

// rules lists the kinds in the order in which people see them, and then their precedence.
var rules = rule.NewSet([]*rule.Kind{
	earlyCommit,
	lost,
	skipped,
	duplicate,
	rewind,
	blindSpot,
	replayExpiring,
	replayExpired,
	stalled,
	concurrentOwners,
	commitBeyondEnd,
	logReset,
	abortedRead,
	duplicateDeadLetter,
	orderInversion,
	retryAmplification,
	newOperation,
}, [][]rule.Verdict{
	// Where deliveries disagree on a record, a holder's own commit says more than a gap in its spans, and that says more than another's silence.
	{{Kind: lost}, {Kind: skipped}},
	{{Kind: blindSpot, Cause: missingSpans}},
	{{Kind: lost, Cause: silentTail}},
	{{Kind: blindSpot}},
})

// Kinds names every kind.
func Kinds() []schema.Kind {
	var names []schema.Kind
	for _, k := range rules.Kinds {
		names = append(names, k.Name)
	}
	return names
}

// Kind describes a kind. It is nil for a name that none has.
func Kind(name schema.Kind) *rule.Kind { return rules.Kind(name) }

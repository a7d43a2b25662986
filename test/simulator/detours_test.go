package simulator

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
)

var detours = sync.OnceValue(func() []History {
	histories := make([]History, 2000)
	for seed := range histories {
		histories[seed] = GenerateDetours(uint64(seed))
	}
	return histories
})

func TestEveryDetourOccursInAFairShareOfHistories(t *testing.T) {
	counts := map[string]int{}
	for _, h := range detours() {
		traits := map[string]bool{}
		for _, feature := range h.Features {
			traits[feature] = true
		}
		for _, v := range h.Truth {
			traits[string(v.Kind)], traits[fmt.Sprint(v.Kind, " ", v.Cause)], traits[string(v.State)] = true, true, true
		}
		if len(h.tolerated) == 0 {
			traits["silence"] = true
			for _, feature := range h.Features {
				traits["silence with "+feature] = true
			}
		}
		for trait := range traits {
			counts[trait]++
		}
	}
	for least, traits := range map[int][]string{
		200: {"silence", "order_inversion", "retry_amplification", "duplicate_dead_letter", "duplicate", "lost", "packed attempts", "crash", "rebalance"},
		40: {
			"new_operation changed_id", "duplicate_dead_letter redelivered", "duplicate_dead_letter failed_again", "retry_amplification over_budget",
			"duplicate repeated_copy", "duplicate same_operation", "early_commit commit_before_dead_letter",
			"lost commit_before_dead_letter", "lost dead_letter_failed", "lost swallowed_failure",
			"order_inversion worker_pool", "order_inversion retry_topic", "order_inversion redrive",
			"retry in place", "further retry topic", "retry by the same instance", "retry by another instance", "retry by another group",
			"another group reads dead letters", "redrive from the dead-letter topic", "redrive onto the source", "second redrive", "redrive without headers",
			"unanswered committed transaction", "unanswered aborted transaction", "silent tail", "dropped span",
		},
		15: {
			"recovered", "silence with worker pool", "silence with retry topic", "silence with aborted transaction", "silence with failed write",
			"silence with another group reads dead letters", "silence with redrive onto the source",
		},
	} {
		for _, trait := range traits {
			assert.GreaterOrEqual(t, counts[trait], least, "histories with %q", trait)
		}
	}
}

func TestASeedAlwaysGivesTheSameDetours(t *testing.T) {
	for _, h := range detours()[:100] {
		require.Equal(t, h.String(), GenerateDetours(h.Seed).String(), "seed %d", h.Seed)
	}
}

func TestDiffLetsASuspicionPassUnlessItIsConfirmed(t *testing.T) {
	suspicions := 0
	for _, h := range detours()[:500] {
		for v, most := range h.tolerated {
			if most != schema.Probable || slices.ContainsFunc(h.Truth, func(w Verdict) bool { return w.Kind == v.Kind }) {
				continue
			}
			suspicions++
			f := schema.Finding{Kind: v.Kind, State: v.State, Stream: v.Stream, Confidence: schema.Probable, Ranges: rangesOf([]uint64{v.Offset})}
			require.Empty(t, h.Diff(append(findingsOf(h), f)))
			f.Confidence = schema.Confirmed
			require.Contains(t, h.mistakes(append(findingsOf(h), f)), mistake{falseCertainty, v}, "seed %d", h.Seed)
		}
	}
	assert.Positive(t, suspicions, "no history leaves room for a suspicion")
}

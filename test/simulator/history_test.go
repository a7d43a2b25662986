package simulator

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
)

var sample = sync.OnceValue(func() []History {
	histories := make([]History, 2000)
	for seed := range histories {
		histories[seed] = Generate(uint64(seed))
	}
	return histories
})

func TestASeedAlwaysGivesTheSameHistory(t *testing.T) {
	sameBytes := func(a, b Request) bool { return bytes.Equal(a.Proto(), b.Proto()) }
	for _, h := range sample()[:100] {
		again := Generate(h.Seed)
		require.Equal(t, h.String(), again.String(), "seed %d", h.Seed)
		require.Equal(t, h.Truth, again.Truth, "seed %d", h.Seed)
		require.True(t, slices.EqualFunc(h.Requests(7), again.Requests(7), sameBytes), "seed %d gave other requests", h.Seed)
	}
}

func TestEveryVerdictAndFeatureOccurs(t *testing.T) {
	counts := map[string]int{}
	for _, h := range sample() {
		for trait := range traitsOf(h) {
			counts[trait]++
		}
	}
	wanted := []string{
		"early_commit open", "lost open", "lost recovered", "duplicate open", "rewind open", "blind_spot open",
		"crash_before_commit", "rebalance as a cause", "failed_commit", "off_by_one_commit", "rewind",
		"lost only in the evidence", "undecided record",
		"asynchronous commit", "swallowed failure", "retry", "rolled-back transaction", "failed commit",
		"off-by-one commit", "stale commit", "withdrawn commit", "commit of the read position on revoke",
		"crash", "clean close", "rebalance", "rebalance and back", "zombie's commit refused",
		"replay by a new run", "replay by seeking back", "restart with a run id", "restart without a run id",
		"restart that loses spans", "restart after lost spans", "restart whose read call commits",
		"holes in the log", "offsets from zero", "offsets from anywhere", "offsets near 2^62",
		"dropped span", "silent tail", "clocks a minute apart", "commit that ends after later work",
	}
	for _, l := range slices.Concat(sequentialLoops, otherSoundLoops, earlyLoops) {
		wanted = append(wanted, l.name)
	}
	for _, trait := range wanted {
		assert.GreaterOrEqual(t, counts[trait], 15, "histories with %q", trait)
	}
	assert.InDelta(t, 34, 100*counts["empty truth"]/len(sample()), 6, "the percentage of histories with an empty truth")
}

func traitsOf(h History) map[string]bool {
	traits := map[string]bool{}
	mark := func(trait string, holds bool) {
		if holds {
			traits[trait] = true
		}
	}
	for _, feature := range h.Features {
		mark(feature, true)
	}
	mark("empty truth", len(h.Truth) == 0)
	mark("undecided record", !h.Exact())
	for _, v := range h.Truth {
		mark(fmt.Sprint(v.Kind, " ", v.State), true)
		mark(string(v.Cause), v.Cause != causeRebalance)
		mark("rebalance as a cause", v.Cause == causeRebalance)
		mark("lost only in the evidence", v.Kind == schema.Lost && v.State == schema.Open && h.tolerated[v] == schema.Probable)
	}
	for i, s := range h.ledger[1:] {
		before := h.ledger[i]
		mark("clocks a minute apart", (s.process.skew-before.process.skew).Abs() == maxSkew)
		restarted := s.process.identity != s.process
		mark("restart that loses spans", restarted && !s.process.complete())
		mark("restart after lost spans", restarted && !s.process.identity.complete())
		mark("restart whose read call commits", restarted && s.process.loop.name == commitInReadLoop.name)
		mark("commit that ends after later work",
			before.commits() && s.disposes() && s.delivery == before.delivery && s.ended < before.ended)
	}
	return traits
}

func TestSoundConsumersLoseNothing(t *testing.T) {
	for seed := range uint64(1000) {
		w := play(dice{rand.New(rand.NewPCG(seed, 1))}, climate{mishaps: seed%2 == 1}, "group")
		h := w.truth().history(seed)
		if !w.mishaps && len(h.tolerated) > 0 {
			t.Fatalf("a group that nothing happened to has a fault:\n%s", h)
		}
		for _, v := range h.Truth {
			if v.Kind == schema.Lost || v.Kind == schema.EarlyCommit {
				t.Fatalf("sound consumers have %+v:\n%s", v, h)
			}
		}
		for _, p := range w.partitions {
			for _, offset := range p.records {
				if offset < p.committed && !slices.ContainsFunc(p.accounts[offset], (*span).disposes) {
					t.Fatalf("sound consumers committed %d and never disposed of it:\n%s", offset, h)
				}
			}
		}
	}
}

func TestTheStoryHasALineForEverySpan(t *testing.T) {
	for _, h := range sample()[:100] {
		story, exported := h.String(), 0
		for _, r := range h.Requests(0) {
			exported += len(r.spans)
		}
		hidden := strings.Count(story, " LOST ") + strings.Count(story, " unfinished ")
		require.Equal(t, exported, strings.Count(story, " exported "), story)
		require.Equal(t, len(h.ledger), exported+hidden, story)
	}
}

func BenchmarkGenerate(b *testing.B) {
	for seed := uint64(0); b.Loop(); seed++ {
		Generate(seed)
	}
}

package otlp

import (
	"hash/maphash"
	"slices"
	"sync"

	"golang.org/x/time/rate"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// newcomerBurst lets a large fleet appear at once, as it does at each start.
	newcomerBurst     = 200_000
	newcomersPerSec   = 200
	maxRememberedHalf = 500_000
)

// newcomers limits the rate of new streams and instances, each of which costs the store and the analysis lasting state.
type newcomers struct {
	mu      sync.Mutex
	limiter *rate.Limiter
	seed    maphash.Seed
	// When recent is full it becomes older, so only the idle are forgotten.
	recent, older map[uint64]struct{}
}

func newNewcomers(perSecond rate.Limit, burst int) *newcomers {
	return &newcomers{limiter: rate.NewLimiter(perSecond, burst), seed: maphash.MakeSeed(), recent: map[uint64]struct{}{}}
}

// admit reports whether all of the batch may be stored. If not, it cuts the batch down to the admitted chunks.
// Presence goes too: it would vouch for spans that were left out, and turn their absence into a loss.
func (n *newcomers) admit(batch *schema.Batch) (whole bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	chunks := len(batch.Chunks)
	batch.Chunks = slices.DeleteFunc(batch.Chunks, func(c schema.Chunk) bool {
		return !n.admits(maphash.Comparable(n.seed, c.Instance)) || !n.admits(maphash.Comparable(n.seed, c.Stream))
	})
	whole = len(batch.Chunks) == chunks && !slices.ContainsFunc(batch.Presence, func(p schema.Presence) bool {
		return !n.admits(maphash.Comparable(n.seed, p.Instance))
	})
	if !whole {
		batch.Presence = nil
	}
	return whole
}

func (n *newcomers) admits(id uint64) bool {
	if _, known := n.recent[id]; known {
		return true
	}
	if _, known := n.older[id]; !known && !n.limiter.Allow() {
		return false
	}
	if len(n.recent) == maxRememberedHalf {
		n.recent, n.older = map[uint64]struct{}{}, n.recent
	}
	n.recent[id] = struct{}{}
	return true
}

//go:build linux

package faults

import (
	"context"
	"flag"
	"sync"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/test/rig"
	"github.com/commitaudit/commitaudit/test/size"
)

var (
	full = flag.Bool("full", false, "repeat each fault its full number of times")
	seed = flag.Uint64("seed", 1, "chooses the histories, and the moments of the faults")
)

// A trial's load keeps to the clock, so more of them at once would hold senders up for longer than the grace.
func TestMain(m *testing.M) { rig.Main(m, 6) }

// times picks how often a fault is repeated.
func times(short, long int) int {
	if *full {
		return long
	}
	return short
}

// loadSize picks a measure of the load.
func loadSize[T any](light, heavy T) T {
	if *full {
		return heavy
	}
	return size.Pick(light, heavy)
}

func onlyInFull(t *testing.T) {
	t.Helper()
	if !*full {
		t.Skip("runs with -full")
	}
}

// repeat calls work in the background, with pauses, until stop is called or the test ends.
func repeat(t *testing.T, pause time.Duration, work func()) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var working sync.WaitGroup
	working.Go(func() {
		for sleep(ctx, pause) {
			work()
		}
	})
	return func() { cancel(); working.Wait() }
}

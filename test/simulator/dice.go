package simulator

import (
	"math/rand/v2"
	"time"
)

type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

// between includes both bounds.
func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }

func (d dice) lasting(low, high time.Duration) time.Duration {
	return low + time.Duration(d.Int64N(int64(high-low)))
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func either[T any](condition bool, then, otherwise T) T {
	if condition {
		return then
	}
	return otherwise
}

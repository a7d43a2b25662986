package instance

import (
	"cmp"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
)

const (
	// steadyAfter is how long a delay has to hold before it is taken for the clock's.
	steadyAfter = int64(4 * time.Second)
	// ClockError bounds what export delays add to a measured offset.
	ClockError = int64(10 * time.Second)
	// MaxSkew is the most that a clock is believed to be off. Spans older than that are a recording.
	MaxSkew = int64(24 * time.Hour)
)

// Clock measures an instance's clock against the store's. No span can end after
// it has arrived, which proves a clock ahead. Late spans prove a clock behind
// only if they stay equally late as time passes, as those of an old file do not.
type Clock struct {
	// Lead is the most by which spans have ended after their arrival.
	Lead int64
	// Held counts the times that it has held for steadyAfter, up to enough. Anchor is the last such arrival.
	Held   int
	Anchor int64
	// Rival follows the lower leads while this one has never held, since it may rest on one wrong timestamp.
	Rival *Clock
}

func (c *Clock) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list, "Lead", &c.Lead, "Held", &c.Held, "Anchor", &c.Anchor, "Rival", &c.Rival)
}

const heldEnough = 2

func (c *Clock) observe(ended, arrived int64) {
	lead, gap := ended-arrived, arrived-c.Anchor
	tolerance := min(max(gap/4, int64(time.Second)), ClockError)
	switch {
	case c.Anchor == 0 || lead > c.Lead+tolerance:
		*c = Clock{Lead: lead, Anchor: arrived}
	case lead >= c.Lead-tolerance && gap >= steadyAfter:
		*c = Clock{Lead: max(c.Lead, lead), Held: min(c.Held+1, heldEnough), Anchor: arrived}
	case lead < c.Lead-tolerance && c.Held == 0:
		rival := *cmp.Or(c.Rival, &Clock{})
		rival.observe(ended, arrived)
		rival.Rival, c.Rival = nil, &rival
		if rival.steady() {
			*c = rival
		}
	}
}

func (c Clock) steady() bool { return c.Held == heldEnough && c.Lead > -MaxSkew }

// Offset is how far the clock is known to be ahead.
func (c Clock) Offset() int64 {
	if c.steady() {
		return c.Lead
	}
	if c.Lead > MaxSkew {
		return 0
	}
	return max(c.Lead, 0)
}

// SteadyOffset is the offset where it is sure enough to correct times by.
func (c Clock) SteadyOffset() int64 {
	if c.steady() && max(c.Lead, -c.Lead) > ClockError {
		return c.Lead
	}
	return 0
}

package analyzers

import (
	"cmp"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// steadyAfter is how long a delay has to hold before it is taken for the clock's.
	steadyAfter = int64(4 * time.Second)
	// clockError bounds what export delays add to a measured offset.
	clockError = int64(10 * time.Second)
	// maxSkew is the most that a clock is believed to be off. Spans older than that are a recording.
	maxSkew = int64(24 * time.Hour)
)

// clock measures an instance's clock against the store's. No span can end after
// it has arrived, which proves a clock ahead. Late spans prove a clock behind
// only if they stay equally late as time passes, as those of an old file do not.
type clock struct {
	// Lead is the most by which spans have ended after their arrival.
	Lead int64 `json:",omitempty"`
	// Held counts the times that it has held for steadyAfter, up to enough. Anchor is the last such arrival.
	Held   int   `json:",omitempty"`
	Anchor int64 `json:",omitempty"`
	// Rival follows the lower leads while this one has never held, since it may rest on one wrong timestamp.
	Rival *clock `json:",omitempty"`
}

const heldEnough = 2

func (c *clock) observe(ended, arrived int64) {
	lead, gap := ended-arrived, arrived-c.Anchor
	tolerance := min(max(gap/4, int64(time.Second)), clockError)
	switch {
	case c.Anchor == 0 || lead > c.Lead+tolerance:
		*c = clock{Lead: lead, Anchor: arrived}
	case lead >= c.Lead-tolerance && gap >= steadyAfter:
		*c = clock{Lead: max(c.Lead, lead), Held: min(c.Held+1, heldEnough), Anchor: arrived}
	case lead < c.Lead-tolerance && c.Held == 0:
		rival := *cmp.Or(c.Rival, &clock{})
		rival.observe(ended, arrived)
		if rival.Rival, c.Rival = nil, &rival; rival.steady() {
			*c = rival
		}
	}
}

func (c *clock) steady() bool { return c.Held == heldEnough && c.Lead > -maxSkew }

// offset is how far the clock is known to be ahead.
func (c *clock) offset() int64 {
	if c.steady() {
		return c.Lead
	}
	if c.Lead > maxSkew {
		return 0
	}
	return max(c.Lead, 0)
}

// steadyOffset is the offset where it is sure enough to correct times by.
func (c *clock) steadyOffset() int64 {
	if c.steady() && max(c.Lead, -c.Lead) > clockError {
		return c.Lead
	}
	return 0
}

// updateSkew widens the stream's bound to the measured spread of its clocks.
func (a *Auditor) updateSkew(s *stream) {
	low, high := never, longAgo
	if s.Broker != nil {
		low, high = 0, 0
	}
	measure := func(id schema.ID) {
		offset := min(a.lookUp(id).Clock.offset(), maxSkew)
		low, high = min(low, offset), max(high, offset)
	}
	for id := range s.Holders {
		measure(id)
	}
	for _, f := range s.Followers {
		measure(f.Instance.ID())
	}
	var widened int64
	if spread := high - low; high > low && spread > int64(a.config.Skew)+int64(time.Second) {
		widened = (spread/clockError + 2) * clockError
	}
	if widened != s.Widened {
		s.Widened = widened
		for _, r := range s.marked((*mark).fromJoin) {
			s.touch(r.Start, r.End)
		}
	}
}

func (a *Auditor) skew(s *stream) int64 { return max(int64(a.config.Skew), s.Widened) }

// ClockOffsets returns the measured offsets of the instances in a checkpoint, for an export.
func ClockOffsets(saved []schema.Saved) (map[schema.ID]time.Duration, error) {
	a, err := Restore(Config{}, saved, nil, time.Time{})
	if err != nil {
		return nil, err
	}
	offsets := map[schema.ID]time.Duration{}
	for id, i := range a.instances {
		if offset := i.Clock.offset(); offset != 0 {
			offsets[id] = time.Duration(offset)
		}
	}
	return offsets, nil
}

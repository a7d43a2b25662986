package instance

import (
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/schema"
)

// A time in 1970 or 2200 would put its span before or after everything else
// that its instance ever does. Such a time is set aside, so that it spoils nothing else.

const (
	// strayAfter is further than two spans of one process can be apart.
	strayAfter = int64(10 * 365 * 24 * time.Hour)
	maxVotes   = 64
)

// Calendar finds by majority vote which years an instance's clock is in, right or wrong.
type Calendar struct {
	// Now is the latest time that voted with the majority, or 0 before any vote.
	Now   int64
	Votes int
	// Strays is set once a time has been set aside.
	Strays bool
}

func (c *Calendar) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list, "Now", &c.Now, "Votes", &c.Votes, "Strays", &c.Strays)
}

// Observe lets a few of a chunk's events vote. The store's clock has the first vote.
func (c *Calendar) Observe(chunk *schema.Chunk) {
	if c.Now == 0 && !chunk.Imported && chunk.Arrived != 0 {
		c.Now, c.Votes = chunk.Arrived, 1
	}
	for i := len(chunk.Events) - 1; i >= 0; i -= len(chunk.Events)/3 + 1 {
		switch at := chunk.Events[i].Ended; {
		case c.Now != 0 && !c.stray(at):
			c.Now, c.Votes = max(c.Now, at), min(c.Votes+1, maxVotes)
		case c.Votes == 0:
			c.Now, c.Votes = at, 1
		default:
			c.Votes--
		}
	}
}

func (c *Calendar) stray(at int64) bool {
	return c.Now != 0 && (at-c.Now > strayAfter || c.Now-at > strayAfter)
}

// mend lets one end of a period stand in for the other, and reports whether either is usable.
func (c *Calendar) mend(p schema.Period) (mended schema.Period, usable bool) {
	switch from, until := c.stray(p.From), c.stray(p.Until); {
	case from && until:
		return schema.Period{From: c.Now, Until: c.Now}, false
	case from:
		p.From = p.Until
	case until:
		p.Until = p.From
	}
	return p, true
}

// Mended is a chunk without stray times. An attempt with no usable time counts as dropped, and any other such event as missing.
func (c *Calendar) Mended(chunk schema.Chunk) schema.Chunk {
	if !c.Strays || !slices.ContainsFunc(chunk.Events, func(e schema.Event) bool { return c.stray(e.Began) || c.stray(e.Ended) }) {
		return chunk
	}
	events := make([]schema.Event, 0, len(chunk.Events))
	for _, e := range chunk.Events {
		p, usable := c.mend(schema.Period{From: e.Began, Until: e.Ended})
		e.Began, e.Ended = p.From, p.Until
		if usable {
			events = append(events, e)
		} else if e.Op == schema.OpProcess || e.Op == schema.OpDropped {
			events = append(events, schema.Event{Op: schema.OpDropped, Range: e.Range, Began: e.Began, Ended: e.Ended, Seq: e.Seq, TraceID: e.TraceID, SpanID: e.SpanID})
		}
	}
	chunk.Events = events
	return chunk
}

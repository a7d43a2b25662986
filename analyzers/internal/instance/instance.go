// Package instance knows what one consumer process's evidence is worth: which of its
// spans are missing, how far its clock is off, and how it ended.
package instance

import (
	"cmp"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	// LateAttempt is how long after its commit an attempt is still expected: twice
	// Kafka's default max.poll.interval.ms. A later gap in the sequence hides none.
	LateAttempt = int64(10 * time.Minute)
	// SessionTimeout is the least time for which a killed member keeps its partitions.
	SessionTimeout = int64(5 * time.Second)

	maxRejected = 64
	maxSends    = 1024
)

// Worth is what is known about an instance, over all of its streams.
type Worth struct {
	Closed                 bool
	Kill                   Kill
	Isolation, ResetPolicy string
	Clock                  Clock
	// Attempts is set once it has reported any.
	Attempts bool
	// LastAt is the end of its latest span, on its own clock.
	LastAt int64

	lives    []life
	rejected []schema.Period
	sends    []schema.Send
}

// Instance gathers an instance's Worth from its evidence.
type Instance struct {
	worth
	Calendar Calendar
	// HeardAt is on the auditor's clock.
	HeardAt int64
	// News is set if it has changed since the last judging, and Unsaved since the last checkpoint.
	News, Unsaved bool

	runs []schema.SeqRun
	// oneLife is set for an instance with a run id, whose sequence cannot start again.
	oneLife bool
}

// worth keeps the embedded Worth private, since its lives may be out of date.
type worth = Worth

func (i *Instance) Fields(list checkpoint.Fields) checkpoint.Fields {
	i.splitLives()
	return append(list,
		"Runs", &i.runs, "Rejected", &i.rejected, "Closed", &i.Closed, "Kill", &i.Kill, "OneLife", &i.oneLife, "Isolation", &i.Isolation, "ResetPolicy", &i.ResetPolicy,
		"Sends", &i.sends, "Clock", &i.Clock, "Calendar", &i.Calendar, "Attempts", &i.Attempts, "LastAt", &i.LastAt, "HeardAt", &i.HeardAt,
	)
}

// Worth is a copy of what is known now.
func (i *Instance) Worth() Worth {
	i.splitLives()
	return i.worth
}

func (i *Instance) ObservePresence(p schema.Presence) {
	for _, run := range p.Runs {
		run.Period, _ = i.Calendar.mend(run.Period)
		i.runs, i.lives, i.LastAt = append(i.runs, run), nil, max(i.LastAt, run.Until)
	}
	i.Closed, i.oneLife = i.Closed || p.Closed, p.Instance.Run != ""
	i.Isolation, i.ResetPolicy = cmp.Or(p.Isolation, i.Isolation), cmp.Or(p.ResetPolicy, i.ResetPolicy)
	i.sends = append(i.sends, p.Sends...)
	i.sends = slices.Delete(i.sends, 0, max(len(i.sends)-maxSends, 0))
	i.Kill.observe(p)
	if p.ClockOffset != nil {
		i.Clock = Clock{Lead: int64(*p.ClockOffset), Anchor: 1, Held: heldEnough}
	}
	for _, period := range p.Rejected {
		if n := len(i.rejected); n == maxRejected {
			i.rejected[n-1] = i.rejected[n-1].Extend(period)
		} else if !slices.Contains(i.rejected, period) {
			i.rejected = append(i.rejected, period)
		}
	}
}

// ObserveChunk returns the chunk without its stray times.
func (i *Instance) ObserveChunk(chunk schema.Chunk) schema.Chunk {
	if len(chunk.Events) == 0 {
		return chunk
	}
	began, ended := schema.Never, schema.LongAgo
	for k := range chunk.Events {
		e := &chunk.Events[k]
		began, ended, i.Attempts = min(began, e.Began), max(ended, e.Ended), i.Attempts || e.Op == schema.OpProcess
	}
	if i.Calendar.stray(began) || i.Calendar.stray(ended) {
		i.Calendar.Strays = true
		return i.ObserveChunk(i.Calendar.Mended(chunk))
	}
	i.LastAt = max(i.LastAt, ended)
	if chunk.Arrived != 0 && !chunk.Imported {
		i.Clock.observe(ended, chunk.Arrived)
	}
	return chunk
}

// Sent reports whether the instance produced a message in a trace, at or after a moment.
func (w Worth) Sent(trace schema.ID, since int64) bool {
	return slices.ContainsFunc(w.sends, func(send schema.Send) bool { return send.Trace == trace && send.Began >= since })
}

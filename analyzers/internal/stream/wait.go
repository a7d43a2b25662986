package stream

import (
	"cmp"
	"fmt"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/broker"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

func (v *View) grace() time.Duration { return cmp.Or(v.Policy.Grace, v.s.set.config.Grace) }

// Reached reports whether a moment has come. If not, the stream is judged again when it does.
func (v *View) Reached(at int64) bool {
	if v.Now < at {
		v.s.due = min(v.s.due, at)
	}
	return v.Now >= at
}

// wait reports whether less than length has passed since the later of since and
// the first call with this key. If so, the stream is judged again when it has.
func (v *View) wait(key string, since int64, length time.Duration) bool {
	if v.s.sealed {
		v.waiting[schema.Hash(key)] = 0
		return false
	}
	end := v.waitEnd(key, since, length)
	return end != 0 && !v.Reached(end)
}

// waitEnd is when a wait ends, or 0 if it has. Checkpoints hold the hash of its key, so a changed key starts it again.
func (v *View) waitEnd(key string, since int64, length time.Duration) int64 {
	id := schema.Hash(key)
	first, known := v.s.waiting[id]
	if !known {
		first = v.Now
	}
	end := max(first, since, v.s.set.resumedAt) + int64(length)
	if first == 0 || v.Now >= end {
		first, end = 0, 0
	}
	v.waiting[id] = first
	return end
}

// AwaitsSample reports whether the watcher has yet to look for a reset, of the log or by an operator, that would explain some records.
func (v *View) AwaitsSample(key string, records schema.Ranges) bool {
	// A watcher with no news speaks once a minute, so one that is silent for slowLook has stopped.
	const look, slowLook = 15 * time.Second, 90 * time.Second
	// A new stream's spans can come before its first sample.
	report, watched := v.s.set.reports[v.Stream.Cluster]
	if (!watched && !v.Sampled()) || len(records.Subtract(broker.Falls.Offsets(v))) == 0 {
		return false
	}
	if first, known := v.s.waiting[schema.Hash(key)]; known && max(report.At, v.s.set.sampledAt[v.Stream.Cluster]) >= first {
		return v.wait(key, 0, min(v.grace(), look))
	}
	// The watcher's next word may be of another stream, which would not have this one judged again.
	return v.wait(key, 0, min(slowLook, 6*v.grace())) && !v.Reached(v.Now+int64(time.Second))
}

// AwaitsSpans reports whether spans that would explain what only the broker has shown may be on their way.
func (v *View) AwaitsSpans(key string, records schema.Ranges) bool {
	sending := func(h sweep.Holder) bool {
		return v.Now-max(h.HeardAt, v.s.set.resumedAt) < int64(v.grace()) && !v.Instance(h.ID).Complete()
	}
	return len(records) > 0 && v.AnyHolder(sending) && v.wait(fmt.Sprint(key, records[0].Start), 0, v.grace())
}

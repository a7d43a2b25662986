package stream

import (
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/broker"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	// maxRipening bounds how long a hole waits for its spans before the watcher is asked to read it.
	maxRipening = 15 * time.Second
	// manyUnseen runs of unseen records show sampling, and reading more would add nothing.
	manyUnseen  = 10_000
	holesAtOnce = 256
)

// Questions returns what the broker watcher should read, as of the last Judge.
func (set *Set) Questions() []schema.Question {
	var questions []schema.Question
	for s := range set.all {
		if q := s.question; len(q.Holes)+len(q.Stamps)+len(q.Copies) > 0 {
			questions = append(questions, q)
		}
	}
	return questions
}

// question lists the holes that the watcher has yet to read, and the owed records whose age is not known.
func (v *View) question() schema.Question {
	q, s, b := schema.Question{Stream: v.Stream}, v.s, v.s.broker
	if b == nil || s.ended != nil || b.Latest().Gone == schema.TopicDeleted {
		return q
	}
	for _, owed := range s.owed {
		if owed.Copy != nil && !slices.Contains(q.Copies, *owed.Copy) {
			q.Copies = append(q.Copies, *owed.Copy)
		}
		if owed.Finding != "" && b.LacksStamp(owed.Range.Start) {
			q.Stamps = append(q.Stamps, owed.Range.Start)
		}
	}
	b.KeepStamps(func() schema.Ranges {
		return sweep.Undisposed.Where(v, func(a sweep.Abandonment) bool { return !a.Recovered }).Union(sweep.Unseen.Where(v, func(h sweep.Absence) bool { return !h.Recovered }))
	})
	ripe, unripe, next := b.Ripen(v.Now, int64(min(v.grace()/4, maxRipening)))
	if len(sweep.Unseen.Offsets(v)) > manyUnseen {
		return q
	}
	holes := schema.SetOf(schema.Range{Start: v.auditedFrom(), End: schema.MaxEnd}).Subtract(s.accounted.Exact())
	if holes.Overlaps(unripe) {
		s.due = min(s.due, next)
	}
	holes = holes.Intersect(schema.SetOf(ripe))
	q.Holes = holes[:min(len(holes), holesAtOnce)]
	return q
}

// auditedFrom is the first offset that the group can be accused of skipping.
func (v *View) auditedFrom() uint64 {
	from := schema.MaxEnd
	if len(v.s.seen) > 0 {
		from = v.s.seen[0].Start
	}
	for _, m := range broker.Jumps.All(v) {
		if (m.Fact.Cause == broker.NewPartition || m.Fact.Cause == broker.LogReset) && v.Group(Attempts) {
			from = min(from, m.Ranges[0].Start)
		}
	}
	return from
}

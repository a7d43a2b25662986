package analyzers

import (
	"fmt"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// broker sums up the samples of one stream.
type broker struct {
	Latest schema.Sample
	// Highest is the highest committed offset, and when it was first seen.
	Highest point
	// LogStart is the last one seen, also once the group is gone.
	LogStart uint64
	// From is the first log start seen. An instance that left no spans may have read from there.
	From uint64
}

func (s *stream) observeSample(sample schema.Sample, now int64) {
	previous := schema.Sample{Gone: true}
	if s.Broker == nil {
		s.Broker = &broker{From: sample.LogStart}
	} else if previous = s.Broker.Latest; sample.At <= previous.At {
		return
	}
	// A restarted watcher cannot probe records that have left the log.
	if previous.Probed && !sample.Probed && previous.Committed == sample.Committed {
		sample.Probed, sample.NextRecord = true, previous.NextRecord
	}
	s.Broker.Latest = sample
	if sample.Gone {
		return
	}
	s.Broker.LogStart = sample.LogStart
	if sample.Committed > s.Broker.Highest.Offset {
		s.Broker.Highest = point{At: sample.At, Offset: sample.Committed}
	}
	seen := func(f fact) mark {
		f.Day = dayOf(now)
		return mark{fact: f, Period: schema.Period{From: sample.At, Until: sample.At}}
	}

	// A lone offset at the end of the log may be a transaction marker, unless the broker has shown it.
	if gone := unread(sample, sample.LogStart); gone.Len() > 1 || sample.Probed || gone.End < sample.LogEnd {
		s.addMark(seen(fact{Kind: markOvertaken}), gone)
	}
	if previous.Gone {
		return
	}
	// Between two samples a consumer can be overtaken, reset and commit again. Only its spans then show the jump.
	if len(s.Holders) > 0 && sample.Committed >= sample.LogStart && sample.LogStart > previous.LogStart {
		jumped := unread(previous, sample.LogStart)
		jumped.Start = max(jumped.Start, previous.LogStart)
		s.addMark(seen(fact{Kind: markOvertaken, Probable: true, abandonment: abandonment{Since: sample.At}}), jumped)
	}
	fall := fact{Kind: markReset, Cause: causeStaleCommit}
	if previous.GroupEmpty || sample.GroupEmpty {
		fall.Cause, fall.Probable = causeOperatorReset, true
	}
	s.addMark(seen(fall), schema.Range{Start: sample.Committed, End: previous.Committed})
}

// unread is the records from the committed offset up to end.
func unread(sample schema.Sample, end uint64) schema.Range {
	r := schema.Range{Start: sample.Committed, End: end}
	if sample.Probed {
		r.Start = max(r.Start, sample.NextRecord)
	}
	return r
}

// replayWindow judges the records still owed against the topic's retention. It runs after losses.
func (j *judgement) replayWindow() {
	if j.Broker == nil {
		return
	}
	unfinished := j.marked(func(m *mark) bool { return m.Kind == markUndisposed && !m.Disposed })
	finished := j.Seen.hulls().Subtract(unfinished)
	for _, m := range j.Marks {
		if m.Kind != markOvertaken {
			continue
		}
		owed := m.Ranges.Subtract(finished)
		if m.Probable {
			owed = j.jump(m, owed.Subtract(unfinished))
		}
		// A group without spans may have read the records and not yet committed them.
		c := claim{kind: schema.ReplayExpired, severity: schema.Critical, cause: causeUnread, probable: m.Probable || len(j.Holders) == 0}
		j.claim(c, m, j.afterSpans(schema.ReplayExpired, m, owed))
	}

	latest := j.Broker.Latest
	now := &mark{Period: schema.Period{From: latest.At, Until: latest.At}}
	expiring := schema.Ranges{}.Append(schema.Range{Start: latest.LogStart, End: latest.ExpiringBelow})
	for _, d := range j.drafts {
		if d.kind != schema.Lost || d.recovered {
			continue
		}
		lost := schema.Normalize(d.ranges)
		d.ranges = lost
		of := &mark{fact: fact{Holder: d.holder}, Period: d.Period}
		c := claim{kind: schema.ReplayExpired, severity: d.severity, cause: causeNotReplayed, holder: d.holder, probable: d.probable}
		j.claim(c, of, lost.Intersect(below(j.Broker.LogStart)))
		c.kind, c.severity = schema.ReplayExpiring, schema.Warning
		j.claim(c, of, lost.Intersect(expiring))
	}
	if latest.Probed {
		owed := expiring.Intersect(schema.Ranges{}.Append(unread(latest, latest.LogEnd))).Subtract(finished)
		j.claim(claim{kind: schema.ReplayExpiring, severity: schema.Warning, cause: causeUnread}, now, owed)
	}
}

// jump returns the unseen offsets that end at the log start of the time. Other
// holes, and a single offset, are what markers and compaction leave.
func (j *judgement) jump(m *mark, unseen schema.Ranges) schema.Ranges {
	n := len(unseen)
	if n == 0 || unseen[n-1].End != m.Ranges[len(m.Ranges)-1].End || unseen[n-1].Len() < 2 || len(j.Seen) == 0 || unseen[n-1].Start < j.Seen[0].Start {
		if !j.wait(schema.Hash(fmt.Sprint(m.fact)), 0, false) {
			m.Ranges = nil
		}
		return nil
	}
	return unseen[n-1:]
}

func describeExpiry(d *draft) string {
	owed := fmt.Sprintf("%s, which the group has not processed,", d.ranges)
	if d.cause == causeNotReplayed {
		owed = fmt.Sprintf("%s, which %s lost,", d.ranges, names(d.holders))
	}
	if d.kind == schema.ReplayExpired {
		return fmt.Sprintf("%s %s left the log and can no longer be replayed from it.", owed, d.number("has", "have"))
	}
	return fmt.Sprintf("%s will be past the topic's retention by %s.", owed, time.Unix(0, d.deadline).UTC().Format("2006-01-02 15:04 MST"))
}

package analyzers

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// sessionTimeout is the least time for which a killed member keeps its partitions.
	sessionTimeout = int64(5 * time.Second)
	// maxRipening bounds how long a hole waits for its spans before the watcher is asked to read it.
	maxRipening = 15 * time.Second
	// manyUnseen runs of unseen records show sampling, and reading more would add nothing.
	manyUnseen  = 10_000
	holesAtOnce = 256
)

// markUnseen marks records that the broker holds, and that no span from before it was read names.
func (j *join) markUnseen(records schema.Range, logged witness, empty bool, all []delivery) {
	m := seenAt(logged.Began, fact{Kind: markUnseen, Day: logged.day})
	m.CoveredAt, m.Empty = roundUp(logged.Began), empty
	m.Recovered = slices.ContainsFunc(all, func(d delivery) bool { return d.disposal != nil }) || j.journey.linkedDisposal() != nil
	for i := range j.below {
		d := &j.below[i]
		next := d.by.pollPast(records.Start, d.Began)
		if commit := d.by.commitPast(records.Start, d.Began); next == nil || (commit != nil && commit.Began < next.Began) {
			next = commit
		}
		if m.Holder, m.Stock = d.by.id, d.Seq == 0; next == nil {
			m.HolderUntil = d.end()
			continue
		}
		// Without a run id the instance may not report releases, and a pause may hide another owner.
		paused := d.by.Instance.Run == "" && next.Began-max(d.Ended, cmp.Or(d.last, d.Event).Ended) >= sessionTimeout
		if m.HolderUntil = next.Began; next.Began < d.end() && !paused {
			m.Cause, m.Since, m.Seq, m.Period = causeClientJump, d.Ended, d.Seq, schema.Period{From: d.Ended, Until: next.Began}
			break
		}
	}
	m.Open = m.HolderUntil == never
	j.marks.add(m, records)
}

// skips judges the records that the broker holds and nobody received.
func (j *judgement) skips() {
	jumps, unseen := j.jumps(), j.unseenCause()
	for _, m := range j.Marks {
		if m.Kind != markUnseen {
			continue
		}
		rest := m.Ranges
		patient := !m.Settled && j.wait(schema.Hash(fmt.Sprint(m.Kind, m.CoveredAt)), j.workingTowards(m), j.grace)
		if patient {
			rest = rest.Intersect(j.reported)
		}
		c := claim{kind: schema.Skipped, severity: schema.Critical, recovered: m.Recovered}
		for _, jump := range jumps {
			c.cause, c.probable = jump.Cause, jump.Probable
			j.claim(c, &mark{fact: m.fact, Period: jump.Period}, rest.Intersect(jump.Ranges))
			rest = rest.Subtract(jump.Ranges)
		}
		if sender := j.consult(m.Holder); m.Cause == causeClientJump && m.Seq != 0 &&
			!sender.mayHide(m.Since, m.Seq, m.Until) && sender.lifeAt(m.Since) == sender.lifeAt(m.Until) {
			c.cause, c.holder, c.probable = causeClientJump, m.Holder, j.Holders[m.Holder].Instance.Run == ""
			j.claim(c, m, rest)
			continue
		}
		if h := j.Holders[m.Holder]; m.Stock && h != nil {
			// Some stock emitters trace no tombstones.
			if m.Empty && h.Flags&schema.Stock != 0 {
				rest = nil
			}
			// Spans without polls end where their holder died, in a batch that it had already committed.
			if tail := rest.Subtract(below(h.Attempted)); unseen == causeUnseen && len(j.group.early) > 0 {
				j.claim(claim{kind: schema.Lost, severity: schema.Critical, cause: causeSilentTail, holder: m.Holder, probable: true, recovered: m.Recovered}, m, tail)
			}
		}
		if !m.Recovered {
			j.claim(claim{kind: schema.BlindSpot, severity: schema.Info, cause: unseen, probable: true}, m, rest)
		}
		if !patient && !m.Settled && j.now-m.CoveredAt > 2*lateAttempt {
			m.Cause, m.Settled, m.Since, m.Seq, m.CoveredAt, j.refold = "", true, 0, 0, 0, true
		}
	}
}

// jumps returns the marks under which the broker saw the position jump, each
// narrowed for good to the longest run that no span has named.
func (j *judgement) jumps() []*mark {
	var jumps []*mark
	var named, harmless schema.Ranges
	for _, m := range j.Marks {
		if m.Kind != markJumped {
			continue
		}
		if named == nil {
			unseen := j.marked(func(m *mark) bool { return m.Kind == markUnseen })
			named, harmless = j.Seen.exact().Subtract(unseen), j.Accounted.exact().Subtract(unseen)
		}
		var holes schema.Ranges
		for _, r := range m.Ranges {
			if runs := schema.SetOf(r).Subtract(named); len(runs.Subtract(harmless)) > 0 {
				holes = holes.Append(slices.MaxFunc(runs, func(a, b schema.Range) int { return cmp.Compare(a.Len(), b.Len()) }))
			}
		}
		// A suspected jump stands and falls with the suspected loss to retention before it.
		if m.Ranges = holes; m.Since != 0 && !slices.ContainsFunc(j.Marks, func(other *mark) bool {
			return other.Kind == markOvertaken && other.Since == m.Since && len(other.Ranges) > 0
		}) {
			m.Ranges = nil
		}
		if j.explains(m) {
			jumps = append(jumps, m)
		}
	}
	return jumps
}

// explains reports whether a jump is a likelier reason for a hole than spans that went missing.
func (j *judgement) explains(jump *mark) bool {
	switch jump.Cause {
	case causeResetToLatest, causeExpiredOffsets, causeNewPartition:
		return j.resetPolicy() != schema.ResetEarliest
	case causeOperatorReset:
		// Consumers that assign partitions themselves commit without members too.
		for id := range j.Holders {
			if jump.Probable && !j.consult(id).complete() {
				return false
			}
		}
	}
	return true
}

// question lists the holes that the watcher has yet to read, and the owed records whose age is not known.
func (j *judgement) question(owed []debt) schema.Question {
	q := schema.Question{Stream: j.ID}
	b := j.Broker
	if b == nil || j.Ended != nil || b.latest().Gone == schema.TopicDeleted {
		return q
	}
	for _, d := range owed {
		if d.place != nil && !slices.Contains(q.Copies, *d.place) {
			q.Copies = append(q.Copies, *d.place)
		}
		first := d.records[0].Start
		if !b.stamped[first] && d.of != nil && first >= b.log().LogStart {
			q.Stamps = append(q.Stamps, first)
		}
	}
	if len(b.Stamps) > 0 {
		open := j.marked(func(m *mark) bool { return (m.Kind == markUndisposed || m.Kind == markUnseen) && !m.Recovered })
		maps.DeleteFunc(b.Stamps, func(offset uint64, _ int64) bool { return !open.Contains(offset) })
		maps.DeleteFunc(b.stamped, func(offset uint64, _ bool) bool { return !open.Contains(offset) })
	}

	// Markers after the commit are read too, since they may abort what the group has processed.
	end := min(unread(b.Live, 0).Start, b.log().LastStable)
	if ripening := int64(min(j.grace/4, maxRipening)); j.now-b.Ripening.At >= ripening {
		b.Ripe, b.Ripening = b.Ripening.Offset, point{At: j.now, Offset: end}
	}
	from, audited := j.auditedFrom()
	if !audited || len(j.marked(func(m *mark) bool { return m.Kind == markUnseen })) > manyUnseen {
		return q
	}
	holes := schema.SetOf(schema.Range{Start: max(from, b.log().LogStart), End: end}).Subtract(j.Accounted.exact())
	if holes.Overlaps(schema.Range{Start: b.Ripe, End: end}) {
		j.due = min(j.due, b.Ripening.At+int64(min(j.grace/4, maxRipening)))
	}
	holes = holes.Intersect(below(b.Ripe))
	q.Holes = holes[:min(len(holes), holesAtOnce)]
	return q
}

// auditedFrom is the first offset that the group can be accused of skipping.
func (s *stream) auditedFrom() (from uint64, audited bool) {
	from = schema.MaxEnd
	if len(s.Seen) > 0 {
		from = s.Seen[0].Start
	}
	for _, m := range s.Marks {
		if m.Kind == markJumped && (m.Cause == causeNewPartition || m.Cause == causeLogReset) && len(m.Ranges) > 0 && len(s.group.attempting) > 0 {
			from = min(from, m.Ranges[0].Start)
		}
	}
	return from, from < schema.MaxEnd
}

var skipReasons = map[schema.Cause]string{
	causeClientJump:     "its read position jumped over them",
	causeOperatorReset:  "the group's offset was moved forward while it had no members",
	causeResetToLatest:  "retention overtook the group, and it reset to the end of the log",
	causeExpiredOffsets: "the group's offsets were gone, and it started at the end of the log",
	causeNewPartition:   "they reached a new partition first, and the group started at its end",
	causeLogReset:       "the log was reset, and the consumer kept its old position",
	causeBeyondEnd:      "the commit was past the end of the log when they were written",
}

func describeSkip(d *draft) string {
	who, fate := "The group", "never received"
	if len(d.holders) > 0 {
		who = names(d.holders)
	}
	if d.recovered {
		fate = "received only in a later replay"
	}
	return fmt.Sprintf("%s %s %s, which the log holds: %s.", who, fate, d.ranges, skipReasons[d.cause])
}

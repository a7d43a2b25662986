package analyzers

import (
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// markRecords marks a run of records that share all of their evidence.
func (j *join) markRecords(records schema.Range, evidence []witness) {
	evidence, read := partition(evidence, func(w witness) bool { return w.by == nil })
	evidence, links := partition(evidence, func(w witness) bool { return w.Op.Links() })
	spans := withoutShadows(evidence)
	all := j.deliveriesOf(records.Start, spans)
	j.settleDoubts(records, all)
	j.markJourney(records, j.journeyOf(spans, links, all))
	j.markRead(records, read, all)
	disposed, successes := j.journey.linkedDisposal() != nil, 0
	for i := range all {
		d := &all[i]
		disposed = disposed || d.disposal != nil
		successes += d.successes
		if d.Op != schema.OpDropped {
			j.seen = j.seen.Append(records)
		}
	}
	if disposed {
		j.disposed = j.disposed.Append(records)
	}
	if len(all) > 1 {
		j.markShared(records, all)
	} else if len(all) == 1 {
		j.markLate(records, &all[0])
	}
	if successes > 1 {
		j.markRepeated(records, all)
	}
	// A lost record is never also early.
	recovered := false
	for i := range all {
		// A delivery that its holder repeated without committing leaves the record to the repeat.
		if d := &all[i]; d.disposal == nil && !d.undone && (d.cover != nil || d.until == never) {
			recovered = j.markUndisposed(records, d, all) || recovered
		}
	}
	for i := range all {
		if d := &all[i]; !recovered && d.disposal != nil && d.cover != nil && j.precedesDisposal(d.cover, d, all) {
			j.markEarly(records, d, all)
		}
	}
}

// partition moves the witnesses that match to the end, and returns both parts.
func partition(evidence []witness, match func(witness) bool) (rest, matching []witness) {
	n := len(evidence)
	for i := n - 1; i >= 0; i-- {
		if match(evidence[i]) {
			n--
			evidence[i], evidence[n] = evidence[n], evidence[i]
		}
	}
	return evidence[:n], evidence[n:]
}

// withoutShadows leaves out the stock spans of a process that also reports the
// record itself, as an agent does beside our exporter. It moves them to the end.
func withoutShadows(spans []witness) []witness {
	shadows := func(own, stock witness) bool {
		if own.by == stock.by {
			return own.Op == schema.OpProcess && own.Flags&schema.Stock == 0
		}
		ours, theirs := own.by.Instance, stock.by.Instance
		return ours.Run != "" && theirs.Run == "" && ours.Host == theirs.Host && ours.Host != ""
	}
	nearest := spans[:min(len(spans), 4*rivalsCompared)]
	kept, _ := partition(spans, func(w witness) bool {
		return w.Flags&schema.Stock != 0 && slices.ContainsFunc(nearest, func(own witness) bool { return shadows(own, w) })
	})
	return kept
}

// markRead sets what the watcher read in the log against what the spans say.
func (j *join) markRead(records schema.Range, read []witness, all []delivery) {
	var logged witness
	empty := slices.ContainsFunc(read, func(w witness) bool { return w.Op == schema.OpEmpty })
	for _, w := range read {
		if w.Op == schema.OpLogged && (logged.Event == nil || w.Began < logged.Began) {
			logged = w
		} else if w.Op == schema.OpAborted {
			j.markAborted(records, all)
		}
	}
	if len(read) > 0 || slices.ContainsFunc(all, func(d delivery) bool { return d.Op != schema.OpDropped }) {
		j.accounted = j.accounted.Append(records)
	}
	// A delivery that began well after the watcher's read is a replay and no late span, unless it
	// carries on the only reading of the record below: then a slow handler had yet to reach it.
	carriesOn := len(all) == 1 && len(j.below) == 1 && all[0].Op == schema.OpProcess && all[0].by == j.below[0].by &&
		all[0].by.readBefore(all[0].Began) <= records.End
	if logged.Event != nil && !carriesOn && !slices.ContainsFunc(all, func(d delivery) bool { return d.handedOver()-j.skew <= logged.Began }) {
		j.markUnseen(records, logged, empty, all)
	} else if len(all) > 0 && j.verifying {
		j.below = append(j.below[:0], all...)
	}
}

// precedesDisposal reports whether a commit is known to have been sent before anyone disposed of the record.
func (j *join) precedesDisposal(commit *schema.Event, of *delivery, all []delivery) bool {
	for i := range all {
		switch d := &all[i]; {
		case d.disposal == nil:
		case d.by == of.by && !sentBefore(commit, d.disposal):
			return false
		case d.by != of.by && d.disposal.Ended-j.skew <= commit.Began && !d.replays(of) && !j.resetBetween(commit, d):
			return false
		}
	}
	return true
}

// resetBetween reports whether the broker saw the group's offset fall below a record after a commit, and before d got it.
func (j *join) resetBetween(commit *schema.Event, d *delivery) bool {
	return !d.by.rewound.Contains(d.offset) && slices.ContainsFunc(j.resets, func(m *mark) bool {
		return commit.Began < m.Until && m.From < d.handedOver() && commit.Began < d.Began && m.Ranges.Contains(d.offset)
	})
}

func (j *join) markEarly(records schema.Range, d *delivery, all []delivery) {
	if d.disposal.Flags&schema.Stock != 0 && d.cover.Began >= d.disposal.Began {
		j.undecided = j.undecided.Append(records)
		return
	}
	cause := coverCause(d)
	if forwardedLate(d) {
		cause = causeCommitBeforeDeadLetter
	}
	j.marks.add(mark{
		fact:   fact{Kind: markEarly, Holder: d.by.id, Day: d.day, Cause: cause, Probable: j.unanswered(d, all)},
		Period: schema.Period{From: d.cover.Began, Until: d.disposal.Ended},
	}, records)
}

// unanswered reports whether only commits of unknown outcome covered the record before its disposal.
func (j *join) unanswered(d *delivery, all []delivery) bool {
	if d.cover.Outcome == schema.OK {
		return false
	}
	answered := d.by.answeredPast(d.offset, d.from)
	return answered == nil || !d.holds(answered) || !j.precedesDisposal(answered, d, all)
}

// coverCause says how a commit came to cover unfinished work.
func coverCause(d *delivery) schema.Cause {
	switch {
	case d.Op == schema.OpPoll && d.cover.Began < d.handedOver():
		return causeCommitBeforeHandOver
	case d.by.disposedBy(d.cover.Began) >= d.cover.Start:
		return causeHighestOffsetWins
	}
	return causeCommitBeforeProcess
}

// markUndisposed marks records that one delivery left undisposed, and reports whether another recovered them.
// The mark is left even where it gives no finding, so that a late commit finds the records it bears on.
func (j *join) markUndisposed(records schema.Range, d *delivery, all []delivery) bool {
	m := mark{
		fact:        fact{Kind: markUndisposed, Holder: d.by.id, Day: d.day},
		Period:      schema.Period{From: d.Began, Until: d.Ended},
		HolderUntil: d.knownBy(),
	}
	m.Since, m.Seq, m.Dropped = d.Ended, d.Seq, d.dropped
	if d.last != nil {
		m.Failed, m.Stock, m.Unwritten = true, d.last.Flags&schema.Stock != 0, d.last.Flags&schema.Forwarding != 0
		m.Since, m.Seq, m.Until = d.last.Ended, d.last.Seq, d.last.Ended
		if m.Stock {
			m.Trace, m.Attempted = schema.TraceKey(d.last.TraceID), d.last.Began
		}
	}
	disposedAt := never
	for i := range all {
		if other := &all[i]; other.disposal != nil {
			m.Disposed, disposedAt = true, min(disposedAt, other.Began)
		} else if other.by != d.by && !other.undone && (d.cover == nil || other.Began-j.skew <= d.cover.Began) && (m.Other == 0 || m.OtherReleased) {
			m.Other, m.OtherReleased = other.by.id, other.release != nil
		}
	}

	if d.cover != nil {
		m.CoveredAt, m.Commit, m.Until = d.cover.Began, d.cover.Start, max(m.Until, d.cover.Began)
		m.Cause, m.Returned = coverCause(d), d.returned()
		if m.Returned && d.by.anonymous() {
			next := d.by.pollPast(d.offset, d.Began+1)
			m.Paused = next.Began-max(m.Since, d.by.lastDisposalBy(next.Began)) >= sessionTimeout
		}
		m.Probable = j.unanswered(d, all)
		if m.Probable {
			m.HolderUntil = d.until
		}
		// When a record is read again after an unanswered commit, that commit did not land.
		m.Recovered = m.Disposed && !m.Probable && j.precedesDisposal(d.cover, d, all)
	} else if m.Passed = j.passed(d, all); m.Passed {
		m.Recovered = m.Disposed
	} else {
		m.OtherUntil = disposedAt
	}
	if m.Disposed && d.cover != nil {
		// The other's commit can show that it was a replay.
		for i := range all {
			if other := &all[i]; other.disposal != nil && other.by != d.by && other.Began > d.cover.Began && other.Began-j.skew <= d.cover.Began {
				m.OtherUntil = max(m.OtherUntil, min(other.knownBy(), other.disposal.Ended+lateAttempt))
			}
		}
	}
	if w := j.journey.linkedDisposal(); w != nil && !m.Disposed {
		// A framework that stock spans show failing wrote the copy before it committed.
		m.Disposed, m.OtherUntil = true, 0
		m.Recovered = d.cover != nil && !m.Probable && !m.Stock && j.isAfter(w.Ended, w.by, d.cover.Began, d.by)
	}
	m.Open = m.HolderUntil == never || m.OtherUntil == never
	if m.Seq == 0 {
		m.Since, m.CoveredAt = m.Since-m.Since%coarse, roundUp(m.CoveredAt)
	}
	j.marks.add(m, records)
	return m.Recovered && d.cover != nil
}

// passed reports whether a later owner committed past a record before anyone else got it.
func (j *join) passed(d *delivery, all []delivery) bool {
	for _, t := range j.timelines {
		commit := j.commitAfter(d, t)
		taken := func(other delivery) bool {
			if other.by == t {
				// An owner that got the record as well answers for its own commit.
				return other.Event != d.Event && (other.disposal != nil || commit.Began < other.end()) && commit.Began >= other.from
			}
			return other.disposal != nil && other.Began-j.skew <= commit.Began
		}
		if commit != nil && !slices.ContainsFunc(all, taken) {
			return true
		}
	}
	return false
}

// commitAfter is the first commit past a record that owner can have sent after taking over from d.
func (j *join) commitAfter(d *delivery, owner *timeline) *schema.Event {
	switch {
	case owner != d.by:
		return owner.commitPast(d.offset, d.Began-j.skew)
	case d.release != nil:
		return owner.commitPast(d.offset, d.release.Began)
	}
	return nil
}

package analyzers

import (
	"fmt"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// markRepeated marks records that succeeded more than once, with the reason for the first repeat.
func (j *join) markRepeated(records schema.Range, all []delivery) {
	var first, second *delivery
	for i := range all {
		switch d := &all[i]; {
		case d.successes == 0:
		case first == nil || j.cameFirst(d, first):
			first, second = d, first
		case second == nil || j.cameFirst(d, second):
			second = d
		}
	}
	m := mark{fact: fact{Kind: markRepeated, Holder: first.by.id, Day: first.day, Cause: causeRepeatedAttempt}}
	if second == nil {
		second = first
	} else {
		m.Cause, m.Reread = j.repeatCause(first, second), first.by == second.by
		m.Returned, m.Inverted = first.returned(), second.cover != nil && second.cover.Began < first.Began
		m.HolderUntil, m.OtherUntil = first.knownBy(), second.knownBy()
		if m.Reread {
			m.OtherUntil = 0
		}
		m.Open = m.HolderUntil == never || m.OtherUntil == never
	}
	m.Other = second.by.id
	m.Stock = first.hidesFailure || second.hidesFailure
	m.Period = schema.Period{From: min(first.disposal.Ended, second.last.Ended), Until: max(first.disposal.Ended, second.last.Ended)}
	j.marks.add(m, records)
}

// cameFirst orders two deliveries. Where clocks cannot, the one that left the
// record uncommitted came first, since that is why it was read again.
func (j *join) cameFirst(a, b *delivery) bool {
	if gap := b.Began - a.Began; a.by == b.by || gap > j.skew || -gap > j.skew {
		return gap > 0
	}
	if a.undone != b.undone {
		return a.undone
	}
	if a.cover != nil && j.resetBetween(a.cover, b) {
		return true
	} else if b.cover != nil && j.resetBetween(b.cover, a) {
		return false
	}
	if rankA, rankB := commitRank(a), commitRank(b); rankA != rankB {
		return rankA < rankB
	}
	return a.Began < b.Began
}

// commitRank grows with how surely a delivery committed its record. The weightiest sign is first.
func commitRank(d *delivery) int {
	rank, covered := 0, d.cover != nil && !d.by.rewound.Contains(d.offset)
	for _, sign := range []bool{d.cover != nil, covered, covered && !d.returned(), !offByOne(d), !refused(d), d.release == nil} {
		if rank *= 2; sign {
			rank++
		}
	}
	return rank
}

func offByOne(d *delivery) bool {
	if d.disposal == nil {
		return false
	}
	times := d.by.commitsOf(d.offset)
	next, _ := slices.BinarySearch(times, d.disposal.Ended)
	if next == len(times) || times[next] >= d.end() {
		return false
	}
	past := d.by.refusedPast(d.offset, d.Began)
	return d.by.disposedBy(times[next]) == d.offset+1 && (past == nil || past.Began > times[next])
}

func refused(d *delivery) bool {
	commit := d.by.refusedPast(d.offset, max(d.from, d.Began))
	return commit != nil && d.holds(commit) && (d.cover == nil || d.cover.Outcome != schema.OK || d.returned())
}

func (j *join) repeatCause(first, second *delivery) schema.Cause {
	if first.cover != nil && first.cover.Outcome == schema.OK {
		// A holder that polled on before its commit may have been away while the other worked.
		if first.by == second.by || first.cover.Began < second.Began-j.skew || !first.returned() || first.by.rewound.Contains(first.offset) {
			return causeRewind
		}
	}
	switch {
	case offByOne(first):
		return causeOffByOne
	case refused(first):
		return causeFailedCommit
	case first.cover != nil || first.release != nil:
		return causeRebalance
	}
	return causeCrashBeforeCommit
}

// duplicates finishes the cause with what the rest of the evidence shows.
func (j *judgement) duplicates() {
	rewound := j.marked(func(m *mark) bool { return m.Kind == markRewound || m.Kind == markReset })
	replayed := j.marked(func(m *mark) bool { return m.Kind == markReset && m.Cause == causeOperatorReset })
	for _, m := range j.Marks {
		if m.Kind != markRepeated && m.Kind != markRepeatedCopy {
			continue
		}
		c := claim{kind: schema.Duplicate, severity: schema.Warning, cause: m.Cause, holder: m.Holder, probable: m.Kind == markRepeatedCopy && m.Probable}
		if m.Stock {
			c.severity, c.probable = schema.Info, true
		}
		if m.Cause == causeCrashBeforeCommit && j.outlived(m) {
			c.cause = causeRebalance
		}
		rest, wentBack := m.Ranges, m.Cause == causeRewind || (m.Cause == causeRebalance && m.Returned)
		if m.Cause == causeRewind || m.Inverted {
			rest = j.afterSample(schema.Duplicate, m)
		}
		replay, rewind := c, c
		replay.severity, replay.cause, rewind.cause = schema.Info, causeOperatorReset, causeRewind
		if wentBack || m.Inverted {
			j.claim(replay, m, rest.Intersect(replayed))
			rest = rest.Subtract(replayed)
		}
		if wentBack {
			j.claimUnlessDeclared(rewind, m, rest.Intersect(rewound))
			rest = rest.Subtract(rewound)
		}
		j.claimUnlessDeclared(c, m, rest)
	}
}

// outlived reports whether the first holder was still running when its work was repeated.
func (j *judgement) outlived(m *mark) bool {
	first := j.consult(m.Holder)
	if m.Reread {
		return first.lifeAt(m.From) == first.lifeAt(m.Until)
	}
	return len(first.sequences()) <= 1 && (first.Closed || first.LastAt > m.Until+j.skew(j.stream))
}

var duplicateReasons = map[schema.Cause]string{
	causeCrashBeforeCommit: "went silent before it had committed",
	causeRebalance:         "stopped or lost the partition before it had committed",
	causeFailedCommit:      "its commit failed",
	causeOffByOne:          "committed the last offset processed, not the next one to read",
	causeRewind:            "the read position went back",
	causeOperatorReset:     "the group's offset was reset",
	causeRepeatedCopy:      "another copy was delivered too",
	causeRepeatedAttempt:   "the handler ran again after it had succeeded",
}

func describeDuplicate(d *draft) string {
	if d.cause == causeHandlerRunning {
		return describeInterrupted(d)
	}
	if d.cause == causeSameOperation {
		return describeSameOperation(d)
	}
	repeaters := "the same instance"
	if len(d.others) > 0 {
		repeaters = names(d.others)
	}
	return fmt.Sprintf("%s processed %s, but %[4]s, so %[3]s did the work again.",
		names(d.holders), d.ranges, repeaters, duplicateReasons[d.cause])
}

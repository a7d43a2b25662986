package stream

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/broker"
	"github.com/commitaudit/commitaudit/analyzers/internal/instance"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

// Before any rule reads a stream, its marks are set against each other and against what their instances' evidence is worth.

// Abandoned is some records that a delivery left undisposed.
type Abandoned struct {
	marks.Mark[sweep.Abandonment]
	// Covered holds those that a commit covers, and Own is set if that is their holder's.
	Covered schema.Ranges
	Own     bool
	// Hidden is set if the attempt may be in a span that is known to be missing.
	Hidden bool
	// KilledCommitting is set if the only commit past them had no answer when their holder died.
	KilledCommitting bool
	// InGrace is set while the silence about them is too short to judge, and Waiting if that holds their verdict back.
	InGrace, Waiting bool
}

// Unseen is some records that the log holds and no span names.
type Unseen struct {
	marks.Mark[sweep.Absence]
	// Jumped is set if their holder went across them with none of its spans missing, and Waiting while their spans may still come.
	Jumped, Waiting bool
}

func (v *View) weigh() {
	if v.s.marks.Empty() {
		return
	}
	v.weighUndisposed()
	v.weighDeletions()
	v.narrowJumps()
	v.weighUnseen()
	v.s.marks.Tidy()
}

func (v *View) weighUndisposed() {
	settled := false
	for _, m := range sweep.Undisposed.Edit(&v.s.marks) {
		f := &m.Fact
		if f.Moot() {
			continue
		}
		if v.sentOn(m) {
			m.Ranges = nil
			continue
		}
		sender, a := v.Instance(m.Holder), Abandoned{Mark: *m}
		a.Covered, a.Own = v.covered(m, sender)
		a.Hidden = f.Dropped || (!f.Settled && sender.MayHide(f.Since, f.Seq, max(m.Until, f.CoveredAt)+instance.LateAttempt))
		a.KilledCommitting, a.InGrace = f.Unanswered && sender.Kill.Seen, !f.Settled && v.inGrace(m, len(a.Covered) > 0)
		a.Waiting = a.InGrace && (!a.Own || !sender.Complete() || a.KilledCommitting)
		v.abandoned = append(v.abandoned, a)
		// Once no gap, restart or lower commit can reach a mark its times go, so that a fault that goes on for days stays one mark a day.
		if !a.InGrace && !f.Settled && !a.Hidden && a.Own == (f.CoveredAt != 0) && v.Holder(m.Holder).LastAt-m.Until > 2*instance.LateAttempt {
			f.Settled, f.Since, f.Seq, f.CoveredAt, f.Trace, f.Attempted = true, 0, 0, min(f.CoveredAt, 1), 0, 0
			settled = true
		}
	}
	if settled {
		sweep.Undisposed.Refold(&v.s.marks)
	}
}

// sentOn reports whether a send followed a stock failure in its trace: the framework dead-lettered the record.
func (v *View) sentOn(m *marks.Mark[sweep.Abandonment]) bool {
	if m.Fact.Trace == 0 || v.s.sent.Contains(m.Ranges[0].Start) {
		return m.Fact.Trace != 0
	}
	if !v.Instance(m.Holder).Sent(m.Fact.Trace, m.Fact.Attempted) {
		return false
	}
	v.s.sent = v.s.sent.Union(m.Ranges)
	return true
}

func (v *View) covered(m *marks.Mark[sweep.Abandonment], sender instance.Worth) (records schema.Ranges, own bool) {
	switch f, b := m.Fact, v.s.broker; {
	case f.CoveredAt != 0 && f.Seq == 0:
		return m.Ranges, f.Failed || !f.Paused
	case f.CoveredAt != 0:
		// A commit after a restart under the same name is a later owner's.
		return m.Ranges, sender.SameLife(f.Since, f.CoveredAt)
	case f.Passed || f.Dropped:
		return m.Ranges, false
	case b != nil && b.Highest.At >= m.From-v.Skew:
		return m.Ranges.Intersect(schema.Below(b.Highest.Offset)), false
	}
	return nil, false
}

func (v *View) inGrace(m *marks.Mark[sweep.Abandonment], covered bool) bool {
	// Without a sequence, later polls fold into the same mark. They get a wait of their own.
	key, since := fmt.Sprint(m.Holder, m.Fact.Since, m.Ranges.Hull().End, covered), v.workingTowards(m.Holder, m.Ranges)
	if !covered {
		// No verdict hangs on this wait, so its end is worth no judging.
		return v.waitEnd(key, since, v.grace()) != 0
	}
	return v.wait(key, since, v.grace())
}

// workingTowards is when a holder last worked on lower records, if it has not yet got to these. It is not silent then.
func (v *View) workingTowards(holder schema.ID, records schema.Ranges) int64 {
	if h := v.s.holders[holder]; h != nil && h.Attempted <= records[0].Start {
		return h.WorkedAt
	}
	return 0
}

func (v *View) weighUnseen() {
	settled := false
	for _, m := range sweep.Unseen.Edit(&v.s.marks) {
		f := &m.Fact
		waiting := !f.Settled && v.wait(fmt.Sprint(sweep.Unseen.Name, f.ReadAt), v.workingTowards(m.Holder, m.Ranges), v.grace())
		sender := v.Instance(m.Holder)
		jumped := f.Cause == sweep.ClientJump && f.Seq != 0 && !sender.MayHide(f.Since, f.Seq, m.Until) && sender.SameLife(f.Since, m.Until)
		v.unseen = append(v.unseen, Unseen{*m, jumped, waiting})
		if !waiting && !jumped && !f.Settled && v.Now-f.ReadAt > 2*instance.LateAttempt {
			f.Settled, f.Cause, f.Since, f.Seq, f.ReadAt = true, "", 0, 0, 0
			settled = true
		}
	}
	if settled {
		sweep.Unseen.Refold(&v.s.marks)
	}
}

// weighDeletions drops for good what the group had read after all. Of a run that it had
// begun, only the end is owed: other holes, and a lone offset, are what markers leave.
func (v *View) weighDeletions() {
	for _, m := range broker.Deleted.Edit(&v.s.marks) {
		var owed []schema.Range
		if !m.Fact.Suspected() {
			owed = m.Ranges.Intersect(v.Unfinished())
		}
		seen := v.s.seen.Exact()
		for _, r := range m.Ranges {
			unseen := schema.SetOf(r).Subtract(seen)
			if n := len(unseen); n > 0 && unseen[n-1].End == r.End && (unseen[n-1].Len() > 1 || (unseen[0] == r && !m.Fact.Suspected())) {
				owed = append(owed, unseen[n-1])
			}
		}
		m.Ranges = schema.Normalize(owed)
		// A suspicion needs spans from before the records.
		if !m.Fact.Suspected() || (len(v.s.seen) > 0 && len(m.Ranges) > 0 && m.Ranges[0].Start >= v.s.seen[0].Start) {
			v.deletions = append(v.deletions, *m)
		} else if !v.wait(broker.Deleted.Key(*m), 0, v.grace()) {
			m.Ranges = nil
		}
	}
}

// narrowJumps narrows each jump for good to the longest run that no span has named.
func (v *View) narrowJumps() {
	jumps := broker.Jumps.Edit(&v.s.marks)
	if len(jumps) == 0 {
		return
	}
	unseen := sweep.Unseen.Offsets(v)
	named, harmless := v.s.seen.Exact().Subtract(unseen), v.s.accounted.Exact().Subtract(unseen)
	for _, m := range jumps {
		var holes schema.Ranges
		for _, r := range m.Ranges {
			if runs := schema.SetOf(r).Subtract(named); len(runs.Subtract(harmless)) > 0 {
				holes = holes.Append(slices.MaxFunc(runs, func(a, b schema.Range) int { return cmp.Compare(a.Len(), b.Len()) }))
			}
		}
		m.Ranges = holes
		if at := m.Fact.SuspectedAt; at != 0 && len(broker.Deleted.Where(v, func(d broker.Deletion) bool { return d.SuspectedAt == at })) == 0 {
			m.Ranges = nil
		}
	}
}

// Interrupted is the records whose handlers were running when any of the stream's instances died.
func (v *View) Interrupted() schema.Ranges {
	if v.interrupted == nil {
		var all []schema.Range
		for id := range v.s.holders {
			all = append(all, v.Instance(id).Kill.Running(v.Stream)...)
		}
		v.interrupted = new(schema.Normalize(all))
	}
	return *v.interrupted
}

// Landed reports whether an unanswered commit, which its holder had sent by some moment, is known to
// have been stored: the broker showed that very offset as it was sent, or the next owner went on above it.
func (v *View) Landed(holder schema.ID, commit uint64, by int64) bool {
	if b := v.s.broker; b != nil && b.Highest.Offset == commit && b.Highest.At <= by+instance.SessionTimeout {
		return true
	}
	return v.AnyHolder(func(h sweep.Holder) bool {
		above := h.Attempted > commit || (h.First != nil && h.First.Offset >= commit)
		// With a gap in its spans, it may have read the records again unseen.
		return h.ID != holder && above && h.LastAt > by && v.Instance(h.ID).Sequenced() && v.Instance(h.ID).Gaps() == 0
	})
}

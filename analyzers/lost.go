package analyzers

import (
	"fmt"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// lateAttempt is how long after its commit an attempt is still expected: twice
// Kafka's default max.poll.interval.ms. A later hole in the sequence hides none.
const lateAttempt = int64(10 * time.Minute)

// losses judges the records that a delivery left undisposed.
func (j *judgement) losses() {
	silent := j.likeliestCause(func(m *mark) bool {
		return m.Kind == markUndisposed && m.CoveredAt != 0 && !m.Failed && (!m.Disposed || m.Recovered)
	})
	for _, m := range j.Marks {
		if m.Kind != markUndisposed || (m.Disposed && !m.Recovered) {
			continue
		}
		if j.sentOn(m) {
			m.Ranges = nil
			continue
		}
		covered, own := j.covered(m)
		c := j.lossOrBlindSpot(m, own)
		if slices.Contains(coverCauses, c.cause) && !m.Failed {
			c.cause = silent
		}
		patient := j.patient(m, len(covered) > 0)
		if patient && (!own || !j.consult(m.Holder).complete() || j.killedCommitting(m)) {
			covered = covered.Intersect(j.reported)
		}
		if !m.Recovered || c.kind == schema.Lost {
			j.claimLoss(c, m, covered, patient)
		}
		if !patient && j.settle(m, c, own) {
			j.refold = true
		}
	}
}

// covered returns the marked records that a commit covers, and whether it is the holder's own.
func (j *judgement) covered(m *mark) (records schema.Ranges, own bool) {
	if m.CoveredAt != 0 {
		// A commit after a restart under the same name is a later owner's.
		sender := j.consult(m.Holder)
		if m.Seq == 0 {
			return m.Ranges, m.Failed || !m.Paused
		}
		return m.Ranges, m.Settled || sender.lifeAt(m.Since) == sender.lifeAt(m.CoveredAt)
	}
	if m.Passed || m.Dropped {
		return m.Ranges, false
	}
	if j.Broker != nil && j.Broker.Highest.At >= m.From-j.skew(j.stream) {
		return m.Ranges.Intersect(below(j.Broker.Highest.Offset)), false
	}
	return nil, false
}

func below(offset uint64) schema.Ranges { return schema.SetOf(schema.Range{End: offset}) }

func (j *judgement) lossOrBlindSpot(m *mark, own bool) claim {
	sender, h := j.consult(m.Holder), j.Holders[m.Holder]
	blind := func(cause schema.Cause) claim {
		return claim{kind: schema.BlindSpot, severity: schema.Info, cause: cause, holder: m.Holder, probable: true}
	}
	lost := claim{kind: schema.Lost, severity: schema.Critical, cause: m.Cause, holder: m.Holder, probable: true, recovered: m.Recovered}
	// Another delivery of the record may have ended in a silent tail.
	rival := m.Other != 0 && !j.consult(m.Other).complete() && (!m.OtherReleased || j.consult(m.Other).gaps() > 0)

	switch {
	case m.Dropped || (!m.Settled && sender.mayHide(m.Since, m.Seq, max(m.Until, m.CoveredAt)+lateAttempt)):
		return blind(causeMissingSpans)
	case j.receiptOnly(m):
		return blind(causeReceiptOnly)
	case m.Stock && (own || h.LastCommit == nil):
		lost.severity, lost.cause = schema.Warning, causeSwallowedFailure
	case !own || (rival && m.Returned && !m.Failed):
		if len(j.group.early) == 0 {
			return blind(causeSilentTail)
		}
		lost.cause = causeSilentTail
	case m.Failed:
		lost.cause, lost.probable = j.failureCause(m), m.Probable || rival
	case h.Flags&schema.Sampled != 0:
		return blind(causeSampling)
	case h.Flags&schema.Stock != 0 && !sender.sequenced() && len(j.group.early) == 0:
		// Stock spans go missing unseen: sampled, never made for part of a batch, or still open at a kill.
		return blind(causeUnseen)
	default:
		lost.probable = m.Probable || rival || !sender.complete()
	}
	return lost
}

// receiptOnly tells an instance that never traces its work from one that died before it had done any.
func (j *judgement) receiptOnly(m *mark) bool {
	sender, h := j.consult(m.Holder), j.Holders[m.Holder]
	if sender.sequenced() || sender.Attempts || h.Instance.Run != "" {
		return false
	}
	wentOn := h.HighestCommit != nil && m.CoveredAt != 0 && h.HighestCommit.Offset > m.Commit && h.HighestCommit.At > m.Until+sessionTimeout
	return wentOn || h.Flags&schema.ReceiptOnly != 0 || len(j.group.attempting) == 0
}

// patient reports whether the silence about m is too short to judge.
func (j *judgement) patient(m *mark, covered bool) bool {
	if m.Settled {
		return false
	}
	since := j.workingTowards(m)
	// Without a sequence, later polls fold into the same mark. They get a wait of their own.
	key := schema.Hash(fmt.Sprint(m.Holder, m.Since, m.Ranges.Hull().End, covered))
	if !covered {
		// No verdict hangs on this wait, so its end is worth no judging.
		return j.waitEnd(key, since, j.grace) != 0
	}
	return j.wait(key, since, j.grace)
}

// workingTowards is when m's holder last worked on lower records, if it has not yet got to these. It is not silent then.
func (s *stream) workingTowards(m *mark) int64 {
	if h := s.Holders[m.Holder]; h != nil && h.Attempted <= m.Ranges[0].Start {
		return h.WorkedAt
	}
	return 0
}

// settle drops the times of a mark that no hole, restart or lower commit can
// reach any more, so that a fault that goes on for days stays one mark a day.
func (j *judgement) settle(m *mark, c claim, own bool) bool {
	if m.Settled || c.cause == causeMissingSpans || own != (m.CoveredAt != 0) || j.Holders[m.Holder].LastAt-m.Until <= 2*lateAttempt {
		return false
	}
	m.Settled, m.Since, m.Seq, m.CoveredAt = true, 0, 0, min(m.CoveredAt, 1)
	m.Trace, m.Attempted = 0, 0
	return true
}

func describeLoss(d *draft) string {
	fate := d.number("was", "were") + " never processed"
	if d.probable {
		fate = d.number("has", "have") + " not been seen processed"
	}
	if d.recovered {
		fate = d.number("was", "were") + " processed only in a later delivery"
	}
	who := names(d.holders)
	switch d.cause {
	case causeHandlerRunning:
		return describeInterrupted(d)
	case causeSwallowedFailure:
		return fmt.Sprintf("Processing failed in %s and the commit moved on; %s %s.", who, d.ranges, fate)
	case causeCommitBeforeDeadLetter:
		return fmt.Sprintf("Processing failed in %s, which committed %d with no dead letter written, though its group writes them; %s %s.", who, d.commit, d.ranges, fate)
	case causeDeadLetterFailed:
		return fmt.Sprintf("%s could not write a dead letter or retry copy, and the commit moved on; %s %s.", who, d.ranges, fate)
	case causeSilentTail:
		return fmt.Sprintf("%s went silent in a group that commits early, and the commit moved on; %s %s.", who, d.ranges, fate)
	case causeHighestOffsetWins:
		return fmt.Sprintf("%s committed %d with lower records unfinished; %s %s.", who, d.commit, d.ranges, fate)
	}
	return fmt.Sprintf("%s committed %d before processing; %s %s.", who, d.commit, d.ranges, fate)
}

func describeBlindSpot(d *draft) string {
	if d.cause == causeSampling || d.cause == causeBootSampling {
		return fmt.Sprintf("%s traces only some of its records: no span shows whether %s were processed.", names(d.holders), d.ranges)
	}
	if d.cause == causeUnseen {
		return fmt.Sprintf("The commit%s is past %s, but no span shows %s processed and the spans are not known to be complete.", d.owner(" of "), d.ranges, d.number("it", "them"))
	}
	why := "went silent and its spans lack the covering commit"
	switch d.cause {
	case causeMissingSpans:
		why = "lost spans on the way"
	case causeReceiptOnly:
		why = "reports what it receives but not what it processes"
	}
	return fmt.Sprintf("%s %s, so whether %s %s processed is unknown.", names(d.holders), why, d.ranges, d.number("was", "were"))
}

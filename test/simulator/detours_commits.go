package simulator

import (
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// commits judges the order of a message's attempts and commits, at its own offset.
func (j *verdicts) commits(m *message) {
	account := m.partition.accounts[m.offset]
	disposals := where(account, func(s *span) bool { return s.disposes() && !s.void })
	hidden := slices.ContainsFunc(account, func(s *span) bool { return !s.process.complete() || s.process.crashed })
	if hidden {
		j.tolerated[verdictOn(m, schema.BlindSpot)] = schema.Confirmed
	}
	// Only a release tells a holder that lost the partition and got it back from one that went on without the record.
	// And without a run id, only a sequence tells a restart.
	mayHaveGoneOn := slices.ContainsFunc(account, func(s *span) bool {
		p := s.process
		return s.exported && (!p.showsLifecycle && s.delivery.tenure.ending == revoked || p.namesake && !p.numbersSpans)
	})
	if (j.layout.commitsFirst || mayHaveGoneOn) && slices.ContainsFunc(disposals, func(s *span) bool { return !s.exported }) {
		j.suspect(verdictOn(m, schema.Lost))
		j.suspect(verdictOn(m, schema.Lost).recovered())
	}
	for _, poll := range where(account, func(s *span) bool { return s.op == schema.OpPoll }) {
		d := poll.delivery
		cover := first(d.spans, func(s *span) bool {
			return s.op == schema.OpCommit && s.offset > m.offset && s.outcome != schema.Failed && !s.void
		})
		own := first(disposals, func(s *span) bool { return s.delivery == d })
		if cover == nil || own != nil && own.ended < cover.began {
			continue
		}
		earlier := where(disposals, func(s *span) bool { return s.ended < cover.began })
		if slices.ContainsFunc(earlier, func(s *span) bool { return j.shown(s) && precedes(s, cover) }) {
			continue
		}
		whole := !slices.ContainsFunc(account, func(s *span) bool { return !s.process.complete() })
		shown := whole && cover.exported && len(earlier) == 0 && (cover.outcome == schema.OK)
		if own != nil {
			j.decide(verdictOn(m, schema.EarlyCommit), true, shown, when(own.forwarding, "commit_before_dead_letter"))
		}
		if own == nil || !own.exported {
			j.loss(m, d, cover, shown)
		}
	}
}

// loss judges a message that a delivery covered, and left with no disposal in the evidence.
func (j *verdicts) loss(m *message, d *delivery, cover *span, shown bool) {
	attempts := where(m.partition.accounts[m.offset], func(s *span) bool { return s.op == schema.OpProcess })
	// Whatever disposes of the original counts for it. For a copy, only its own attempts are sure to.
	rescues := where(m.original().attempts, func(s *span) bool { return s.disposes() && !s.void && s.exported })
	sure := where(rescues, func(s *span) bool { return j.shown(s) && (s.message == m || m.origin == nil) })
	if m.origin != nil {
		rescues = where(rescues, func(s *span) bool { return s.message == m || s.began > cover.began })
	}
	cause := j.whyLost(where(attempts, func(s *span) bool { return s.delivery == d && s.exported }), cover)
	// A second delivery that loses it too may have another cause.
	cause = when(!slices.ContainsFunc(attempts, func(s *span) bool { return s.delivery != d && !s.disposes() }), cause)
	j.decide(verdictOn(m, schema.Lost), len(sure) == 0, shown && len(rescues) == 0, cause)
	j.decide(verdictOn(m, schema.Lost).recovered(), len(rescues) > 0, shown && len(sure) > 0 && precedes(cover, rescues[0]), cause)
}

func (j *verdicts) whyLost(attempts []*span, cover *span) schema.Cause {
	if len(attempts) == 0 {
		return ""
	}
	wentOn := slices.ContainsFunc(cover.delivery.spans, func(s *span) bool { return s.exported && s.began > cover.ended })
	switch last := attempts[len(attempts)-1]; {
	case last.forwarding:
		return when(!j.layout.commitsFirst, "dead_letter_failed")
	case !j.layout.commitsFirst:
		// A holder that goes silent at its commit may have been about to write the dead letter.
		return when(wentOn, "swallowed_failure")
	default:
		seen := slices.ContainsFunc(j.ledger, func(s *span) bool {
			return s.forwarding && s.exported && s.disposes() && s.process.complete() && s.message.partition == last.message.partition &&
				len(where(s.message.partition.accounts[s.message.offset], (*span).disposes)) == 1
		})
		return when(seen, "commit_before_dead_letter")
	}
}

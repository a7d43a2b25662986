package simulator

import (
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

func verdictOn(m *message, kind schema.Kind) Verdict { return m.partition.verdict(kind, m.offset) }

func (w *world) detourTruth() *verdicts {
	j := &verdicts{world: w, tolerated: map[Verdict]schema.Confidence{}}
	for _, p := range w.partitions {
		for _, offset := range p.records {
			j.commits(p.messages[offset])
			j.duplicates(p.messages[offset])
		}
	}
	for _, m := range w.layout.originals {
		j.deadLetters(m)
		j.amplification(m)
		j.changedID(m)
		j.order(m)
	}
	return j
}

func where[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// took reports whether an attempt had its effect. The broker keeps a copy whose writer died before the answer.
func (s *span) took() bool { return !s.void && (s.ended != 0 || s.copy != nil) }

// shown reports whether the evidence holds a span and, if it was in doubt, shows that its transaction held.
func (j *verdicts) shown(s *span) bool {
	if !s.exported || !s.inDoubt() {
		return s.exported
	}
	// Where another instance's poll is all that is left of its delivery, the clocks may put that after the transaction.
	if slices.ContainsFunc(s.message.partition.accounts[s.message.offset], func(other *span) bool { return other.process != s.process && !precedes(other, s) && !other.exported }) {
		return false
	}
	return !s.void && !j.layout.replayed && s.transaction.exported && slices.ContainsFunc(j.ledger[s.transaction.index:], func(later *span) bool {
		return later.exported && later.op == schema.OpPoll && later.delivery.tenure.partition == s.message.partition
	})
}

// work is an original's attempts wherever they were made, but for those of a group that only alerts.
func (j *verdicts) work(m *message) []*span {
	return where(m.attempts, func(s *span) bool { return !j.onlyAlerts(s.message.partition) })
}

// attributed reports whether the evidence shows an attempt, and that it was made on the original's behalf.
// Another group's is known to be only where a span names the retry copy that it read.
func (j *verdicts) attributed(s *span) bool {
	m := s.message
	return j.shown(s) && (m.partition.stream.Group == j.group || slices.ContainsFunc(m.original().attempts, func(writer *span) bool {
		return writer.copy == m && writer.namesCopy && j.shown(writer)
	}))
}

func ended(spans []*span, outcome schema.Outcome) []*span {
	return where(spans, func(s *span) bool { return s.op == schema.OpProcess && s.outcome == outcome && s.took() })
}

// places counts the different messages that some attempts were made at.
func places(spans []*span) int {
	seen := map[*message]bool{}
	for _, s := range spans {
		seen[s.message] = true
	}
	return len(seen)
}

// precedes reports whether any audit can tell that one span ended before another.
func precedes(a, b *span) bool {
	return a.ended < b.ended && (a.process == b.process || b.began-a.ended > 2*maxSkew)
}

func precedesAll(a *span, others []*span) bool {
	return !slices.ContainsFunc(others, func(b *span) bool { return !precedes(a, b) })
}

func (j *verdicts) deadLetters(m *message) {
	letters := ended(j.work(m), schema.DeadLettered)
	var cause schema.Cause
	switch places(letters) {
	case 1:
		cause = "redelivered"
	case len(letters):
		cause = "failed_again"
	}
	j.decide(verdictOn(m, schema.DuplicateDeadLetter), len(letters) > 1, len(where(letters, j.shown)) > 1, cause)
}

func (j *verdicts) amplification(m *message) {
	runs := where(j.work(m), func(s *span) bool { return !s.forwarding })
	exported := where(runs, func(s *span) bool {
		return s.exported && (s.message.partition.stream.Group == j.group || j.attributed(s))
	})
	failed := slices.ContainsFunc(exported, func(s *span) bool { return s.outcome == schema.Failed })
	j.decide(verdictOn(m, schema.RetryAmplification), len(runs) > schema.DefaultRetryBudget, len(exported) > schema.DefaultRetryBudget, when(failed, "over_budget"))
}

func (j *verdicts) changedID(m *message) {
	renamed := where(ended(j.work(m), schema.OK), func(s *span) bool { return s.message.operation != m.operation })
	known := slices.ContainsFunc(m.attempts, func(s *span) bool { return s.message == m && j.shown(s) })
	j.decide(verdictOn(m, schema.NewOperation), len(renamed) > 0, known && slices.ContainsFunc(renamed, j.attributed), "changed_id")
}

// duplicates judges the three ways to succeed twice: at one offset, at two places, and under one operation id.
func (j *verdicts) duplicates(m *message) {
	here, anywhere := ended(m.partition.accounts[m.offset], schema.OK), ended(j.work(m), schema.OK)
	// Nothing tells a group that alerts twice, on two dead letters, from one that applies both.
	if places(j.alerts(m)) > 1 {
		j.suspect(verdictOn(m, schema.Duplicate))
	}
	repeated, copied := len(here) > 1, places(anywhere) > 1
	shared := j.sharesOperation(m, func(_, _ *span) bool { return true })
	cause := when(!repeated && copied != shared, either[schema.Cause](copied, "repeated_copy", "same_operation"))
	j.decide(verdictOn(m, schema.Duplicate), repeated || copied || shared, j.showsDuplicate(m, j.attributed), cause)
}

// alerts are the successes of a group that only takes note of an original's dead letters.
func (j *verdicts) alerts(m *message) []*span {
	return where(ended(m.attempts, schema.OK), func(s *span) bool { return j.onlyAlerts(s.message.partition) })
}

// sharesOperation reports whether a success of m and the first of another original had one operation id, and count.
func (j *verdicts) sharesOperation(m *message, count func(mine, theirs *span) bool) bool {
	return slices.ContainsFunc(ended(j.work(m), schema.OK), func(mine *span) bool {
		return mine.message.operation != "" && slices.ContainsFunc(j.layout.originals, func(other *message) bool {
			theirs := first(other.attempts, func(s *span) bool {
				return s.message.operation == mine.message.operation && s.outcome == schema.OK && s.took() && !j.onlyAlerts(s.message.partition)
			})
			return other != m && theirs != nil && count(mine, theirs)
		})
	})
}

// showsDuplicate asks the evidence, where only the successes that count are set against those of another record.
func (j *verdicts) showsDuplicate(m *message, counts func(*span) bool) bool {
	here, anywhere := ended(m.partition.accounts[m.offset], schema.OK), ended(j.work(m), schema.OK)
	return len(where(here, j.shown)) > 1 || places(where(anywhere, j.attributed)) > 1 || j.sharesOperation(m, func(mine, theirs *span) bool {
		// Only where offsets and clocks agree is it beyond dispute which record is the later one.
		other := theirs.message.original()
		return counts(mine) && counts(theirs) && other.partition == m.partition && other.offset < m.offset && precedesAll(theirs, anywhere)
	})
}

// followers are the successes of the later originals with m's key.
func (j *verdicts) followers(m *message) (successes []*span) {
	for _, later := range j.layout.originals {
		if later.partition == m.partition && later.offset > m.offset && later.key == m.key {
			successes = append(successes, ended(j.work(later), schema.OK)...)
		}
	}
	return successes
}

func (j *verdicts) showsOvertaking(m *message, counts func(*span) bool) bool {
	mine := ended(j.work(m), schema.OK)
	return slices.ContainsFunc(j.followers(m), func(theirs *span) bool { return counts(theirs) && precedesAll(theirs, mine) })
}

func (j *verdicts) order(m *message) {
	mine := ended(j.work(m), schema.OK)
	v := verdictOn(m, schema.OrderInversion)
	if m.key == "" {
		return
	}
	// Without the dead letter's span, its reader may be taken for a retry.
	if slices.ContainsFunc(ended(m.attempts, schema.DeadLettered), func(s *span) bool { return !j.shown(s) }) && len(j.work(m)) < len(m.attempts) {
		j.suspect(v)
	}
	if len(mine) == 0 {
		return
	}
	overtaken := false
	for _, theirs := range j.followers(m) {
		overtaken = overtaken || !slices.ContainsFunc(mine, func(s *span) bool { return s.ended < theirs.ended })
		if !j.shown(mine[0]) && theirs.ended < mine[len(mine)-1].ended {
			j.suspect(v)
		}
	}
	// A gap in an instance's spans could hold an earlier success.
	whole := !slices.ContainsFunc(j.processes, func(p *process) bool { return !p.complete() })
	j.decide(v, overtaken, j.showsOvertaking(m, j.attributed) && whole && (j.attributed(mine[0]) || j.shown(mine[0]) && len(ended(m.attempts, schema.DeadLettered)) == 0), j.whyOvertaken(m, mine))
}

func (j *verdicts) whyOvertaken(m *message, successes []*span) schema.Cause {
	success, work := successes[0], j.work(m)
	switch {
	case len(successes) > 1:
		return ""
	case success.message != m && len(ended(work, schema.DeadLettered)) == 0:
		return when(!slices.ContainsFunc(work, func(s *span) bool { return s.inDoubt() || !s.exported }), "retry_topic")
	case success.message != m:
		return when(!slices.Contains(j.layout.retries, success.message.partition) && slices.ContainsFunc(ended(work, schema.DeadLettered), j.shown), "redrive")
	default:
		return when(len(m.partition.accounts[m.offset]) == 2, "worker_pool")
	}
}

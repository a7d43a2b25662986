package simulator

import (
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// verdicts gathers what an audit must say of a history with detours, and what it may.
type verdicts struct {
	*world
	truth     []Verdict
	tolerated map[Verdict]schema.Confidence
}

func verdictOn(m *message, kind schema.Kind) Verdict {
	return Verdict{Kind: kind, State: schema.Open, Stream: m.partition.stream, Offset: m.offset}
}

// decide allows a verdict that the ledger bears out, and demands it if the evidence shows it too.
func (j *verdicts) decide(v Verdict, happened, shown bool, cause schema.Cause) {
	if happened {
		j.tolerated[v] = schema.Confirmed
	}
	if v.Cause = cause; happened && shown {
		j.truth = append(j.truth, v)
	}
}

// suspect allows a verdict that the ledger denies and missing spans suggest, as long as it is not confirmed.
func (j *verdicts) suspect(v Verdict) {
	if j.tolerated[v] == "" {
		j.tolerated[v] = schema.Probable
	}
}

func (w *world) detourTruth() ([]Verdict, map[Verdict]schema.Confidence) {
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
	return j.truth, j.tolerated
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

// certain reports whether one span alone shows that the group did some work, as a comparison between records needs.
func (j *verdicts) certain(s *span) bool {
	return s.exported && !s.inDoubt() && s.message.partition.stream.Group == j.group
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
	readings := where(ended(m.attempts, schema.OK), func(s *span) bool { return j.onlyAlerts(s.message.partition) })
	repeated, copied := len(here) > 1, places(anywhere) > 1 || places(readings) > 1
	var shared, sharedVisibly bool
	for _, other := range j.layout.originals {
		theirs := ended(j.work(other), schema.OK)
		for _, mine := range anywhere {
			same := where(theirs, func(s *span) bool { return s.message.operation == mine.message.operation })
			if other == m || mine.message.operation == "" || len(same) == 0 {
				continue
			}
			shared = true
			// Only where offsets and clocks agree is it beyond dispute which record is the later one.
			sharedVisibly = sharedVisibly || j.certain(mine) && j.certain(same[0]) && other.partition == m.partition && other.offset < m.offset &&
				!slices.ContainsFunc(anywhere, func(s *span) bool { return !precedes(same[0], s) })
		}
	}
	shown := len(where(here, j.shown)) > 1 || places(where(anywhere, j.attributed)) > 1 || sharedVisibly
	cause := when(!repeated && copied != shared, either[schema.Cause](copied, "repeated_copy", "same_operation"))
	j.decide(verdictOn(m, schema.Duplicate), repeated || copied || shared, shown, cause)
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
	// A success that left no trace on the original's stream, not even its poll, gives no audit a reason for doubt.
	traced := where(mine, func(s *span) bool {
		return s.exported || s.message == m && slices.ContainsFunc(m.partition.accounts[m.offset], func(other *span) bool { return other.exported && other.delivery == s.delivery })
	})
	var overtaken, visibly bool
	for _, later := range j.layout.originals {
		if later.partition != m.partition || later.offset <= m.offset || later.key != m.key {
			continue
		}
		for _, theirs := range ended(j.work(later), schema.OK) {
			overtaken = overtaken || (len(traced) > 0 && !slices.ContainsFunc(traced, func(s *span) bool { return s.ended < theirs.ended }))
			visibly = visibly || j.certain(theirs) && !slices.ContainsFunc(mine, func(s *span) bool { return !precedes(theirs, s) })
			if !j.shown(mine[0]) && theirs.ended < mine[len(mine)-1].ended {
				j.suspect(v)
			}
		}
	}
	// A hole in an instance's spans could hold an earlier success.
	whole := !slices.ContainsFunc(j.processes, func(p *process) bool { return !p.complete() })
	j.decide(v, overtaken, visibly && whole && (j.attributed(mine[0]) || j.shown(mine[0]) && len(ended(m.attempts, schema.DeadLettered)) == 0), j.whyOvertaken(m, mine))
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

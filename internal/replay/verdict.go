package replay

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/health"
	"github.com/commitaudit/commitaudit/schema"
)

// verdicts lists them from the one that says least for a replay.
var verdicts = []Verdict{OutsideModel, Blocked, InsufficientEvidence, Candidate}

// object notes a reason against the plan, once however many partitions give it.
func (p *planner) object(verdict Verdict, id, format string, args ...any) {
	if reason := (Reason{id, verdict, fmt.Sprintf(format, args...)}); !slices.Contains(p.plan.Reasons, reason) {
		p.plan.Reasons = append(p.plan.Reasons, reason)
	}
}

// examine notes what speaks against replaying a span, and returns its completeness.
func (p *planner) examine(era schema.Coverage, span Span, fates *analyzers.Fates) Completeness {
	n, whole := span.Partition, schema.SetOf(span.Range())
	if foreign := fates.Foreign.Intersect(whole); len(foreign) > 0 {
		p.object(OutsideModel, "other_cluster", "Partition %d: the records %s have a copy or an origin in another cluster.", n, foreign)
	}
	if span.Isolation == unknownIsolation {
		p.object(InsufficientEvidence, "isolation_unknown", "Neither the spans nor the group's policy give its isolation level, which decides whether aborted records would run.")
	}
	for _, f := range p.standing(era, schema.BlindSpot) {
		if blind := f.Ranges.Intersect(whole); len(blind) > 0 {
			p.object(InsufficientEvidence, "blind_spot", "Partition %d: the evidence on %s is missing, so they may have succeeded (finding %s).", n, blind, f.ID)
		}
	}
	if doubtful := era.InDoubtRanges.Intersect(whole); len(doubtful) > 0 {
		p.object(InsufficientEvidence, "in_doubt", "Partition %d: %s were processed in a transaction whose end is not known.", n, doubtful)
	}
	if span.Unaccounted.Count > 0 {
		p.object(InsufficientEvidence, "offsets_unaccounted", "Partition %d: no span and no read of the log shows the offsets %s.", n, span.Unaccounted.Ranges())
	}
	shown, intact := p.examineBroker(era, span), p.examineClocks(span)
	switch replaced := whole.Subtract(schema.SetOf(p.living(era))); {
	case len(replaced) > 0:
		p.object(Blocked, "log_replaced", "Partition %d: the topic was created again or its log was cut back, so %s now name other records.", n, replaced)
	case span.Gone.Count > 0:
		p.object(Blocked, "records_expired", "Partition %d: %s have left the log. A plan for one finding or range can leave them out.", n, span.Gone.Ranges())
	case shown && intact && span.Unaccounted.Count == 0:
		return Complete
	default:
		return Unknown
	}
	return Partial
}

// examineBroker reports whether the broker is known to have the span within its log now.
func (p *planner) examineBroker(era schema.Coverage, span Span) bool {
	at, watchReport := p.position(era), p.watchReport()
	if at == nil {
		p.object(InsufficientEvidence, "broker_not_shown", "No watcher has shown the log of some or all of the planned partitions.")
		return false
	}
	heard := time.Unix(0, max(watchReport.At, at.SampledAt.UnixNano())).UTC()
	switch {
	case p.now.Sub(heard) > health.WatcherSilence:
		p.object(InsufficientEvidence, "broker_not_current", "The broker was last seen at %s, and its log may have changed since.", heard.Format(time.RFC3339))
	case len(watchReport.Problems) > 0:
		p.object(InsufficientEvidence, "broker_not_current", "The watcher cannot read all of this cluster, so its last word on the log may be out of date.")
	case at.Gone != "":
		p.object(InsufficientEvidence, "broker_not_current", "Partition %d: the group has no committed offset, so its log is no longer followed.", span.Partition)
	case span.End > at.LogEnd:
		p.object(InsufficientEvidence, "beyond_log_end", "Partition %d: the range ends at %d, and the log at %d.", span.Partition, span.End, at.LogEnd)
	case at.TopicID == "":
		p.object(InsufficientEvidence, "topic_id_unknown", "The broker gives no topic id, so a topic that was created again may not show.")
	default:
		return true
	}
	return false
}

// examineClocks reports whether compaction is known to have left the span alone.
func (p *planner) examineClocks(span Span) (intact bool) {
	var unknown []string
	for _, clock := range span.Clocks {
		compaction, passed := clock.Name == schema.ClockCompaction, clock.passed(p.now)
		switch {
		case clock.State == schema.ClockUnknown:
			unknown = append(unknown, string(clock.Name))
		case passed && compaction:
			p.object(InsufficientEvidence, "compacted", "Partition %d: compaction may have removed records of the range.", span.Partition)
		case passed:
			p.object(Blocked, "clock_expired", "Partition %d: the clock %s has run out.", span.Partition, clock.Name)
		case compaction:
			intact = true
		}
	}
	if len(unknown) > 0 {
		p.object(InsufficientEvidence, "clock_unknown", "These clocks are unknown, and may have run out: %s.", strings.Join(unknown, ", "))
	}
	return intact
}

// conclude adds what follows from all of the spans together.
func (p *planner) conclude() {
	plan := &p.plan
	if len(plan.Spans)+len(plan.Reasons) == 0 {
		p.object(InsufficientEvidence, "nothing_to_replay", "The evidence shows no record to plan for. That does not show that none was lost.")
	}
	plan.Deadline, plan.Canary = deadlineOf(plan.Spans), canaryOf(plan.Spans)
	plan.RateBudget = p.rateBudget()
	p.addChecklist()
	slices.SortStableFunc(plan.Reasons, func(a, b Reason) int { return slices.Index(verdicts, a.Verdict) - slices.Index(verdicts, b.Verdict) })
	plan.Verdict = Candidate
	if len(plan.Reasons) > 0 {
		plan.Verdict = plan.Reasons[0].Verdict
	}
}

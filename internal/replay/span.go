package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/schema"
)

const unknownIsolation = "unknown"

// addSpan describes everything between the first planned record of an era and the last.
func (p *planner) addSpan(era schema.Coverage, planned []Planned, fates *analyzers.Fates) {
	span := Span{Era: era.Era, Planned: planned}
	wanted := span.Wanted()
	hull := wanted.Hull()
	whole, outlook := schema.SetOf(hull), p.auditor.Outlook(schema.Extent{Stream: era.Stream, Era: era.Era, Range: hull}, p.now)
	span.Bounds, span.Isolation = Bounds{era.Partition, hull.Start, hull.End}, unknownIsolation
	if outlook.Isolation == schema.ReadCommitted || outlook.Isolation == schema.ReadUncommitted {
		span.Isolation = outlook.Isolation
	}

	// A finding outlives the evidence for its records.
	known := slices.Clone(fates.Records)
	for _, f := range p.standing(era, schema.Lost, schema.Skipped) {
		known = append(known, f.Ranges...)
	}
	known = schema.Normalize(known).Intersect(whole)
	others := known.Subtract(wanted).Subtract(fates.Succeeded)
	span.AlreadySucceeded = offsetsOf(fates.Succeeded.Intersect(whole))
	span.Filtered, span.Deferred = offsetsOf(fates.Filtered.Intersect(whole)), offsetsOf(fates.Deferred.Intersect(whole))
	span.Unsettled = offsetsOf(others.Subtract(fates.Filtered).Subtract(fates.Deferred))
	span.Unaccounted = offsetsOf(whole.Subtract(known).Subtract(fates.Vacant))
	span.Gone = offsetsOf(whole.Subtract(p.held(era)))

	// The analysis has read the clocks of a loss with serve's own policies.
	span.Clocks = clocksOf(outlook.Clocks)
	for _, owed := range era.Owed {
		if owed.Finding != "" && owed.Range.Start == hull.Start {
			span.Clocks = clocksOf(owed.Clocks)
		}
	}
	if at := p.position(era); at != nil {
		span.Log = &Log{SampledAt: at.SampledAt, Start: at.LogStart, End: at.LogEnd}
		if at.Gone == "" {
			span.Log.Committed = &at.Committed
		}
	}
	for _, f := range p.standing(era, schema.DuplicateDeadLetter) {
		p.ask(askTwinLetters, len(f.Ranges.Intersect(wanted)) > 0)
	}
	span.Completeness = p.examine(era, span, fates)
	p.commitRate += outlook.CommitRate
	p.plan.Spans = append(p.plan.Spans, span)
}

var keepers = map[schema.Cause]string{schema.ClockOffsets: "group", schema.ClockSource: "source", schema.ClockSink: "sink"}

// clocksOf lists the clocks in their usual order.
func clocksOf(read []schema.Clock) []Clock {
	clocks := []Clock{}
	for _, name := range schema.Clocks {
		for _, clock := range read {
			if clock.Name == name {
				clocks = append(clocks, Clock{cmp.Or(keepers[name], "topic"), clock})
			}
		}
	}
	return clocks
}

// passed reports whether a clock has run out, or was due to by now.
func (c Clock) passed(now time.Time) bool {
	return c.State == schema.ClockExpired || (c.State == schema.ClockRunning && !c.Deadline.After(now))
}

package replay

import (
	"math"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	canaryRecords = 10
	// rateShare of the group's usual rate is proposed, so that a replay is a small load on its sink.
	rateShare = 0.1
)

func deadlineOf(spans []Span) Deadline {
	d := Deadline{UnknownClocks: []schema.Cause{}}
	for _, span := range spans {
		for _, clock := range span.Clocks {
			if clock.State == schema.ClockUnknown && !slices.Contains(d.UnknownClocks, clock.Name) {
				d.UnknownClocks = append(d.UnknownClocks, clock.Name)
			} else if !clock.Deadline.IsZero() && (d.At == nil || clock.Deadline.Before(*d.At)) {
				d.At, d.Clock = &clock.Deadline, clock.Name
			}
		}
	}
	return d
}

// canaryOf takes the first run of planned records that is still in the log. Where it can, it takes one that repeats no success.
func canaryOf(spans []Span) *Canary {
	for _, mayRepeat := range []bool{false, true} {
		for _, span := range spans {
			runs := span.Wanted().Subtract(span.Gone.Ranges()).Subtract(span.Unaccounted.Ranges())
			if !mayRepeat {
				runs = runs.Subtract(span.AlreadySucceeded.Ranges())
			}
			if len(runs) > 0 {
				return &Canary{span.Partition, runs[0].Start, runs[0].Start + min(runs[0].Len(), canaryRecords)}
			}
		}
	}
	return nil
}

// rateBudget proposes a rate that leaves half of the time to spare, unless one is given.
func (p *planner) rateBudget() *RateBudget {
	var offsets, needed float64
	for _, span := range p.plan.Spans {
		offsets += float64(span.Range().Len())
	}
	if offsets == 0 {
		return nil
	}
	if at := p.plan.Deadline.At; at != nil && at.After(p.now) {
		needed = offsets / at.Sub(p.now).Seconds()
	}
	budget := RateBudget{RecordsPerSecond: 1, Basis: "minimum"}
	if usual := math.Floor(p.commitRate * rateShare); usual > budget.RecordsPerSecond {
		budget.RecordsPerSecond, budget.Basis = usual, "observed"
	}
	if brisk := math.Ceil(2 * needed); brisk > budget.RecordsPerSecond {
		budget.RecordsPerSecond, budget.Basis = brisk, "deadline"
	}
	if p.Rate > 0 {
		budget.RecordsPerSecond, budget.Basis = p.Rate, "given"
	}
	if budget.RecordsPerSecond < needed {
		p.object(Blocked, "rate_misses_deadline", "At the given rate the replay ends after the deadline. It takes %.0f records a second.", math.Ceil(needed))
	}
	budget.Seconds = math.Ceil(offsets / budget.RecordsPerSecond)
	return &budget
}

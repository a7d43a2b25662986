package main

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
)

const tableHead = "| Scenario | Measure | commitaudit | Compared with | Ratio | Target | |\n|---|---|--:|--:|--:|---|---|\n"

// result is a row of the table. The target is for the ratio, or for ours if the row has nothing to compare with.
type result struct {
	measure         string
	ours, other     float64
	compared        bool
	lessIsBetter    bool
	atLeast, atMost float64
}

// higher compares rates: ours is to be so many times the other.
func higher(measure string, ours, other, times float64) result {
	return result{measure: measure, ours: ours, other: other, compared: true, atLeast: times}
}

// lower compares costs: the other is to be so many times ours.
func lower(measure string, ours, other, times float64) result {
	return result{measure: measure, ours: ours, other: other, compared: true, lessIsBetter: true, atLeast: times}
}

// growth compares a cost with our own on less work.
func growth(measure string, large, small, times float64) result {
	return result{measure: measure, ours: large, other: small, compared: true, atMost: times}
}

// limit is a figure on its own. Zero is no limit.
func limit(measure string, ours, most float64) result {
	return result{measure: measure, ours: ours, atMost: most}
}

func (r result) row(scenario string) string {
	judged, other, ratio, unit := r.ours, "", "", ""
	if r.compared {
		judged, unit = r.ours/r.other, "x"
		if r.lessIsBetter {
			judged = 1 / judged
		}
		if r.other > 0 {
			other, ratio = figure(r.other), figure(judged)+unit
		}
	}
	target, met := "", false
	if r.atLeast > 0 {
		target, met = "at least "+figure(r.atLeast)+unit, judged >= r.atLeast
	} else if r.atMost > 0 {
		target, met = "at most "+figure(r.atMost)+unit, judged <= r.atMost
	}
	verdict := "**missed**"
	switch {
	case target == "":
		verdict = ""
	case r.compared && r.other == 0:
		verdict = "not compared"
	case met:
		verdict = "met"
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %s | %s | %s |", scenario, r.measure, figure(r.ours), other, ratio, target, verdict)
}

func figure(value float64) string {
	if value >= 100 {
		return humanize.Comma(int64(math.Round(value)))
	}
	return fmt.Sprintf("%.3g", value)
}

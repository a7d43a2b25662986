package render

import (
	"fmt"
	"slices"
	"time"

	str2duration "github.com/xhit/go-str2duration/v2"

	"github.com/commitaudit/commitaudit/schema"
)

// Clocks holds the replay clocks of owed records, by the id of the finding that names them.
type Clocks map[string][]schema.Clock

// ClocksOf gathers those of some streams.
func ClocksOf(streams []schema.Coverage) Clocks {
	clocks := Clocks{}
	for _, stream := range streams {
		for _, owed := range stream.Owed {
			clocks[owed.Finding] = owed.Clocks
		}
	}
	return clocks
}

// On gives a finding's clocks, the first to run out at the front. Most kinds have none.
func (c Clocks) On(f schema.Finding) []schema.Clock {
	switch {
	case f.Kind == schema.ReplayExpired:
		return []schema.Clock{{Name: f.Cause, State: schema.ClockExpired}}
	case f.Kind == schema.ReplayExpiring && (f.State == schema.Open || f.State == schema.Acknowledged) && !f.Deadline.IsZero():
		return []schema.Clock{{Name: f.Cause, State: schema.ClockRunning, Deadline: f.Deadline}}
	}
	return c[f.ID]
}

// Margin is the time left on a clock that is running or has run out.
func Margin(clock schema.Clock, now time.Time) (left time.Duration, known bool) {
	if clock.State == schema.ClockRunning {
		return max(clock.Deadline.Sub(now), 0), true
	}
	return 0, clock.State == schema.ClockExpired
}

// TimeLeft is that on a running clock, and otherwise the clock's state.
func TimeLeft(clock schema.Clock, now time.Time) string {
	left, _ := Margin(clock, now)
	switch {
	case clock.State != schema.ClockRunning:
		return string(clock.State)
	case left == 0:
		return "due"
	case left >= 24*time.Hour:
		return str2duration.String(left.Truncate(time.Hour))
	case left >= time.Hour:
		return str2duration.String(left.Truncate(time.Minute))
	}
	return left.Round(time.Second).String()
}

// leftToReplay tells of the first clock to run out, and warns if an unknown one may be sooner.
func leftToReplay(clocks []schema.Clock, now time.Time) string {
	first := clocks[0]
	switch first.State {
	case schema.ClockUnknown:
		return clockWords(first)
	case schema.ClockStopped:
		return "no clock is running"
	}
	words := fmt.Sprintf("%s on %s", TimeLeft(first, now), first.Name)
	if first.State == schema.ClockRunning && slices.ContainsFunc(clocks, func(c schema.Clock) bool { return c.State == schema.ClockUnknown }) {
		words += ", unless an unknown clock ends sooner"
	}
	return words
}

func clockWords(clock schema.Clock) string {
	words := string(clock.State)
	if !clock.Deadline.IsZero() {
		words += ", ends " + clock.Deadline.Format(time.RFC3339)
	}
	if clock.Note != "" {
		words += " (" + clock.Note + ")"
	}
	return words
}

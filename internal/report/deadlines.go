package report

import (
	"cmp"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// Deadline is when some owed records can no longer be replayed.
type Deadline struct {
	schema.Stream
	Reason  string       `json:"reason"`
	Range   schema.Range `json:"range"`
	Records uint64       `json:"records,string"`
	Clock   schema.Cause `json:"clock"`
	At      time.Time    `json:"at"`
}

// findDeadlines leaves out what has expired: that is a finding, and would crowd out what can still be saved.
func (r *Report) findDeadlines(streams []schema.Coverage) {
	r.Deadlines = []Deadline{}
	for _, stream := range streams {
		for _, owed := range stream.Owed {
			switch first := owed.Clocks[0]; first.State {
			case schema.ClockRunning:
				r.Running++
				r.Deadlines = keepFirst(r.Deadlines, Deadline{stream.Stream, owed.Reason, owed.Range, owed.Records, first.Name, first.Deadline.UTC()},
					func(a, b Deadline) int { return cmp.Or(a.At.Compare(b.At), a.Compare(b.Stream)) })
			case schema.ClockUnknown:
				r.Unknown++
			}
		}
	}
}

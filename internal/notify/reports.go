package notify

import (
	"context"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/internal/config"
	"github.com/commitaudit/commitaudit/internal/report"
)

// reportTimeout bounds how long a report keeps its receiver's alerts waiting.
const reportTimeout = time.Minute

// covered is how far a scheduled report has got.
type covered struct {
	// Until is the end of the last report's period, or else when the schedule was first seen.
	Until   time.Time `json:"until"`
	Started bool      `json:"started"`

	next time.Time
}

func reportSubject(r config.Report) string { return "report " + r.Name }

func (c *courier) planReports(ctx context.Context) {
	for subject, t := range c.threads {
		if t.Schedule != nil && !slices.ContainsFunc(c.Reports, func(r config.Report) bool { return reportSubject(r) == subject }) {
			t.Schedule, c.unsaved[subject] = nil, true
		}
	}
	for _, r := range c.Reports {
		subject, now := reportSubject(r), c.now()
		t := c.thread(subject)
		if t.Schedule == nil {
			t.Schedule, c.unsaved[subject] = &covered{Until: now}, true
		}
		if t.Schedule.next.IsZero() {
			t.Schedule.next = r.Schedule.Next(t.Schedule.Until)
		}
		// While one report waits, the next one's period grows.
		if now.Before(t.Schedule.next) || len(t.Outbox) > 0 {
			continue
		}
		scope := t.Schedule.period(r, now)
		reading, cancel := context.WithTimeout(ctx, reportTimeout)
		result, err := report.Read(reading, c.db, scope)
		cancel()
		if err != nil {
			c.log.Warn("could not write a report, and will try again", "report", r.Name, "error", err)
			c.failed.Add(1)
			t.Schedule.next = c.now().Add(longestRetry * c.retry)
			continue
		}
		t.Schedule = &covered{Until: scope.Until, Started: true}
		c.post(subject, &Message{Event: Reported, Name: r.Name, Report: result})
	}
}

// period runs from the last report to the latest scheduled time, so that any number of missed ones make one.
func (s *covered) period(r config.Report, now time.Time) report.Scope {
	scope := report.Scope{Since: s.Until, Until: r.Schedule.Next(s.Until), Has: r.Has}
	next := r.Schedule.Next(scope.Until)
	if usual := scope.Until.Add(-next.Sub(scope.Until)); !s.Started && usual.Before(scope.Since) {
		scope.Since = usual
	}
	for ; !next.IsZero() && !next.After(now); next = r.Schedule.Next(next) {
		scope.Until = next
	}
	return scope
}

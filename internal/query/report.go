package query

import (
	"cmp"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/internal/report"
)

// ReportScope is by default the last day, and every group.
func ReportScope(since, until time.Time, groups []string) (report.Scope, error) {
	end := cmp.Or(until, time.Now())
	scope := report.Scope{Since: cmp.Or(since, end.Add(-24*time.Hour)), Until: until}
	if !scope.Since.Before(end) {
		return scope, Mistake("--since must be before --until, which is now unless given")
	}
	if len(groups) > 0 {
		scope.Has = func(_, group string) bool { return slices.Contains(groups, group) }
	}
	return scope, nil
}

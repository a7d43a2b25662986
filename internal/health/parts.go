// Package health decides how well a group and commitaudit's own parts are. The commands and the page ask it
// directly. The store saves its answers, with the times at which they change, for the views and Grafana.
package health

import (
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// AnalysisDelay is how long evidence may go unjudged. It is far more than the time between two checkpoints.
	AnalysisDelay = time.Minute
	// WatcherSilence is how long a running watcher can go without a report.
	WatcherSilence = 3 * time.Minute
	// SpanSilence is how long spans may stay away before somebody is told.
	SpanSilence = 5 * time.Minute
	// abandonedAfter is when a silent watcher or group is taken to have been removed on purpose, so that its alert ends.
	abandonedAfter = 24 * time.Hour
)

// Stage is the status that a part has from some moment on, unless there is news of it.
type Stage struct {
	// After is in Unix nanoseconds.
	After  int64  `json:"after"`
	Status string `json:"status"`
}

// OfAnalysis lists the stages of an analysis that had judged the arrivals up to one time, when it saved at another.
func OfAnalysis(judgedTo, savedAt time.Time) []Stage {
	return []Stage{{0, "ok"}, {judgedTo.Add(AnalysisDelay).UnixNano(), "behind"}, {savedAt.Add(AnalysisDelay).UnixNano(), "stopped"}}
}

// OfWatcher lists the stages of a watcher after its last report.
func OfWatcher(last schema.WatchReport) []Stage {
	status := "ok"
	if len(last.Problems) > 0 {
		status = "impaired"
	}
	return []Stage{{0, status}, {last.At + int64(WatcherSilence), "stopped"}, {last.At + int64(abandonedAfter), "unwatched"}}
}

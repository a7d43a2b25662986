package analyzers

import (
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// Check judges some evidence as a whole history: no verdict waits for more.
// The time is that of the watcher's last word.
func Check(config Config, evidence schema.Batch) *Auditor {
	a, last := New(config), int64(1)
	for _, sample := range evidence.Samples {
		last = max(last, sample.At)
	}
	for _, witness := range evidence.WatchReports {
		last = max(last, witness.At)
	}
	now := time.Unix(0, last)
	a.whole = true
	a.Observe(evidence, now)
	chunks := evidence.ByStream()
	for s := range a.all {
		a.updateSkew(s)
		s.dirty, s.unobserved, s.sealed = nil, false, true
		a.Join(schema.Extent{Stream: s.ID, Era: s.Era, Range: schema.Range{End: schema.MaxEnd}}, chunks[s.ID], now)
	}
	a.JoinOperations(a.Successes(), now)
	a.Judge(now)
	return a
}

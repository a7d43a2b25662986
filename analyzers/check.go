package analyzers

import (
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// Check judges some evidence as a whole history: no verdict waits for more.
func Check(config Config, evidence schema.Batch) *Auditor {
	a, now := New(config), time.Unix(0, 1)
	a.Observe(evidence, now)
	chunks := evidence.ByStream()
	for id, s := range a.streams {
		s.dirty, s.sealed = nil, true
		a.Join(schema.Window{Stream: id, Range: schema.Range{End: schema.MaxEnd}}, chunks[id], now)
	}
	a.Judge(now)
	return a
}

package suite

import (
	"context"
	"time"

	"github.com/commitaudit/commitaudit/exporters/internal/spantest"
)

// journaledOutage stops a member while its collector is down, and leaves its evidence to the next.
func journaledOutage(r *Rig, consume Consumer) {
	folder, l := r.TempDir(), &ledger{}
	var outage spantest.Collector
	outage.Down.Store(true)
	for _, name := range []string{"unheard", "heard"} {
		r.Produce(5)
		r.Consume(name, func(ctx context.Context, m Member) error {
			m.Options.Journal = folder
			if name == "unheard" {
				m.Options.Exporter, m.Options.CloseTimeout, m.Options.OnError = &outage, time.Millisecond, func(error) {}
			}
			return consume(ctx, m)
		}, l.succeed)
	}
	r.CheckClean()
}

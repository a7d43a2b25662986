package replay

import (
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/publish"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/schema"
)

// Outlook is what is known about reading some offsets again from their own log.
type Outlook struct {
	// Isolation is that of the group's latest instance, or else of its policy. It is empty if neither says.
	Isolation string
	// CommitRate is how many offsets a second the group has lately committed, or 0.
	CommitRate float64
	// Clocks holds every clock for the first of the offsets.
	Clocks []schema.Clock
}

// OutlookOf reads the clocks of any offsets, owed or not.
func OutlookOf(v *stream.View, offsets schema.Range) Outlook {
	c := reader{v, v.Broker()}
	o := Outlook{CommitRate: c.broker.Live.CommitRate}
	o.Isolation, _ = v.Settings()
	// With a fault, the records are not taken to be on the consumer's way.
	for _, r := range c.readClocks(Debt{Records: schema.SetOf(offsets), Fault: &publish.Fault{}, appended: c.broker.Appended(offsets.Start)}) {
		if r.State == schema.ClockUnknown {
			r = c.notBefore(r, offsets.Start)
		}
		o.Clocks = append(o.Clocks, r.Clock)
	}
	return o
}

// notBefore bounds the clock of a record whose age was never asked for, where the watcher shows that its end is not near.
func (c reader) notBefore(r Reading, offset uint64) Reading {
	sample := c.broker.Log()
	ages := map[schema.Cause]time.Duration{schema.ClockSource: c.Policy.SourceHistory, schema.ClockSink: c.Policy.SinkMemory}
	if sample.Settings != nil {
		ages[schema.ClockRetentionTime] = sample.Settings.Retention
	}
	for _, boundary := range sample.Ages {
		if boundary.Age > 0 && boundary.Age == ages[r.Name] && offset >= boundary.NearBelow && c.broker.Committing() {
			// A running watcher tells of a boundary that has moved well within half a horizon.
			horizon := int64(schema.Horizon(boundary.Age))
			r = runningClock(r.Name, max(sample.At, c.WatchReport().At-horizon/2)+horizon)
			r.Note = "at the earliest: the exact age of the records is not known"
		}
	}
	return r
}

package analyzers

import (
	"cmp"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// Recall restores only the streams of some coverage from a checkpoint, to be asked about and not to go on judging.
func Recall(config Config, saved []schema.Saved, streams []schema.Coverage, now time.Time) (*Auditor, error) {
	wanted := map[schema.ID]bool{}
	for _, c := range streams {
		wanted[c.ID()+schema.ID(c.Era)] = true
	}
	return Restore(config, slices.DeleteFunc(saved, func(one schema.Saved) bool { return one.Kind == savedStream && !wanted[one.ID] }), nil, now)
}

// Outlook is what is known about reading some offsets again from their own log.
type Outlook struct {
	// Isolation is that of the group's latest instance, or else of its policy. It is empty if neither says.
	Isolation string
	// CommitRate is how many offsets a second the group has lately committed, or 0.
	CommitRate float64
	// Clocks holds every clock for the first of the offsets.
	Clocks []schema.Clock
}

// Outlook reads the clocks of any offsets, owed or not.
func (a *Auditor) Outlook(window schema.Extent, now time.Time) Outlook {
	j := &judgement{Auditor: a, stream: a.era(window.Stream, window.Era), now: now.UnixNano(), policy: a.policy(window.Stream)}
	o, d := Outlook{Isolation: j.policy.Isolation}, debt{records: schema.SetOf(window.Range), of: &draft{}}
	for _, h := range j.latestHolder() {
		o.Isolation = cmp.Or(j.consult(h.Instance.ID()).Isolation, o.Isolation)
	}
	if j.Broker != nil {
		o.CommitRate, d.appended = j.Broker.Live.CommitRate, j.Broker.Stamps[window.Start]
	}
	for _, r := range j.readClocks(d) {
		if r.State == schema.ClockUnknown && j.Broker != nil {
			r = j.notBefore(r, window.Start)
		}
		o.Clocks = append(o.Clocks, r.Clock)
	}
	return o
}

// notBefore bounds the clock of a record whose age was never asked for, where the watcher shows that its end is not near.
func (j *judgement) notBefore(r reading, offset uint64) reading {
	sample := j.Broker.log()
	ages := map[schema.Cause]time.Duration{schema.ClockSource: j.policy.SourceHistory, schema.ClockSink: j.policy.SinkMemory}
	if sample.Settings != nil {
		ages[schema.ClockRetentionTime] = sample.Settings.Retention
	}
	for _, boundary := range sample.Ages {
		if boundary.Age > 0 && boundary.Age == ages[r.Name] && offset >= boundary.NearBelow && j.Broker.committing() {
			// A running watcher tells of a boundary that has moved well within half a horizon.
			horizon := int64(schema.Horizon(boundary.Age))
			r = runningClock(r.Name, max(sample.At, j.witnesses[j.ID.Cluster].At-horizon/2)+horizon)
			r.Note = "at the earliest: the exact age of the records is not known"
		}
	}
	return r
}

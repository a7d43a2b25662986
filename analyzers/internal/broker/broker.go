// Package broker follows what the watcher's samples show of one stream: its
// committed offset, its log, and the records that the two left behind.
package broker

import (
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/schema"
)

// Shown sums up the samples of one stream. It is zero for a stream that has none.
type Shown struct {
	// Live is the last sample with a committed offset, and absent a later one without.
	Live   schema.Sample
	absent *schema.Sample
	// Highest is the highest committed offset, and when it was stored.
	Highest marks.Point
	// Active is set once the group has been seen with members, or committing.
	Active bool
	// From is where the group may have started, if the watcher saw it before its first commit.
	From *uint64
	// stored holds the latest commits, rising. fromStart is set while it begins with the group's first.
	stored    []marks.Point
	fromStart bool
	// stamps holds when the first record of each owed finding was appended.
	stamps map[uint64]int64
	// copies holds the last word on each place in which records of the stream have waited.
	copies []schema.CopyLog
}

// State keeps a Shown up to date.
type State struct {
	Shown
	// adrift is set while the group has no position that Kafka would honour.
	adrift *drift
	// stamped holds the stamps that the running watcher has told. It follows only offsets that it was asked about.
	stamped map[uint64]bool
	// Holes below ripe have had time for their spans to arrive. ripening is the next such bound.
	ripe     uint64
	ripening marks.Point
}

func (b *State) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list,
		"Live", &b.Live, "Absent", &b.absent, "Highest", &b.Highest, "Stored", &b.stored, "FromStart", &b.fromStart, "Active", &b.Active,
		"From", &b.From, "Adrift", &b.adrift, "Stamps", &b.stamps, "Copies", &b.copies, "Ripe", &b.ripe, "Ripening", &b.ripening,
	)
}

// Latest is the last sample of any sort.
func (b *Shown) Latest() schema.Sample {
	if b.absent != nil {
		return *b.absent
	}
	return b.Live
}

// Committing reports whether the group has a committed offset now.
func (b *Shown) Committing() bool { return b.Live.At != 0 && b.absent == nil }

// Log is the last sample that showed the log.
func (b *Shown) Log() schema.Sample {
	if b.absent != nil && b.absent.LogEnd > 0 {
		return *b.absent
	}
	return b.Live
}

// DeletedBy is the clock that moves the log start. Somebody may have deleted the records instead.
func (b *Shown) DeletedBy() schema.Cause {
	if settings := b.Log().Settings; settings != nil && settings.Retention < 0 && settings.RetentionBytes >= 0 {
		return schema.ClockRetentionSize
	}
	return schema.ClockRetentionTime
}

// unread is the records from the committed offset up to end.
func unread(sample schema.Sample, end uint64) schema.Range {
	r := schema.Range{Start: sample.Committed, End: end}
	if sample.Probed {
		r.Start = max(r.Start, sample.NextRecord)
	}
	return r
}

func (b *Shown) lag() schema.Range {
	return unread(b.Live, b.Live.LastStable).Intersect(schema.Range{Start: b.Live.LogStart, End: schema.MaxEnd})
}

// Waiting is what the group could read now. Unless the broker has shown it, a lone offset may be a marker.
func (b *Shown) Waiting() schema.Ranges {
	if !b.Live.Probed && b.lag().Len() < 2 {
		return nil
	}
	return schema.SetOf(b.lag())
}

func (b *Shown) Position() *schema.Position {
	latest, log := b.Latest(), b.Log()
	p := &schema.Position{SampledAt: schema.Moment(latest.At), Gone: latest.Gone, TopicID: log.TopicID, LogStart: log.LogStart, LogEnd: log.LogEnd}
	if !b.Committing() {
		return p
	}
	p.Members, p.Owner, p.Committed, p.Lag = latest.Members, latest.Owner, latest.Committed, b.lag().Len()
	if p.Lag > 0 {
		p.OldestAt, p.Waiting = schema.Moment(latest.OldestAt), latest.WaitingSince != 0 && latest.WaitingSince < latest.At
	}
	return p
}

// CopyLog is the watcher's last word on a place, or nil.
func (b *Shown) CopyLog(of schema.Place) *schema.CopyLog {
	if i := slices.IndexFunc(b.copies, func(log schema.CopyLog) bool { return log.Place == of }); i >= 0 {
		return &b.copies[i]
	}
	return nil
}

// ObserveCopyLog reports whether the place is new, or has another retention.
func (b *State) ObserveCopyLog(log schema.CopyLog) (retimed bool) {
	old := b.CopyLog(log.Place)
	if old == nil {
		b.copies = append(b.copies, log)
		return true
	}
	retimed = (old.Settings == nil) != (log.Settings == nil) || (log.Settings != nil && old.Settings.Retention != log.Settings.Retention)
	*old = log
	return retimed
}

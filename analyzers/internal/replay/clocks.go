package replay

import (
	"math"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/broker"
	"github.com/commitaudit/commitaudit/schema"
)

// sizeHorizon is how far ahead a size limit is warned of. Rates do not hold for longer.
const sizeHorizon = 6 * time.Hour

// Century keeps deadlines within what a time can hold.
const Century = 100 * 365 * 24 * time.Hour

// Reading is one clock for one debt: its state for the first record, and the records that it affects.
type Reading struct {
	schema.Clock
	Expired, Expiring schema.Ranges
	Estimated         bool
}

func unknownClock(name schema.Cause, why string) Reading {
	return Reading{Clock: schema.Clock{Name: name, State: schema.ClockUnknown, Note: why}}
}

func stoppedClock(name schema.Cause, why string) Reading {
	return Reading{Clock: schema.Clock{Name: name, State: schema.ClockStopped, Note: why}}
}

func runningClock(name schema.Cause, deadline int64) Reading {
	return Reading{Clock: schema.Clock{Name: name, State: schema.ClockRunning, Deadline: schema.Moment(deadline)}}
}

func (c reader) readClocks(d Debt) []Reading {
	if !c.Sampled() {
		var readings []Reading
		for _, name := range schema.Clocks {
			readings = append(readings, unknownClock(name, "the broker is not watched"))
		}
		return readings
	}
	outside := []Reading{c.ageClock(schema.ClockSource, c.Policy.SourceHistory, d), c.ageClock(schema.ClockSink, c.Policy.SinkMemory, d)}
	if d.Forwarded {
		return append(c.copyClocks(d), outside...)
	}
	readings := append(append(c.topicClocks(d), c.offsetsClock(d)), outside...)

	gone, by := d.Records.Intersect(schema.Below(c.broker.Log().LogStart)), c.broker.DeletedBy()
	if reset, ended := c.Ended(); ended || c.broker.Latest().Gone == schema.TopicDeleted {
		gone, by = d.Records.Subtract(schema.Below(reset.From)), broker.LogReset
		readings = append(readings, Reading{Clock: schema.Clock{Name: by, State: schema.ClockStopped}})
	}
	for i := range readings {
		r := &readings[i]
		r.Expired, r.Expiring = r.Expired.Subtract(gone), r.Expiring.Subtract(gone)
		if r.Name == by && len(gone) > 0 {
			r.Expired, r.State, r.Note = gone, schema.ClockExpired, "the records have left the log"
		}
	}
	return readings
}

func (c reader) topicClocks(d Debt) []Reading {
	settings := c.broker.Log().Settings
	if settings == nil {
		const why = "the topic's settings cannot be read"
		return []Reading{unknownClock(schema.ClockRetentionTime, why), unknownClock(schema.ClockRetentionSize, why), unknownClock(schema.ClockCompaction, why)}
	}
	byTime := stoppedClock(schema.ClockRetentionTime, "no time limit")
	if settings.Retention >= 0 {
		// Kafka deletes whole segments some time after they are due, so only the log start says that records are gone.
		byTime = c.ageClock(schema.ClockRetentionTime, max(settings.Retention, 1), d)
		byTime.Expiring, byTime.Expired = byTime.Expiring.Union(byTime.Expired), nil
		if byTime.State == schema.ClockExpired {
			byTime.State, byTime.Note = schema.ClockRunning, "due for deletion"
		}
	}
	return []Reading{byTime, c.sizeClock(settings.RetentionBytes, d), c.compactionClock(settings, d)}
}

// ageClock runs out when a record is age old. At that very moment it has.
func (c reader) ageClock(name schema.Cause, age time.Duration, d Debt) Reading {
	if age == 0 {
		return unknownClock(name, "not configured")
	}
	r, sample := unknownClock(name, "the age of the records is not known"), c.broker.Log()
	if d.appended != 0 {
		r = runningClock(name, d.appended+int64(min(age, Century)))
	}
	for _, boundary := range sample.Ages {
		if boundary.Age == age {
			r.Expired, r.Expiring = d.Records.Intersect(schema.Below(boundary.PastBelow)), d.Records.Intersect(schema.Below(boundary.NearBelow))
		}
	}
	if len(r.Expired) > 0 {
		r.State, r.Note = schema.ClockExpired, ""
	} else if d.Fault == nil && d.appended != 0 && sample.Rated && sample.Members != schema.NoMembers && sample.CommitRate > sample.AppendRate &&
		float64(r.Expiring.Len())/sample.CommitRate < r.Deadline.Sub(schema.Moment(sample.At)).Seconds() {
		// The consumer is gaining, and will be past these records in time.
		r.Expiring = nil
	}
	return r
}

// sizeClock runs out when the log has grown by its limit since a record was written.
func (c reader) sizeClock(limit int64, d Debt) Reading {
	sample := c.broker.Log()
	switch {
	case limit < 0:
		return stoppedClock(schema.ClockRetentionSize, "no size limit")
	case sample.LogBytes == 0 || !sample.Rated || sample.LogEnd <= sample.LogStart:
		return unknownClock(schema.ClockRetentionSize, "the log's size or growth is not known")
	}
	capacity := float64(limit) / float64(sample.LogBytes) * float64(sample.LogEnd-sample.LogStart)
	behind := float64(schema.Range{Start: d.Records[0].Start, End: sample.LogEnd}.Len())
	closing := sample.AppendRate
	if d.Fault == nil {
		closing -= sample.CommitRate
	}
	if closing <= 0 && (behind < capacity || sample.CommitRate > 0) {
		return stoppedClock(schema.ClockRetentionSize, "the log is not growing towards these records")
	}
	left := 0.0
	if behind < capacity {
		left = min((capacity-behind)/closing, Century.Seconds())
	}
	r := runningClock(schema.ClockRetentionSize, sample.At+int64(left*float64(time.Second)))
	r.Estimated = true
	// A consumer that is moving and well within the limit only seems to lose ground.
	if left <= sizeHorizon.Seconds() && (d.Fault != nil || behind >= capacity/2) {
		atRisk := math.Ceil(max(behind-capacity+max(closing, 0)*sizeHorizon.Seconds(), 1))
		r.Expiring = d.Records.Intersect(schema.Below(d.Records[0].Start + uint64(min(atRisk, behind))))
	}
	return r
}

func (c reader) compactionClock(settings *schema.TopicSettings, d Debt) Reading {
	switch {
	case !settings.Compacted:
		return stoppedClock(schema.ClockCompaction, "the topic is not compacted")
	case d.appended == 0:
		return unknownClock(schema.ClockCompaction, "the age of the records is not known")
	}
	deadline := d.appended + int64(min(settings.CompactionLag, Century))
	r := runningClock(schema.ClockCompaction, deadline)
	r.Note, r.Estimated = "the latest value of each key survives, its history may not", true
	// A reader of a compacted topic expects only the latest values, but a lost record was meant to be seen.
	if d.Fault != nil && c.Reached(deadline-int64(schema.Horizon(settings.CompactionLag))) {
		r.Expiring = d.Records
	}
	return r
}

var resetEffects = map[string]string{
	schema.ResetEarliest: "the group then starts again from the beginning of the log, and repeats records",
	schema.ResetLatest:   "the group then starts at the end of the log, and skips its unread records",
	schema.ResetNone:     "the group's consumers then fail to start",
}

// offsetsClock runs out when Kafka forgets where the group stands.
func (c reader) offsetsClock(d Debt) Reading {
	b := c.broker
	switch {
	case !b.Committing():
		r := stoppedClock(schema.ClockOffsets, "the group has no committed offset")
		if b.Latest().Gone == schema.OffsetsExpired {
			r.State = schema.ClockExpired
		}
		return r
	case b.Live.OffsetsExpireAt == 0:
		return stoppedClock(schema.ClockOffsets, "members keep the offsets alive")
	case b.Live.OffsetsExpireAt < 0:
		return unknownClock(schema.ClockOffsets, "the offsets retention, or when it began to run, cannot be read")
	}
	r := runningClock(schema.ClockOffsets, b.Live.OffsetsExpireAt)
	_, policy := c.Settings()
	r.Note = resetEffects[policy]
	if r.Note == "" {
		r.Note, r.Estimated = "the reset policy then decides, and it is not known", true
	}
	horizon := int64(schema.Horizon(c.WatchReport().OffsetsRetention))
	if d.Fault == nil && policy != schema.ResetEarliest && (b.Active || c.HasSpans()) && c.Reached(b.Live.OffsetsExpireAt-horizon) {
		r.Expiring = d.Records
	}
	return r
}

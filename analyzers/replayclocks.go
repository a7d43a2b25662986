package analyzers

import (
	"math"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// sizeHorizon is how far ahead a size limit is warned of. Rates do not hold for longer.
const sizeHorizon = 6 * time.Hour

// century keeps deadlines within what a time can hold.
const century = 100 * 365 * 24 * time.Hour

// reading is one clock for one debt: its state for the first record, and the records that it affects.
type reading struct {
	schema.Clock
	expired, expiring schema.Ranges
	estimated         bool
}

func unknownClock(name schema.Cause, why string) reading {
	return reading{Clock: schema.Clock{Name: name, State: schema.ClockUnknown, Note: why}}
}

func stoppedClock(name schema.Cause, why string) reading {
	return reading{Clock: schema.Clock{Name: name, State: schema.ClockStopped, Note: why}}
}

func runningClock(name schema.Cause, deadline int64) reading {
	return reading{Clock: schema.Clock{Name: name, State: schema.ClockRunning, Deadline: moment(deadline)}}
}

func (j *judgement) readClocks(d debt) []reading {
	if j.Broker == nil {
		var readings []reading
		for _, name := range schema.Clocks {
			readings = append(readings, unknownClock(name, "the broker is not watched"))
		}
		return readings
	}
	outside := []reading{j.ageClock(schema.ClockSource, j.policy.SourceHistory, d), j.ageClock(schema.ClockSink, j.policy.SinkMemory, d)}
	if d.parked != nil {
		return append(j.copyClocks(d), outside...)
	}
	readings := append(append(j.topicClocks(d), j.offsetsClock(d)), outside...)

	gone, by := d.records.Intersect(below(j.Broker.log().LogStart)), j.deletedBy()
	if j.Ended != nil || j.Broker.latest().Gone == schema.TopicDeleted {
		gone, by = d.records, causeLogReset
		if j.Ended != nil {
			gone = gone.Subtract(below(j.Ended.From))
		}
		readings = append(readings, reading{Clock: schema.Clock{Name: by, State: schema.ClockStopped}})
	}
	for i := range readings {
		r := &readings[i]
		if r.expired, r.expiring = r.expired.Subtract(gone), r.expiring.Subtract(gone); r.Name == by && len(gone) > 0 {
			r.expired, r.State, r.Note = gone, schema.ClockExpired, "the records have left the log"
		}
	}
	return readings
}

func (j *judgement) topicClocks(d debt) []reading {
	settings := j.Broker.log().Settings
	if settings == nil {
		const why = "the topic's settings cannot be read"
		return []reading{unknownClock(schema.ClockRetentionTime, why), unknownClock(schema.ClockRetentionSize, why), unknownClock(schema.ClockCompaction, why)}
	}
	byTime := stoppedClock(schema.ClockRetentionTime, "no time limit")
	if settings.Retention >= 0 {
		// Kafka deletes whole segments some time after they are due, so only the log start says that records are gone.
		byTime = j.ageClock(schema.ClockRetentionTime, max(settings.Retention, 1), d)
		if byTime.expiring, byTime.expired = byTime.expiring.Union(byTime.expired), nil; byTime.State == schema.ClockExpired {
			byTime.State, byTime.Note = schema.ClockRunning, "due for deletion"
		}
	}
	return []reading{byTime, j.sizeClock(settings.RetentionBytes, d), j.compactionClock(settings, d)}
}

// ageClock runs out when a record is age old. At that very moment it has.
func (j *judgement) ageClock(name schema.Cause, age time.Duration, d debt) reading {
	if age == 0 {
		return unknownClock(name, "not configured")
	}
	r, sample := unknownClock(name, "the age of the records is not known"), j.Broker.log()
	if d.appended != 0 {
		r = runningClock(name, d.appended+int64(min(age, century)))
	}
	for _, boundary := range sample.Ages {
		if boundary.Age == age {
			r.expired, r.expiring = d.records.Intersect(below(boundary.PastBelow)), d.records.Intersect(below(boundary.NearBelow))
		}
	}
	if len(r.expired) > 0 {
		r.State, r.Note = schema.ClockExpired, ""
	} else if d.of == nil && d.appended != 0 && sample.Rated && sample.Members != schema.NoMembers && sample.CommitRate > sample.AppendRate &&
		float64(r.expiring.Len())/sample.CommitRate < r.Deadline.Sub(moment(sample.At)).Seconds() {
		// The consumer is gaining, and will be past these records in time.
		r.expiring = nil
	}
	return r
}

// sizeClock runs out when the log has grown by its limit since a record was written.
func (j *judgement) sizeClock(limit int64, d debt) reading {
	sample := j.Broker.log()
	switch {
	case limit < 0:
		return stoppedClock(schema.ClockRetentionSize, "no size limit")
	case sample.LogBytes == 0 || !sample.Rated || sample.LogEnd <= sample.LogStart:
		return unknownClock(schema.ClockRetentionSize, "the log's size or growth is not known")
	}
	capacity := float64(limit) / float64(sample.LogBytes) * float64(sample.LogEnd-sample.LogStart)
	behind := float64(schema.Range{Start: d.records[0].Start, End: sample.LogEnd}.Len())
	closing := sample.AppendRate
	if d.of == nil {
		closing -= sample.CommitRate
	}
	if closing <= 0 && (behind < capacity || sample.CommitRate > 0) {
		return stoppedClock(schema.ClockRetentionSize, "the log is not growing towards these records")
	}
	left := 0.0
	if behind < capacity {
		left = min((capacity-behind)/closing, century.Seconds())
	}
	r := runningClock(schema.ClockRetentionSize, sample.At+int64(left*float64(time.Second)))
	r.estimated = true
	// A consumer that is moving and well within the limit only seems to lose ground.
	if left <= sizeHorizon.Seconds() && (d.of != nil || behind >= capacity/2) {
		atRisk := math.Ceil(max(behind-capacity+max(closing, 0)*sizeHorizon.Seconds(), 1))
		r.expiring = d.records.Intersect(below(d.records[0].Start + uint64(min(atRisk, behind))))
	}
	return r
}

func (j *judgement) compactionClock(settings *schema.TopicSettings, d debt) reading {
	switch {
	case !settings.Compacted:
		return stoppedClock(schema.ClockCompaction, "the topic is not compacted")
	case d.appended == 0:
		return unknownClock(schema.ClockCompaction, "the age of the records is not known")
	}
	deadline := d.appended + int64(min(settings.CompactionLag, century))
	r := runningClock(schema.ClockCompaction, deadline)
	r.Note, r.estimated = "the latest value of each key survives, its history may not", true
	// A reader of a compacted topic expects only the latest values, but a lost record was meant to be seen.
	if d.of != nil && j.reached(deadline-int64(schema.Horizon(settings.CompactionLag))) {
		r.expiring = d.records
	}
	return r
}

var resetEffects = map[string]string{
	schema.ResetEarliest: "the group then starts again from the beginning of the log, and repeats records",
	schema.ResetLatest:   "the group then starts at the end of the log, and skips its unread records",
	schema.ResetNone:     "the group's consumers then fail to start",
}

// offsetsClock runs out when Kafka forgets where the group stands.
func (j *judgement) offsetsClock(d debt) reading {
	b := j.Broker
	switch {
	case !b.committing():
		r := stoppedClock(schema.ClockOffsets, "the group has no committed offset")
		if b.latest().Gone == schema.OffsetsExpired {
			r.State = schema.ClockExpired
		}
		return r
	case b.Live.OffsetsExpireAt == 0:
		return stoppedClock(schema.ClockOffsets, "members keep the offsets alive")
	case b.Live.OffsetsExpireAt < 0:
		return unknownClock(schema.ClockOffsets, "the offsets retention, or when it began to run, cannot be read")
	}
	r, policy := runningClock(schema.ClockOffsets, b.Live.OffsetsExpireAt), j.resetPolicy()
	if r.Note = resetEffects[policy]; r.Note == "" {
		r.Note, r.estimated = "the reset policy then decides, and it is not known", true
	}
	horizon := int64(schema.Horizon(j.witnesses[j.ID.Cluster].OffsetsRetention))
	if d.of == nil && policy != schema.ResetEarliest && (b.Active || len(j.Holders) > 0) && j.reached(b.Live.OffsetsExpireAt-horizon) {
		r.expiring = d.records
	}
	return r
}

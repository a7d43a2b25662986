package analyzers

import (
	"cmp"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// A deferred or dead-lettered record is owed at its copy, on that topic's clock, until a linked attempt resolves it.

// parking is where some records wait.
type parking struct {
	schema.Place
	// Offsets holds those of the copies, and may hold more.
	Offsets schema.Range
}

// parkingSteps is how finely a topic's retention is cut: records that were parked within one step share a deadline.
const parkingSteps = 16

// markParked marks records that have a copy, and no attempt that resolved them.
func (j *join) markParked(records schema.Range, l *journey) {
	// The copy that counts is the last one that has not itself been passed on.
	var last witness
	for _, w := range l.attempts {
		// Clocks may disagree on the order, but a dead letter ends a chain of retries.
		if w.forwards() && (last.Event == nil || w.Outcome <= last.Outcome) {
			last = w
		}
	}
	var copied witness
	for _, c := range l.copies {
		if !l.passedOn(c) && (copied.Event == nil || c.Ended > copied.Ended) {
			copied = c
		}
	}
	if last.Event == nil {
		return
	}
	var at *parking
	if copied.Event != nil {
		last = l.writerOf(copied)
		if peer := copied.by.peer; peer.Cluster == j.stream.Cluster {
			at = &parking{schema.Place{Topic: peer.Topic, Partition: peer.Partition}, schema.Range{Start: copied.PeerOffset, End: copied.PeerOffset + 1}}
		}
	} else if last.Outcome == schema.DeadLettered && j.policy.DeadLetterTopic != "" {
		at = &parking{Place: schema.Place{Topic: j.policy.DeadLetterTopic, Partition: schema.AnyPartition}}
	}
	m := seenAt(last.Ended, fact{Kind: markParked, Holder: last.by.id, Day: last.day, Cause: schema.Cause(last.Outcome.String())})
	if m.Parking = at; at != nil {
		m.Copy = schema.Stream{Topic: at.Topic, Partition: at.Partition}.ID()
		log := copyLog(j.copyLogs, at.Place)
		if m.Gone = at.gone(log); !m.Gone && log != nil && log.Settings != nil && log.Settings.Retention >= 0 {
			m.Since = last.Ended / int64(max(log.Settings.Retention/parkingSteps, time.Second))
		}
	}
	j.marks.add(m, records)
}

func copyLog(logs []schema.CopyLog, of schema.Place) *schema.CopyLog {
	if i := slices.IndexFunc(logs, func(log schema.CopyLog) bool { return log.Place == of }); i >= 0 {
		return &logs[i]
	}
	return nil
}

// gone reports whether every copy has left the log. A topic that only a policy names may be misspelt.
func (p *parking) gone(log *schema.CopyLog) bool {
	return log != nil && p.Partition != schema.AnyPartition && (log.Deleted || log.LogStart >= p.Offsets.End)
}

// observeCopies keeps the watcher's last word on each place, and marks dirty the records that it parts differently.
func (s *stream) observeCopies(logs []schema.CopyLog) {
	b := s.Broker
	for _, log := range logs {
		old := copyLog(b.Copies, log.Place)
		retimed := old == nil || (old.Settings == nil) != (log.Settings == nil) || (log.Settings != nil && old.Settings.Retention != log.Settings.Retention)
		for _, m := range s.Marks {
			at := m.Parking
			if at == nil || at.Place != log.Place {
				continue
			}
			if m.Gone != at.gone(&log) || (!m.Gone && (retimed || log.LogStart > at.Offsets.Start)) {
				for _, r := range m.Ranges {
					s.touch(r.Start, r.End)
				}
			}
		}
		if old == nil {
			b.Copies = append(b.Copies, log)
		} else {
			*old = log
		}
	}
}

// parkedDebts lists the records that wait at copies, by why and where.
func (j *judgement) parkedDebts() []debt {
	var debts []debt
	for _, m := range j.Marks {
		if m.Kind != markParked {
			continue
		}
		i := slices.IndexFunc(debts, func(d debt) bool { return d.reason == string(m.Cause) && d.parked[0].Copy == m.Copy })
		if i < 0 {
			i, debts = len(debts), append(debts, debt{reason: string(m.Cause)})
		}
		debts[i].parked, debts[i].records = append(debts[i].parked, m), append(debts[i].records, m.Ranges...)
	}
	for i := range debts {
		d := &debts[i]
		slices.SortFunc(d.parked, func(a, b *mark) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Holder, b.Holder)) })
		if d.records = schema.Normalize(d.records); d.parked[0].Parking != nil {
			d.place = new(d.parked[0].Parking.Place)
		}
	}
	slices.SortFunc(debts, func(a, b debt) int {
		return cmp.Or(cmp.Compare(a.records[0].Start, b.records[0].Start), cmp.Compare(a.reason, b.reason))
	})
	return debts
}

// copyClocks reads the clocks of the topic that holds a debt's copies.
func (j *judgement) copyClocks(d debt) []reading {
	var log *schema.CopyLog
	why := "no span says where in this cluster the copies are"
	if d.place != nil {
		log, why = copyLog(j.Broker.Copies, *d.place), "the settings of the copies' topic cannot be read"
	}
	byTime, bySize, byKey := unknownClock(schema.ClockRetentionTime, why), unknownClock(schema.ClockRetentionSize, why), unknownClock(schema.ClockCompaction, why)
	if log != nil && log.Settings != nil {
		byTime, bySize, byKey = stoppedClock(byTime.Name, "no time limit"), stoppedClock(bySize.Name, "no size limit"), stoppedClock(byKey.Name, "the topic is not compacted")
		if retention := log.Settings.Retention; retention >= 0 {
			byTime = j.parkedClock(byTime.Name, retention, d, log)
		}
		if log.Settings.RetentionBytes >= 0 {
			bySize = unknownClock(bySize.Name, "the growth of the copies' topic is not followed")
		}
		if log.Settings.Compacted {
			byKey = j.parkedClock(byKey.Name, log.Settings.CompactionLag, d, log)
			byKey.estimated = true
		}
	}
	var gone []schema.Range
	for _, m := range d.parked {
		if m.Parking != nil && (m.Gone || m.Parking.gone(log)) {
			gone = append(gone, m.Ranges...)
		}
	}
	if len(gone) > 0 {
		byTime.expired, byTime.State, byTime.Note = schema.Normalize(gone), schema.ClockExpired, "the copies have left the log"
	}
	return []reading{byTime, bySize, byKey, stoppedClock(schema.ClockOffsets, "a copy does not depend on this group's offsets")}
}

// parkedClock runs out when a copy is age old.
func (j *judgement) parkedClock(name schema.Cause, age time.Duration, d debt, log *schema.CopyLog) reading {
	r, age := runningClock(name, 0), min(age, century)
	var near []schema.Range
	for _, m := range d.parked {
		if m.Gone || m.Parking.gone(log) {
			continue
		}
		if r.Deadline.IsZero() {
			r.Deadline = moment(m.From + int64(age))
		}
		if !j.reached(m.From + int64(age-schema.Horizon(age))) {
			break
		}
		near = append(near, m.Ranges...)
	}
	r.expiring = schema.Normalize(near)
	return r
}

package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

// forwardedDebts lists the records that wait at copies, by why and where.
func forwardedDebts(v *stream.View) []Debt {
	var debts []Debt
	for _, m := range sweep.Forwarded.All(v) {
		i := slices.IndexFunc(debts, func(d Debt) bool { return d.Reason == m.Fact.Outcome && d.copies[0].Fact.Place == m.Fact.Place })
		if i < 0 {
			i, debts = len(debts), append(debts, Debt{Reason: m.Fact.Outcome, Forwarded: true})
		}
		debts[i].copies, debts[i].Records = append(debts[i].copies, m), append(debts[i].Records, m.Ranges...)
	}
	for i := range debts {
		d := &debts[i]
		slices.SortFunc(d.copies, func(a, b marks.Mark[sweep.Forwarding]) int {
			return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Holder, b.Holder))
		})
		d.Records, d.Basis = schema.Normalize(d.Records), d.copies[0].Basis
		if place := d.copies[0].Fact.Place; place != (schema.Place{}) {
			d.Place = &place
		}
	}
	slices.SortFunc(debts, func(a, b Debt) int {
		return cmp.Or(cmp.Compare(a.Records[0].Start, b.Records[0].Start), cmp.Compare(a.Reason, b.Reason))
	})
	return debts
}

// copyClocks reads the clocks of the topic that holds a debt's copies.
func (c reader) copyClocks(d Debt) []Reading {
	var log *schema.CopyLog
	why := "no span says where in this cluster the copies are"
	if d.Place != nil {
		log, why = c.broker.CopyLog(*d.Place), "the settings of the copies' topic cannot be read"
	}
	byTime, bySize, byKey := unknownClock(schema.ClockRetentionTime, why), unknownClock(schema.ClockRetentionSize, why), unknownClock(schema.ClockCompaction, why)
	if log != nil && log.Settings != nil {
		byTime, bySize, byKey = stoppedClock(byTime.Name, "no time limit"), stoppedClock(bySize.Name, "no size limit"), stoppedClock(byKey.Name, "the topic is not compacted")
		if retention := log.Settings.Retention; retention >= 0 {
			byTime = c.copyAgeClock(byTime.Name, retention, d, log)
		}
		if log.Settings.RetentionBytes >= 0 {
			bySize = unknownClock(bySize.Name, "the growth of the copies' topic is not followed")
		}
		if log.Settings.Compacted {
			byKey = c.copyAgeClock(byKey.Name, log.Settings.CompactionLag, d, log)
			byKey.Estimated = true
		}
	}
	var gone []schema.Range
	for _, m := range d.copies {
		if m.Fact.Gone || sweep.Left(m.Copies, log) {
			gone = append(gone, m.Ranges...)
		}
	}
	if len(gone) > 0 {
		byTime.Expired, byTime.State, byTime.Note = schema.Normalize(gone), schema.ClockExpired, "the copies have left the log"
	}
	return []Reading{byTime, bySize, byKey, stoppedClock(schema.ClockOffsets, "a copy does not depend on this group's offsets")}
}

// copyAgeClock runs out when a copy is age old.
func (c reader) copyAgeClock(name schema.Cause, age time.Duration, d Debt, log *schema.CopyLog) Reading {
	r, age := runningClock(name, 0), min(age, Century)
	var near []schema.Range
	for _, m := range d.copies {
		if m.Fact.Gone || sweep.Left(m.Copies, log) {
			continue
		}
		if r.Deadline.IsZero() {
			r.Deadline = schema.Moment(m.From + int64(age))
		}
		if !c.Reached(m.From + int64(age-schema.Horizon(age))) {
			break
		}
		near = append(near, m.Ranges...)
	}
	r.Expiring = schema.Normalize(near)
	return r
}

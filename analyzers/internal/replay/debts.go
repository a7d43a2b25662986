// Package replay lists the records that a group still owes, and reads the clocks that limit their replay.
package replay

import (
	"cmp"
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/broker"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/publish"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

// Unread is the reason for a debt that no finding or copy accounts for.
const Unread = "unread"

// Debt is some records that the group still owes.
type Debt struct {
	Reason  string
	Records schema.Ranges
	// Fault is that of the finding that names them, if one does.
	Fault *publish.Fault
	// Basis is who left them owed, and when.
	Basis marks.Basis
	// Forwarded is set if they wait at copies, and Place is where, if that is known.
	Forwarded bool
	Place     *schema.Place
	// Readings holds every clock, the first to run out first. No record is under two of them.
	Readings []Reading

	// appended is when the first of the records was written, or 0.
	appended int64
	// copies holds the marks of forwarded records, oldest first.
	copies []marks.Mark[sweep.Forwarding]
}

// reader reads the clocks of one stream.
type reader struct {
	*stream.View
	broker *broker.Shown
}

// Debts lists a debt for each of some drafts, and then those of the unread and the forwarded records.
func Debts(v *stream.View, drafts []*publish.Draft) []Debt {
	c := reader{v, v.Broker()}
	var debts []Debt
	for _, d := range drafts {
		debts = append(debts, Debt{
			Reason: string(d.Kind), Records: d.Ranges, Fault: new(d.Fault), Basis: marks.Basis{Holder: d.FirstHolder, Period: d.Period},
			appended: c.broker.Appended(d.Ranges[0].Start),
		})
	}
	if live := &c.broker.Live; v.Committing() && live.Members != schema.Retired {
		records := c.broker.Waiting()
		// After a rewind the group means to read its records again.
		if live.Committed >= c.broker.Highest.Offset {
			records = records.Subtract(schema.SetOf(v.Seen().Hulls().Hull()).Subtract(v.Unfinished()))
		}
		if len(records) > 0 {
			debts = append(debts, Debt{Reason: Unread, Records: records, Basis: marks.SeenAt(live.At, 0, 0), appended: live.OldestAt})
		}
	}
	debts = append(debts, forwardedDebts(v)...)
	for i := range debts {
		debts[i].Readings = apportion(c.readClocks(debts[i]))
	}
	return debts
}

// apportion orders the readings, and leaves each record to the first clock that has run out on it, or else soon will.
func apportion(readings []Reading) []Reading {
	order := []schema.ClockState{schema.ClockExpired, schema.ClockRunning, schema.ClockUnknown, schema.ClockStopped}
	slices.SortStableFunc(readings, func(a, b Reading) int {
		return cmp.Or(slices.Index(order, a.State)-slices.Index(order, b.State), a.Deadline.Compare(b.Deadline))
	})
	var taken schema.Ranges
	take := func(records *schema.Ranges) { *records, taken = records.Subtract(taken), taken.Union(*records) }
	for i := range readings {
		take(&readings[i].Expired)
	}
	for i := range readings {
		take(&readings[i].Expiring)
	}
	return readings
}

// Owed is the debt as the coverage gives it.
func (d Debt) Owed() schema.Owed {
	owed := schema.Owed{Reason: d.Reason, Range: d.Records.Hull(), Records: d.Records.Len(), Copy: d.Place}
	for _, r := range d.Readings {
		owed.Clocks = append(owed.Clocks, r.Clock)
	}
	return owed
}

// Package publish turns what the rules report into findings that keep their ids from one judging to the next.
package publish

import (
	"cmp"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/schema"
)

// Fault is what a rule reports. All records with the same fault form one finding.
type Fault struct {
	Cause schema.Cause
	// Severity is the kind's own, if it is left empty.
	Severity schema.Severity
	// Holder is set where each instance's fault is a finding of its own.
	Holder              schema.ID
	Probable, Recovered bool
	// Episode tells apart the times that a condition has held.
	Episode int64
	// Owed is why the records are owed, and Copies the topic that holds them if it is not the stream's own.
	Owed, Copies string
	// Excuse names the policy that lowered the severity.
	Excuse string
}

// Draft gathers what a finding will say.
type Draft struct {
	Kind schema.Kind
	Fault
	schema.Period
	Ranges          schema.Ranges
	Holders, Others []schema.Instance
	// FirstHolder is the fault's holder for the lowest record.
	FirstHolder schema.ID
	Commit      uint64
	Attempts    int
	Deadline    time.Time
	Stream      schema.Stream
	Policy      *schema.Policy
	// ID is set once it is published.
	ID string

	first   uint64
	example *marks.Example
}

// Add takes some records, the holder of their fault, and what their mark rests on.
func (d *Draft) Add(records schema.Ranges, holder schema.ID, basis marks.Basis) {
	if first := records[0].Start; len(d.Ranges) == 0 || first < d.first || (first == d.first && holder < d.FirstHolder) {
		d.first, d.FirstHolder = first, holder
	}
	d.Ranges = append(d.Ranges, records...)
	d.Period, d.Commit, d.Attempts = d.Extend(basis.Period), max(d.Commit, basis.Commit), max(d.Attempts, basis.Attempts)
	if e := basis.Example; e != nil && records.Contains(e.Offset) && (d.example == nil || e.Offset < d.example.Offset) {
		d.example = e
	}
}

// Standing says which drafts contend for a record, and which of them gets it.
type Standing struct {
	// Contest is equal for drafts that may not share a record. The lowest Rank wins, and then the surest draft.
	Contest schema.Kind
	Rank    int
}

// Settle gives each record to one draft of each contest, and drops the drafts that are left without any.
func Settle(drafts []*Draft, standing func(*Draft) Standing) []*Draft {
	if len(drafts) == 0 {
		return nil
	}
	// Only the records that two drafts have need settling, and they are few.
	reported, contested, taken := map[schema.Kind][]schema.Range{}, map[schema.Kind]schema.Ranges{}, map[schema.Kind]schema.Ranges{}
	for _, d := range drafts {
		d.Ranges = schema.Normalize(d.Ranges)
		contest := standing(d).Contest
		reported[contest] = append(reported[contest], d.Ranges...)
	}
	for contest, ranges := range reported {
		contested[contest] = schema.Overlap(ranges)
	}
	slices.SortStableFunc(drafts, func(a, b *Draft) int {
		return cmp.Or(cmp.Compare(standing(a).Rank, standing(b).Rank), falseFirst(a.Probable, b.Probable), cmp.Compare(a.Holder, b.Holder), cmp.Compare(a.Cause, b.Cause))
	})
	for _, d := range drafts {
		contest := standing(d).Contest
		d.Ranges = d.Ranges.Subtract(taken[contest])
		for _, r := range d.Ranges.Intersect(contested[contest]) {
			taken[contest] = taken[contest].Insert(r)
		}
	}
	drafts = slices.DeleteFunc(drafts, func(d *Draft) bool { return len(d.Ranges) == 0 })
	// What is still open keeps the id when a finding splits.
	slices.SortStableFunc(drafts, func(a, b *Draft) int {
		return cmp.Or(falseFirst(a.Recovered, b.Recovered), cmp.Compare(a.Ranges[0].Start, b.Ranges[0].Start))
	})
	return drafts
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

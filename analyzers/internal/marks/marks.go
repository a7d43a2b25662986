// Package marks is what the analysis remembers about records. A mark says one thing about some of them,
// and a healthy stream has almost none. Each sort of mark has a table, and a type for what it says.
package marks

import (
	"fmt"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/schema"
)

// Mark says Fact about some records. Marks fold into one if they agree in their fact, instances, day and Open.
type Mark[F comparable] struct {
	Fact   F
	Ranges schema.Ranges
	Basis
}

// Basis is who and when a mark or a finding rests on.
type Basis struct {
	// Holder had the records, and Other is a second instance to name. Rival had them too, and may have done their work unseen.
	Holder, Other, Rival schema.ID
	// Day is when the evidence arrived, so that a mark can outlive it.
	Day int32
	schema.Period
	// Commit is the highest covering commit, and Attempts the most that one of the records took.
	Commit   uint64
	Attempts int
	Example  *Example
	// Copies holds the offsets of the records' copies, and may hold more.
	Copies schema.Range
	// HolderUntil and OtherUntil bound the events, by Holder and by other instances, that can still change
	// the mark: those that began no later. Open is set where one of them has no bound yet.
	HolderUntil, OtherUntil int64
	Open                    bool
}

func (m *Mark[F]) Fields(list checkpoint.Fields) checkpoint.Fields {
	list = append(list,
		"Ranges", &m.Ranges, "Holder", &m.Holder, "Other", &m.Other, "Rival", &m.Rival, "Day", &m.Day, "From", &m.From, "Until", &m.Until, "Commit", &m.Commit,
		"Attempts", &m.Attempts, "Example", &m.Example, "Copies", &m.Copies, "HolderUntil", &m.HolderUntil, "OtherUntil", &m.OtherUntil, "Open", &m.Open,
	)
	if fact, stored := any(&m.Fact).(checkpoint.Stored); stored {
		return fact.Fields(list)
	}
	return list
}

// SeenAt is the basis of what showed at one moment. The holder is 0 where the broker showed it.
func SeenAt(at int64, holder schema.ID, day int32) Basis {
	return Basis{Holder: holder, Day: day, Period: schema.Period{From: at, Until: at}}
}

// Example is one of a mark's records, and the record that it is marked because of.
type Example struct {
	Offset uint64
	Other  schema.Record
}

func (e *Example) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list, "Offset", &e.Offset, "Other", &e.Other)
}

// Plain is the fact of a table whose name says it all.
type Plain struct{}

// Caused is the fact of a table whose marks differ only in their cause and confidence.
type Caused struct {
	Cause    schema.Cause
	Probable bool
}

func (c *Caused) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list, "Cause", &c.Cause, "Probable", &c.Probable)
}

// Table describes one sort of mark. A join replaces the marks of its extent, unless they are lasting.
type Table[F comparable] struct {
	// Name is what the marks are stored under.
	Name    string
	Lasting bool
	// Awaits, if set, is the last moment at which an event by sender can begin and still change m. Its records are then joined again.
	Awaits func(m *Mark[F], sender schema.ID) int64
	// ReadTwice, if set, picks the marks that are joined again when an operator's reset shows that a second reading was a replay.
	ReadTwice func(F) bool
	// Outlive, if set, keeps what is still true of a mark whose evidence has expired, given what later evidence shows.
	Outlive func(m Mark[F], since Progress, into Writer[F])
}

// Progress holds the records that some evidence shows to be disposed of, and those that are owed neither here nor at a copy.
type Progress struct{ Disposed, Resolved schema.Ranges }

// All returns a copy of each of the table's marks. An iterator would allocate even where there are none.
func (t *Table[F]) All(from Source) (all []Mark[F]) {
	for _, m := range t.Edit(from.source()) {
		all = append(all, *m)
	}
	return all
}

// Where is the set of offsets under the marks whose fact matches.
func (t *Table[F]) Where(from Source, match func(F) bool) schema.Ranges {
	var all []schema.Range
	for _, m := range t.Edit(from.source()) {
		if match(m.Fact) {
			all = append(all, m.Ranges...)
		}
	}
	return schema.Normalize(all)
}

// Any reports whether the fact of any mark matches.
func (t *Table[F]) Any(from Source, match func(F) bool) bool {
	return slices.ContainsFunc(t.Edit(from.source()), func(m *Mark[F]) bool { return match(m.Fact) })
}

// Offsets is the set of offsets under any of the table's marks.
func (t *Table[F]) Offsets(from Source) schema.Ranges {
	return t.Where(from, func(F) bool { return true })
}

// Key tells a mark from its stream's others, whichever records it has.
func (t *Table[F]) Key(m Mark[F]) string { return fmt.Sprint(t.Name, m.key()) }

func DayOf(at int64) int32 { return int32(at / int64(24*time.Hour)) }

// OlderThan reports whether anything from that day may be more than age old. Zero is no limit.
func OlderThan(age time.Duration, day int32, now int64) bool {
	return age > 0 && day > 0 && day <= DayOf(now-int64(age))
}

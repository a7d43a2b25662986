package marks

import (
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/schema"
)

// Store holds one stream's marks, of every table.
type Store struct{ sets []anySet }

type anySet interface {
	moveTo(fresh *Store, joined *Joined)
	each(func(Entry) bool) bool
	awaiting(sender schema.ID, visit func(until int64, records schema.Ranges))
	tidy() (empty bool)
	field() checkpoint.Fields
}

// AnyTable is a Table of any fact.
type AnyTable interface{ ready(*Store) }

// Source is a Store, or a Reader of one.
type Source interface{ source() *Store }

func (s *Store) source() *Store { return s }

// Reader lets its holder read a store, and not change it.
type Reader struct{ store *Store }

func (s *Store) Reader() Reader { return Reader{s} }
func (r Reader) source() *Store { return r.store }

// Entry is a mark of any table, without its fact.
type Entry struct {
	*Basis
	Ranges             *schema.Ranges
	Table              AnyTable
	Lasting, ReadTwice bool
}

// All yields every mark.
func (s *Store) All(yield func(Entry) bool) {
	for _, set := range s.sets {
		if !set.each(yield) {
			return
		}
	}
}

// Where is the set of offsets under the marks that match.
func (s *Store) Where(match func(Entry) bool) schema.Ranges {
	var all []schema.Range
	for m := range s.All {
		if match(m) {
			all = append(all, *m.Ranges...)
		}
	}
	return schema.Normalize(all)
}

// Awaiting visits the marks whose tables await events, with what Table.Awaits says of each.
func (s *Store) Awaiting(sender schema.ID, visit func(until int64, records schema.Ranges)) {
	for _, set := range s.sets {
		set.awaiting(sender, visit)
	}
}

// Joined is an extent that has been read again. Expired reports whether a day's evidence may be gone.
type Joined struct {
	schema.Range
	Progress
	Expired func(day int32) bool
}

// Replace takes the marks of a join in place of those that its extent had.
func (s *Store) Replace(fresh *Store, joined *Joined) {
	for _, set := range s.sets {
		set.moveTo(fresh, joined)
	}
	s.sets, fresh.sets = fresh.sets, nil
	s.Tidy()
}

// Merge takes some new marks besides those that the store has.
func (s *Store) Merge(fresh *Store) {
	if !fresh.Empty() {
		s.Replace(fresh, nil)
	}
}

// Tidy drops the marks that have no records left.
func (s *Store) Tidy() { s.sets = slices.DeleteFunc(s.sets, anySet.tidy) }

func (s *Store) Empty() bool { return len(s.sets) == 0 }

// Expect readies the store for decoding the marks of some tables. Tidy it afterwards.
func (s *Store) Expect(tables []AnyTable) {
	for _, t := range tables {
		t.ready(s)
	}
}

func (s *Store) Fields(list checkpoint.Fields) checkpoint.Fields {
	for _, set := range s.sets {
		list = append(list, set.field()...)
	}
	return list
}

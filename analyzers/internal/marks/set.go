package marks

import (
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/schema"
)

// set holds one table's marks.
type set[F comparable] struct {
	table *Table[F]
	marks []*Mark[F]
	// byKey and last fold marks while they are added. last spares a run of like records the hashing.
	byKey map[key[F]]*Mark[F]
	last  *Mark[F]
}

type key[F comparable] struct {
	fact                 F
	holder, other, rival schema.ID
	day                  int32
	open                 bool
}

func (m *Mark[F]) key() key[F] { return key[F]{m.Fact, m.Holder, m.Other, m.Rival, m.Day, m.Open} }

// Edit returns the table's marks themselves. One that is left without records goes at the next Tidy.
func (t *Table[F]) Edit(store *Store) []*Mark[F] {
	if s := t.find(store); s != nil {
		return s.marks
	}
	return nil
}

func (t *Table[F]) find(store *Store) *set[F] {
	for _, one := range store.sets {
		if s, fits := one.(*set[F]); fits && s.table == t {
			return s
		}
	}
	return nil
}

func (t *Table[F]) open(store *Store) *set[F] {
	s := t.find(store)
	if s == nil {
		s = &set[F]{table: t}
		store.sets = append(store.sets, s)
	}
	return s
}

// Insert folds one range into a store that is in use.
func (t *Table[F]) Insert(store *Store, fact F, basis Basis, r schema.Range) {
	if r.Empty() {
		return
	}
	s, m := t.open(store), &Mark[F]{fact, schema.Ranges{r}, basis}
	if i := slices.IndexFunc(s.marks, func(other *Mark[F]) bool { return other.key() == m.key() }); i >= 0 {
		s.marks[i].Period, s.marks[i].Ranges = s.marks[i].Extend(m.Period), s.marks[i].Ranges.Insert(r)
	} else {
		s.marks = append(s.marks, m)
	}
}

// Refold folds the marks that have been edited to say the same.
func (t *Table[F]) Refold(store *Store) {
	var folded Store
	t.open(store).moveTo(&folded, nil)
	t.open(store).marks = t.open(&folded).done()
}

// Writer adds one table's marks to a new store, which Merge or Replace then takes.
type Writer[F comparable] struct {
	table *Table[F]
	store *Store
}

func (t *Table[F]) Writer(fresh *Store) Writer[F] { return Writer[F]{t, fresh} }

func (w Writer[F]) Add(fact F, basis Basis, ranges ...schema.Range) {
	if len(ranges) == 0 {
		return
	}
	s, m := w.table.open(w.store), Mark[F]{Fact: fact, Basis: basis}
	m.Open = m.Open || m.HolderUntil == schema.Never || m.OtherUntil == schema.Never
	folded, sought := s.last, m.key()
	if folded == nil || folded.key() != sought {
		folded = s.byKey[sought]
	}
	if folded == nil {
		if s.byKey == nil {
			s.byKey = map[key[F]]*Mark[F]{}
		}
		folded = new(m)
		s.byKey[sought], s.marks = folded, append(s.marks, folded)
	}
	s.last, folded.Period, folded.Copies = folded, folded.Extend(m.Period), folded.Copies.Hull(m.Copies)
	folded.Commit, folded.Attempts = max(folded.Commit, m.Commit), max(folded.Attempts, m.Attempts)
	folded.HolderUntil, folded.OtherUntil = max(folded.HolderUntil, m.HolderUntil), max(folded.OtherUntil, m.OtherUntil)
	if folded.Example == nil || (m.Example != nil && m.Example.Offset < folded.Example.Offset && schema.Ranges(ranges).Contains(m.Example.Offset)) {
		folded.Example = m.Example
	}
	for _, r := range ranges {
		if n := len(folded.Ranges); n > 0 && folded.Ranges[n-1].End == r.Start {
			folded.Ranges[n-1].End = r.End
		} else {
			folded.Ranges = append(folded.Ranges, r)
		}
	}
}

func (s *set[F]) done() []*Mark[F] {
	if s.byKey != nil {
		for _, m := range s.marks {
			m.Ranges = schema.Normalize(m.Ranges)
		}
	}
	s.byKey, s.last = nil, nil
	return s.marks
}

func (s *set[F]) moveTo(fresh *Store, joined *Joined) {
	w := s.table.Writer(fresh)
	for _, m := range s.marks {
		switch {
		case joined == nil || s.table.Lasting || !m.Ranges.Overlaps(joined.Range):
			w.Add(m.Fact, m.Basis, m.Ranges...)
		case !joined.Expired(m.Day):
			w.Add(m.Fact, m.Basis, m.Ranges.Subtract(schema.Ranges{joined.Range})...)
		default:
			kept := *m
			kept.HolderUntil, kept.OtherUntil = 0, 0
			if s.table.Outlive != nil {
				s.table.Outlive(kept, joined.Progress, w)
			} else {
				w.Add(kept.Fact, kept.Basis, kept.Ranges...)
			}
		}
	}
}

func (s *set[F]) each(visit func(Entry) bool) bool {
	for _, m := range s.done() {
		entry := Entry{Basis: &m.Basis, Ranges: &m.Ranges, Table: s.table, Lasting: s.table.Lasting}
		entry.ReadTwice = s.table.ReadTwice != nil && s.table.ReadTwice(m.Fact)
		if !visit(entry) {
			return false
		}
	}
	return true
}

func (s *set[F]) awaiting(sender schema.ID, visit func(until int64, records schema.Ranges)) {
	if s.table.Awaits != nil {
		for _, m := range s.marks {
			visit(s.table.Awaits(m, sender), m.Ranges)
		}
	}
}

func (s *set[F]) tidy() (empty bool) {
	s.marks = slices.DeleteFunc(s.done(), func(m *Mark[F]) bool { return len(m.Ranges) == 0 })
	return len(s.marks) == 0
}

func (s *set[F]) field() checkpoint.Fields { return checkpoint.Fields{s.table.Name, &s.marks} }

func (t *Table[F]) ready(store *Store) { t.open(store) }

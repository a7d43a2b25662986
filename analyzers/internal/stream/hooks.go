package stream

import (
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/broker"
	"github.com/commitaudit/commitaudit/analyzers/internal/keys"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

// Marker is a kind's own state: a table of marks, and the events at which it adds to them. It can write to no other table.
type Marker[F comparable] struct {
	marks.Table[F]
	// OnRun sees every run of records, and OnJourney those whose journey is eventful.
	OnRun, OnJourney func(*sweep.Run, marks.Writer[F])
	// OnOvertake sees the first success of a record, and that of a later record with the same key which came before it.
	OnOvertake func(on schema.Stream, first, later *keys.Success, into marks.Writer[F])
	// OnSameOperation sees an operation's first success, and one at another record, on whose stream it writes.
	// A record loses these marks when it turns out to be a first itself.
	OnSameOperation func(first, repeat schema.Success, day int32, into marks.Writer[F])
}

// AnyMarker is a Marker of any fact.
type AnyMarker interface{ hook(*Hooks) }

// Habit is something that a group is known to do once any of its streams shows it.
type Habit struct{ Shown func(*View) bool }

var (
	// Attempts is the habit of reporting attempts, and Forwards that of writing dead letters or retry copies.
	Attempts = &Habit{func(v *View) bool { return v.AnyHolder(func(h sweep.Holder) bool { return h.Attempted > 0 }) }}
	Forwards = &Habit{func(v *View) bool { return v.AnyHolder(func(h sweep.Holder) bool { return h.Forwards }) }}
)

// Hooks is all that the kinds add to the state of a stream.
type Hooks struct {
	// Tables lists every table, and the next two those that OnOvertake and OnSameOperation write to.
	Tables, byKey, byOperation []marks.AnyTable
	habits                     []*Habit
	onRun, onJourney           []func(*sweep.Run, *marks.Store)
	onOvertake                 []func(schema.Stream, *keys.Success, *keys.Success, *marks.Store)
	onSameOperation            []func(schema.Success, schema.Success, int32, *marks.Store)
}

func NewHooks(markers []AnyMarker, habits []*Habit) *Hooks {
	h := &Hooks{habits: slices.Concat([]*Habit{Attempts, Forwards}, habits), Tables: []marks.AnyTable{
		sweep.Undisposed, sweep.Unseen, sweep.Forwarded, sweep.InDoubt, sweep.Rewound, broker.Falls, broker.Jumps, broker.Deleted, broker.Forgotten,
	}}
	for _, m := range markers {
		m.hook(h)
	}
	return h
}

func (m *Marker[F]) hook(h *Hooks) {
	h.Tables = append(h.Tables, &m.Table)
	if m.OnRun != nil {
		h.onRun = append(h.onRun, func(run *sweep.Run, fresh *marks.Store) { m.OnRun(run, m.Writer(fresh)) })
	}
	if m.OnJourney != nil {
		h.onJourney = append(h.onJourney, func(run *sweep.Run, fresh *marks.Store) { m.OnJourney(run, m.Writer(fresh)) })
	}
	if m.OnOvertake != nil {
		h.byKey = append(h.byKey, &m.Table)
		h.onOvertake = append(h.onOvertake, func(on schema.Stream, first, later *keys.Success, fresh *marks.Store) {
			m.OnOvertake(on, first, later, m.Writer(fresh))
		})
	}
	if m.OnSameOperation != nil {
		h.byOperation = append(h.byOperation, &m.Table)
		h.onSameOperation = append(h.onSameOperation, func(first, repeat schema.Success, day int32, fresh *marks.Store) {
			m.OnSameOperation(first, repeat, day, m.Writer(fresh))
		})
	}
}

// group counts the streams of one group that show each habit.
type group struct {
	showing map[*Habit]int
	// news is set when the group has gained or lost a habit since the last judging.
	news bool
}

func (set *Set) groupOf(of schema.Stream) *group {
	key := [2]string{of.Cluster, of.Group}
	if set.groups[key] == nil {
		set.groups[key] = &group{showing: map[*Habit]int{}}
	}
	return set.groups[key]
}

// updateHabits keeps the group in step with the stream.
func (s *Era) updateHabits(v *View) {
	for _, habit := range s.set.hooks.habits {
		i, had := slices.Index(s.habits, habit), s.group.showing[habit] > 0
		if shown := habit.Shown(v); shown && i < 0 {
			s.habits = append(s.habits, habit)
			s.group.showing[habit]++
		} else if !shown && i >= 0 {
			s.habits = slices.Delete(s.habits, i, i+1)
			s.group.showing[habit]--
		}
		s.group.news = s.group.news || had != (s.group.showing[habit] > 0)
	}
}

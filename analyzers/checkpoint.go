package analyzers

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	savedStream   = "stream"
	savedInstance = "instance"
)

// Checkpoint returns the state that has changed since the last one. Call it after Judge.
func (a *Auditor) Checkpoint() ([]schema.Saved, error) {
	var all []schema.Saved
	for _, s := range a.streams {
		if !s.unsaved {
			continue
		}
		state, err := json.Marshal(s)
		if err != nil {
			return nil, err
		}
		all, s.unsaved = append(all, schema.Saved{Kind: savedStream, ID: s.ID.ID(), State: state, Coverage: new(a.coverage(s))}), false
	}
	for id, i := range a.instances {
		if !i.unsaved {
			continue
		}
		i.sequences()
		state, err := json.Marshal(i)
		if err != nil {
			return nil, err
		}
		all, i.unsaved = append(all, schema.Saved{Kind: savedInstance, ID: id, State: state}), false
	}
	return all, nil
}

// Restore returns an Auditor that goes on from the latest of each saved state.
// The findings are those already published, which may be newer than the state.
func Restore(config Config, saved []schema.Saved, findings []schema.Finding, now time.Time) (*Auditor, error) {
	a := New(config)
	a.resumedAt = now.UnixNano()
	for _, one := range saved {
		var err error
		switch one.Kind {
		case savedInstance:
			err = json.Unmarshal(one.State, a.lookUp(one.ID))
		case savedStream:
			s := newStream(schema.Stream{})
			err = json.Unmarshal(one.State, s)
			a.streams[s.ID], s.group, s.stale = s, a.groupOf(s.ID), true
			s.updateGroup()
		}
		if err != nil {
			return nil, fmt.Errorf("saved state of %s %d: %w", one.Kind, one.ID, err)
		}
	}
	for _, f := range findings {
		a.stream(f.Stream).published[f.ID] = f
	}
	return a, nil
}

// forgetOld drops, once a day, what has outlived the store's retention. No finding is retracted by it.
func (a *Auditor) forgetOld(now int64) {
	if dayOf(now) == a.sweptDay {
		return
	}
	a.sweptDay = dayOf(now)
	idle := func(heardAt int64) bool { return olderThan(a.config.EvidenceKept, dayOf(heardAt)+1, now) }
	needed := map[schema.ID]bool{}
	for id, s := range a.streams {
		old := func(m *mark) bool {
			moot := m.Kind == markUndisposed && m.Disposed && !m.Recovered
			return olderThan(a.config.FindingsKept, m.Day+1, now) || (moot && olderThan(a.config.EvidenceKept, m.Day+1, now))
		}
		forgotten := s.marked(old)
		s.Marks = slices.DeleteFunc(s.Marks, old)
		forgotten = forgotten.Subtract(s.marked(func(*mark) bool { return true }))
		maps.DeleteFunc(s.published, func(_ string, f schema.Finding) bool { return len(f.Ranges.Subtract(forgotten)) == 0 })

		for _, m := range s.Marks {
			needed[m.Holder], needed[m.Other] = true, true
		}
		had := len(s.Holders)
		maps.DeleteFunc(s.Holders, func(id schema.ID, h *holder) bool { return !needed[id] && idle(h.HeardAt) })
		s.updateGroup()
		if had > 0 && len(s.Holders)+len(s.Marks) == 0 && (s.Broker == nil || s.Broker.Latest.Gone) {
			delete(a.streams, id)
		}
	}
	maps.DeleteFunc(a.instances, func(id schema.ID, i *instance) bool { return !needed[id] && idle(i.HeardAt) })
}

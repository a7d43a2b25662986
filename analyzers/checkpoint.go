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

// Checkpoint hands over, piece by piece, the state that has changed since the last one. Call it after Judge.
func (a *Auditor) Checkpoint(save func(schema.Saved) error) error {
	put := func(saved schema.Saved, state any) (err error) {
		if saved.State, err = json.Marshal(state); err != nil {
			return err
		}
		return save(saved)
	}
	for s := range a.all {
		if !s.unsaved {
			continue
		}
		s.unsaved = false
		if err := put(schema.Saved{Kind: savedStream, ID: s.ID.ID() + schema.ID(s.Era), Coverage: new(a.coverage(s))}, s); err != nil {
			return err
		}
	}
	for id, i := range a.instances {
		if !i.unsaved {
			continue
		}
		i.unsaved = false
		i.sequences()
		if err := put(schema.Saved{Kind: savedInstance, ID: id}, i); err != nil {
			return err
		}
	}
	return put(schema.Saved{Kind: schema.SavedWatchReports}, a.witnesses)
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
		case schema.SavedWatchReports:
			err = json.Unmarshal(one.State, &a.witnesses)
		case savedStream:
			s := newStream(schema.Stream{})
			err = json.Unmarshal(one.State, s)
			s.group, s.stale = a.era(s.ID, s.Era).group, true
			a.streams[s.ID][s.Era] = s
			s.updateGroup()
		}
		if err != nil {
			return nil, fmt.Errorf("saved state of %s %d: %w", one.Kind, one.ID, err)
		}
	}
	for _, f := range findings {
		// The era of a finding that is newer than the state comes back with the sample that began it.
		if int(f.Era) < max(len(a.streams[f.Stream]), 1) {
			a.era(f.Stream, f.Era).published[f.ID] = f
		}
	}
	return a, nil
}

// LastSamples returns each stream's last sample in a checkpoint, for a watcher to go on from.
func LastSamples(saved []schema.Saved) ([]schema.Sample, error) {
	a, err := Restore(Config{}, saved, nil, time.Time{})
	if err != nil {
		return nil, err
	}
	var samples []schema.Sample
	for s := range a.all {
		if s.Broker != nil && s.Ended == nil {
			samples = append(samples, s.Broker.latest())
		}
	}
	return samples, nil
}

// forgetOld drops, once a day, what has outlived the store's retention. No finding is retracted by it.
func (a *Auditor) forgetOld(now int64) {
	if dayOf(now) == a.sweptDay {
		return
	}
	a.sweptDay = dayOf(now)
	idle := func(heardAt int64) bool { return olderThan(a.config.EvidenceKept, dayOf(heardAt)+1, now) }
	needed := map[schema.ID]bool{}
	for s := range a.all {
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
		had, forgettable := len(s.Holders)+len(s.Followers), func(id schema.ID, h *holder) bool { return !needed[id] && idle(h.HeardAt) }
		maps.DeleteFunc(s.Holders, forgettable)
		maps.DeleteFunc(s.Followers, forgettable)
		s.updateGroup()
		if had > 0 && len(s.Holders)+len(s.Followers)+len(s.Marks) == 0 && len(a.streams[s.ID]) == 1 && (s.Broker == nil || !s.Broker.committing()) {
			delete(a.streams, s.ID)
		}
	}
	maps.DeleteFunc(a.instances, func(id schema.ID, i *instance) bool { return !needed[id] && idle(i.HeardAt) })
}

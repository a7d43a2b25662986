package stream

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	savedStream   = "stream"
	savedInstance = "instance"
)

func (s *Era) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list,
		"ID", &s.id, "Era", &s.number, "Began", &s.began, "Ended", &s.ended, "Widened", &s.widened, "Holders", &s.holders, "Followers", &s.followers,
		"Top", &s.top, "KeyedUntil", &s.keyedUntil, "Marks", &s.marks, "Seen", &s.seen, "Accounted", &s.accounted, "Undecided", &s.undecided,
		"Broker", &s.broker, "Sent", &s.sent, "Waiting", &s.waiting, "Pending", &s.pending, "WithinSkew", &s.withinSkew,
	)
}

func savedID(of schema.Stream, era int32) schema.ID { return of.ID() + schema.ID(era) }

// Checkpoint hands over, piece by piece, the state that has changed since the last one. Call it after Judge.
func (set *Set) Checkpoint(save func(schema.Saved) error) error {
	put := func(saved schema.Saved, state checkpoint.Stored) (err error) {
		if saved.State, err = checkpoint.Encode(state); err != nil {
			return err
		}
		return save(saved)
	}
	for s := range set.all {
		if s.unsaved {
			s.unsaved = false
			if err := put(schema.Saved{Kind: savedStream, ID: savedID(s.id, s.number), Coverage: new(s.coverage())}, s); err != nil {
				return err
			}
		}
	}
	for id, i := range set.instances {
		if i.Unsaved {
			i.Unsaved = false
			if err := put(schema.Saved{Kind: savedInstance, ID: id}, i); err != nil {
				return err
			}
		}
	}
	reports, err := json.Marshal(set.reports)
	if err != nil {
		return err
	}
	return save(schema.Saved{Kind: schema.SavedWatchReports, State: reports})
}

// Restore has a new Set go on from the latest of each saved state.
// The findings are those already published, which may be newer than the state.
func (set *Set) Restore(saved []schema.Saved, findings []schema.Finding, now int64) error {
	set.resumedAt = now
	for _, one := range saved {
		var err error
		switch one.Kind {
		case savedInstance:
			err = checkpoint.Decode(one.State, set.instance(one.ID))
		case schema.SavedWatchReports:
			err = json.Unmarshal(one.State, &set.reports)
		case savedStream:
			err = set.restoreEra(one.State)
		}
		if err != nil {
			return fmt.Errorf("saved state of %s %d: %w", one.Kind, one.ID, err)
		}
	}
	for s := range set.all {
		s.updateHabits(s.View(now))
	}
	for _, f := range findings {
		// The era of a finding that is newer than the state comes back with the sample that began it.
		if int(f.Era) < max(len(set.streams[f.Stream]), 1) {
			set.Era(f.Stream, f.Era).published[f.ID] = f
		}
	}
	return nil
}

func (set *Set) restoreEra(state []byte) error {
	s := set.newEra()
	s.marks.Expect(set.hooks.Tables)
	if err := checkpoint.Decode(state, s); err != nil {
		return err
	}
	s.marks.Tidy()
	for id, h := range s.holders {
		h.ID = id
	}
	s.group, s.stale = set.Era(s.id, s.number).group, true
	set.streams[s.id][s.number] = s
	return nil
}

// Only drops from a checkpoint all streams but those of some coverage.
func Only(saved []schema.Saved, streams []schema.Coverage) []schema.Saved {
	wanted := map[schema.ID]bool{}
	for _, c := range streams {
		wanted[savedID(c.Stream, c.Era)] = true
	}
	return slices.DeleteFunc(saved, func(one schema.Saved) bool { return one.Kind == savedStream && !wanted[one.ID] })
}

// LastSamples returns each stream's last sample, for a watcher to go on from.
func (set *Set) LastSamples() []schema.Sample {
	var samples []schema.Sample
	for s := range set.all {
		if s.broker != nil && s.ended == nil {
			samples = append(samples, s.broker.Latest())
		}
	}
	return samples
}

// ClockOffsets returns the measured offsets of the instances' clocks, for an export.
func (set *Set) ClockOffsets() map[schema.ID]time.Duration {
	offsets := map[schema.ID]time.Duration{}
	for id, i := range set.instances {
		if offset := i.Clock.Offset(); offset != 0 {
			offsets[id] = time.Duration(offset)
		}
	}
	return offsets
}

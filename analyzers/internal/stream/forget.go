package stream

import (
	"maps"

	"github.com/commitaudit/commitaudit/analyzers/internal/instance"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

// forgetOld drops, once a day, what has outlived the store's retention. No finding is retracted by it.
func (set *Set) forgetOld(now int64) {
	if marks.DayOf(now) == set.forgotOn {
		return
	}
	set.forgotOn = marks.DayOf(now)
	expired := func(day int32) bool { return marks.OlderThan(set.config.EvidenceKept, day+1, now) }
	needed := map[schema.ID]bool{}
	for s := range set.all {
		forgotten := s.marks.Where(func(marks.Entry) bool { return true })
		for _, m := range sweep.Undisposed.Edit(&s.marks) {
			if m.Fact.Moot() && expired(m.Day) {
				m.Ranges = nil
			}
		}
		for m := range s.marks.All {
			if marks.OlderThan(set.config.FindingsKept, m.Day+1, now) {
				*m.Ranges = nil
			} else if len(*m.Ranges) > 0 {
				needed[m.Holder], needed[m.Other], needed[m.Rival] = true, true, true
			}
		}
		s.marks.Tidy()
		forgotten = forgotten.Subtract(s.marks.Where(func(marks.Entry) bool { return true }))
		maps.DeleteFunc(s.published, func(_ string, f schema.Finding) bool { return len(f.Ranges.Subtract(forgotten)) == 0 })

		had := len(s.holders) + len(s.followers)
		for _, holders := range []sweep.Holders{s.holders, s.followers} {
			maps.DeleteFunc(holders, func(id schema.ID, h *sweep.Holder) bool { return !needed[id] && expired(marks.DayOf(h.HeardAt)) })
		}
		s.updateHabits(s.View(now))
		if had > 0 && len(s.holders)+len(s.followers) == 0 && s.marks.Empty() && len(set.streams[s.id]) == 1 && (s.broker == nil || !s.broker.Committing()) {
			delete(set.streams, s.id)
		}
	}
	maps.DeleteFunc(set.instances, func(id schema.ID, i *instance.Instance) bool { return !needed[id] && expired(marks.DayOf(i.HeardAt)) })
}

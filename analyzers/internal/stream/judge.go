package stream

import (
	"maps"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/instance"
	"github.com/commitaudit/commitaudit/schema"
)

// restPerRange spaces out the judging of a stream with very many marks, so that
// one long-running fault cannot take over the analysis.
const restPerRange = int64(10 * time.Microsecond)

// Judge gives the verdicts on one era, and brings its published findings up to date.
type Judge func(v *View, published map[string]schema.Finding) Verdicts

// Verdicts is what one judging came to.
type Verdicts struct {
	Changed []schema.Finding
	// Unprocessed holds the records that a standing finding names as not shown to be processed.
	Unprocessed schema.Ranges
	// Owed and WithinSkew are as in the coverage.
	Owed       []schema.Owed
	WithinSkew uint64
}

// Judge returns the findings that are new or have changed. Call it once every extent is joined.
func (set *Set) Judge(now int64, judge Judge) []schema.Finding {
	set.forgetOld(now)
	var changed []schema.Finding
	// Judging one stream can change the habits of its group.
	for again := true; again; {
		for s := range set.all {
			s.stale = s.stale || s.group.news || slices.ContainsFunc(s.consulted, func(i *instance.Instance) bool { return i.News })
		}
		for _, g := range set.groups {
			g.news = false
		}
		for _, i := range set.instances {
			i.News = false
		}
		again = false
		for s := range set.all {
			if s.sealed || now >= s.due || (s.stale && now >= s.restUntil) {
				changed = append(changed, s.judge(now, judge)...)
				again = again || s.group.news
			}
		}
	}
	return changed
}

func (s *Era) judge(now int64, judge Judge) []schema.Finding {
	v := s.View(now)
	v.waiting, s.consulted, s.due = map[schema.ID]int64{}, nil, schema.Never
	if s.unobserved {
		s.unobserved, s.dirty = false, nil
	}
	v.weigh()
	s.updateHabits(v)
	verdicts := judge(v, s.published)
	s.owed, s.withinSkew = verdicts.Owed, verdicts.WithinSkew
	s.question = v.question()

	if s.broker != nil {
		s.broker.TrimCommits(s.holders.LackCommits())
	}
	s.seen, s.accounted, s.undecided = s.seen.Coarsen(), s.accounted.Coarsen(), s.undecided.Coarsen()
	pending := v.Unfinished().Subtract(verdicts.Unprocessed).Len()
	s.unsaved = s.unsaved || len(verdicts.Changed) > 0 || pending != s.pending || !maps.Equal(v.waiting, s.waiting) || s.sealed
	s.waiting, s.pending, s.stale, s.sealed = v.waiting, pending, false, false
	s.restUntil = now - int64(100*time.Millisecond)
	for m := range s.marks.All {
		s.restUntil += restPerRange * int64(len(*m.Ranges))
	}
	return verdicts.Changed
}

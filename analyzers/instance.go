package analyzers

import (
	"cmp"
	"slices"
	"sort"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// looseRuns is how many runs stay unmerged where a restart may yet come to light between them.
	looseRuns   = 512
	maxRejected = 64
)

// instance is how complete one instance's evidence is, over all of its streams.
type instance struct {
	Runs     []schema.SeqRun `json:",omitempty"`
	Rejected []schema.Period `json:",omitempty"`
	Closed   bool            `json:",omitempty"`
	Kill     kill            `json:",omitzero"`
	// OneLife is set for an instance with a run id, whose sequence cannot start again.
	OneLife     bool          `json:",omitempty"`
	Isolation   string        `json:",omitempty"`
	ResetPolicy string        `json:",omitempty"`
	Sends       []schema.Send `json:",omitempty"`
	Clock       clock         `json:",omitzero"`
	Calendar    calendar      `json:",omitzero"`
	// Attempts is set once it has reported any.
	Attempts bool `json:",omitempty"`
	// LastAt is on the instance's clock, and HeardAt on the auditor's.
	LastAt, HeardAt int64

	lives         []life
	news, unsaved bool
}

// life is the runs of one sequence, in its order. An instance id that survives a restart has several.
type life struct {
	from int64
	runs []schema.SeqRun
}

func (i *instance) hasNews() bool { return i.news }

func (i *instance) observe(p schema.Presence) {
	for _, run := range p.Runs {
		run.Period, _ = i.Calendar.mend(run.Period)
		i.Runs, i.lives, i.LastAt = append(i.Runs, run), nil, max(i.LastAt, run.Until)
	}
	i.Closed, i.OneLife = i.Closed || p.Closed, p.Instance.Run != ""
	i.Isolation, i.ResetPolicy = cmp.Or(p.Isolation, i.Isolation), cmp.Or(p.ResetPolicy, i.ResetPolicy)
	i.observeSends(p.Sends)
	i.Kill.observe(p)
	if p.ClockOffset != nil {
		i.Clock = clock{Lead: int64(*p.ClockOffset), Anchor: 1, Held: heldEnough}
	}
	for _, period := range p.Rejected {
		if n := len(i.Rejected); n == maxRejected {
			i.Rejected[n-1] = i.Rejected[n-1].Extend(period)
		} else if !slices.Contains(i.Rejected, period) {
			i.Rejected = append(i.Rejected, period)
		}
	}
}

// sequences splits the runs into lives: a number that comes again later starts a new one.
func (i *instance) sequences() []life {
	if i.lives != nil || len(i.Runs) == 0 {
		return i.lives
	}
	slices.SortFunc(i.Runs, func(a, b schema.SeqRun) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Seqs.Start, b.Seqs.Start))
	})
	for _, run := range i.Runs {
		if n := len(i.lives); n == 0 || (!i.OneLife && i.lives[n-1].repeatedBy(run)) {
			i.lives = append(i.lives, life{from: run.From})
		}
		i.lives[len(i.lives)-1].add(run)
	}
	if i.OneLife || len(i.Runs) > looseRuns {
		i.Runs = nil
		for _, l := range i.lives {
			i.Runs = append(i.Runs, l.runs...)
		}
	}
	return i.lives
}

// touching returns the bounds of the runs that overlap or adjoin seqs.
func (l *life) touching(seqs schema.Range) (from, to int) {
	from = sort.Search(len(l.runs), func(k int) bool { return l.runs[k].Seqs.End >= seqs.Start })
	to = sort.Search(len(l.runs), func(k int) bool { return l.runs[k].Seqs.Start > seqs.End })
	return from, to
}

// repeatedBy tells a restart from a resend, which shares its time as well as its numbers.
func (l *life) repeatedBy(run schema.SeqRun) bool {
	// A sequence that was first seen midway shares no number with the next, but no low number comes long after a high one.
	last := l.runs[len(l.runs)-1]
	if run.Seqs.End <= last.Seqs.Start && last.Until < run.From && (run.Seqs.Start == 1 || run.From-last.Until > lateAttempt) {
		return true
	}
	from, to := l.touching(run.Seqs)
	return slices.ContainsFunc(l.runs[from:to], func(known schema.SeqRun) bool {
		return !known.Seqs.Intersect(run.Seqs).Empty() && known.Until < run.From
	})
}

func (l *life) add(run schema.SeqRun) {
	from, to := l.touching(run.Seqs)
	for _, known := range l.runs[from:to] {
		run = schema.SeqRun{Seqs: run.Seqs.Hull(known.Seqs), Period: run.Extend(known.Period)}
	}
	l.runs = slices.Replace(l.runs, from, to, run)
}

func (i *instance) lifeAt(at int64) int {
	lives := i.sequences()
	return max(0, sort.Search(len(lives), func(k int) bool { return lives[k].from > at })-1)
}

func (i *instance) sequenced() bool { return len(i.Runs) > 0 }

// gaps counts the places where spans are known to be missing.
func (i *instance) gaps() int {
	gaps := len(i.Rejected)
	for _, l := range i.sequences() {
		if gaps += len(l.runs) - 1; l.runs[0].Seqs.Start > 1 {
			gaps++
		}
	}
	return gaps
}

// complete reports whether every span that the instance will ever send has arrived.
func (i *instance) complete() bool {
	return (i.Closed || i.Kill.accounted()) && len(i.sequences()) == 1 && i.gaps() == 0
}

// mayHide reports whether a missing span can have followed the span at (since, seq), no later than until.
func (i *instance) mayHide(since int64, seq uint64, until int64) bool {
	if slices.ContainsFunc(i.Rejected, func(p schema.Period) bool { return p.Until >= since && p.From <= until }) {
		return true
	}
	if !i.sequenced() {
		return false
	}
	runs := i.sequences()[i.lifeAt(since)].runs
	k := sort.Search(len(runs), func(k int) bool { return runs[k].Seqs.End > seq })
	if k >= len(runs)-1 {
		return false
	}
	// A run that ends after the next has a wrong time in it.
	return runs[k].Until <= until || (runs[k].Until > runs[k+1].Until && runs[k+1].From <= until)
}

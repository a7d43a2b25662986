package instance

import (
	"cmp"
	"slices"
	"sort"

	"github.com/commitaudit/commitaudit/schema"
)

// looseRuns is how many runs stay unmerged where a restart may yet come to light between them.
const looseRuns = 512

// life is the runs of one sequence, in its order. An instance id that survives a restart has several.
type life struct {
	from int64
	runs []schema.SeqRun
}

// splitLives splits the runs into lives: a number that comes again later starts a new one.
func (i *Instance) splitLives() {
	if i.lives != nil || len(i.runs) == 0 {
		return
	}
	slices.SortFunc(i.runs, func(a, b schema.SeqRun) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Seqs.Start, b.Seqs.Start))
	})
	for _, run := range i.runs {
		if n := len(i.lives); n == 0 || (!i.oneLife && i.lives[n-1].repeatedBy(run)) {
			i.lives = append(i.lives, life{from: run.From})
		}
		i.lives[len(i.lives)-1].add(run)
	}
	if i.oneLife || len(i.runs) > looseRuns {
		i.runs = nil
		for _, l := range i.lives {
			i.runs = append(i.runs, l.runs...)
		}
	}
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
	if run.Seqs.End <= last.Seqs.Start && last.Until < run.From && (run.Seqs.Start == 1 || run.From-last.Until > LateAttempt) {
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

func (w Worth) lifeAt(at int64) int {
	return max(0, sort.Search(len(w.lives), func(k int) bool { return w.lives[k].from > at })-1)
}

// SameLife reports whether no restart lies between two moments.
func (w Worth) SameLife(a, b int64) bool { return w.lifeAt(a) == w.lifeAt(b) }

// Sequenced reports whether the instance numbers its spans.
func (w Worth) Sequenced() bool { return len(w.lives) > 0 }

// Restarted reports whether its numbers have started again.
func (w Worth) Restarted() bool { return len(w.lives) > 1 }

// Gaps counts the places where spans are known to be missing.
func (w Worth) Gaps() int {
	gaps := len(w.rejected)
	for _, l := range w.lives {
		gaps += len(l.runs) - 1
		if l.runs[0].Seqs.Start > 1 {
			gaps++
		}
	}
	return gaps
}

// Complete reports whether every span that the instance will ever send has arrived.
func (w Worth) Complete() bool {
	return (w.Closed || (w.Kill.Seen && !w.Kill.Unsure)) && len(w.lives) == 1 && w.Gaps() == 0
}

// MayHide reports whether a missing span can have followed the span at (since, seq), no later than until.
func (w Worth) MayHide(since int64, seq uint64, until int64) bool {
	if slices.ContainsFunc(w.rejected, func(p schema.Period) bool { return p.Until >= since && p.From <= until }) {
		return true
	}
	if !w.Sequenced() {
		return false
	}
	runs := w.lives[w.lifeAt(since)].runs
	k := sort.Search(len(runs), func(k int) bool { return runs[k].Seqs.End > seq })
	if k >= len(runs)-1 {
		return false
	}
	// A run that ends after the next has a wrong time in it.
	return runs[k].Until <= until || (runs[k].Until > runs[k+1].Until && runs[k+1].From <= until)
}

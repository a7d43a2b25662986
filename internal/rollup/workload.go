package rollup

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// grainNanos bounds the time that one stint spans, and so what a commit that arrives after its attempts can miss.
	grainNanos = stepNanos / 100
	// keptRanges bounds the unfinished and the uncommitted ranges that outlive their steps.
	keptRanges = 4096
)

// workload is what one instance has lately been handed, finished and committed on one stream.
// It holds sets, so that evidence counts once however often and in whatever order it comes.
type workload struct {
	// unfinished holds what was delivered. Finished and unseen records leave it at the next tidy.
	unfinished, unseen []schema.Range
	// The first tidied stints are in order of offset and do not overlap.
	stints []stint
	tidied int
	// Outside a take, the stints and the unfinished ranges are here, but for those of the chunk at hand.
	shelvedStints, shelvedUnfinished shelf
	// The last stint can take in the next offset if that was finished within (after, until].
	after, until int64

	commits              []sentCommit
	unsorted, committing bool

	// Evidence from before forgotten is no longer held, and committed is its highest commit.
	forgotten int64
	committed uint64
	// Offsets below passed were delivered before, so only the unfinished ones still count.
	passed uint64
	// readTo ends the latest poll.
	readAt int64
	readTo uint64
}

// stint is a run of records that were finished within one grain, with no known commit in between.
type stint struct {
	schema.Range
	first, last int64
}

type sentCommit struct {
	at     int64
	offset uint64
}

func (w *workload) observeCommits(events []schema.Event) {
	for i := range events {
		if e := &events[i]; e.Covers() {
			w.unsorted = w.unsorted || (len(w.commits) > 0 && e.Began < w.commits[len(w.commits)-1].at)
			w.commits, w.committing = append(w.commits, sentCommit{e.Began, e.Start}), true
		}
	}
}

func (w *workload) sortCommits() {
	if w.unsorted {
		slices.SortFunc(w.commits, func(a, b sentCommit) int { return cmp.Compare(a.at, b.at) })
		w.unsorted = false
	}
}

func (w *workload) poll(e *schema.Event) {
	if e.Ended > w.readAt && e.Start < w.readTo {
		w.passed = max(w.passed, w.readTo)
	}
	if e.Ended >= w.readAt {
		w.readAt, w.readTo = e.Ended, e.End
	}
	// Where attempts go untraced, a record without one is not unfinished.
	if e.Flags&(schema.ReceiptOnly|schema.Sampled|schema.BootSampled) == 0 {
		w.deliver(e.Range)
	}
}

func (w *workload) deliver(r schema.Range) {
	r.Start = max(r.Start, w.passed)
	if r.Empty() {
		return
	}
	if n := len(w.unfinished); n > 0 && w.unfinished[n-1].End == r.Start {
		w.unfinished[n-1].End = r.End
	} else {
		w.unfinished = append(w.unfinished, r)
	}
}

func (w *workload) finish(e *schema.Event) {
	at := e.Ended
	if e.Flags&schema.Stock != 0 {
		// The span may enclose its own commit.
		at = e.Began
	}
	if at <= w.after || at > w.until {
		w.after, w.until = w.between(at)
	} else if s := &w.stints[len(w.stints)-1]; s.End == e.Start {
		s.End, s.first, s.last = e.End, min(s.first, at), max(s.last, at)
		return
	}
	w.stints = append(w.stints, stint{e.Range, at, at})
}

// release leaves what was not yet committed to the next owner.
func (w *workload) release(e *schema.Event) {
	end := e.Start
	if w.readAt <= e.Ended {
		end = max(end, w.readTo)
	}
	w.unseen = append(w.unseen, w.uncovered(schema.Range{End: end}, e.Ended))
}

// yield drops the unfinished records that another instance finished before this one committed past them.
func (w *workload) yield(others []stint) {
	if len(w.unfinished) == 0 {
		return
	}
	var taken schema.Ranges
	for _, s := range others {
		if schema.Ranges(w.unfinished).Overlaps(s.Range) {
			taken = taken.Append(w.uncovered(s.Range, s.first))
		}
	}
	if len(taken) > 0 {
		w.unfinished = schema.Ranges(w.unfinished).Subtract(taken)
	}
}

// uncovered is the part of r that the last commit before a time left out.
func (w *workload) uncovered(r schema.Range, at int64) schema.Range {
	committed := w.committed
	if i := w.commitsBefore(at); i > 0 {
		committed = w.commits[i-1].offset
	}
	return schema.Range{Start: max(r.Start, committed), End: r.End}
}

func (w *workload) commitsBefore(at int64) int {
	return sort.Search(len(w.commits), func(i int) bool { return w.commits[i].at >= at })
}

// between returns the stretch (after, until] around at that lies in one grain and that no commit parts.
func (w *workload) between(at int64) (after, until int64) {
	after = at - at%grainNanos - 1
	until = after + grainNanos
	i := w.commitsBefore(at)
	if i > 0 {
		after = max(after, w.commits[i-1].at)
	}
	if i < len(w.commits) {
		until = min(until, w.commits[i].at)
	}
	return after, until
}

// tidy leaves each record in the stint that first finished it, or else among the unfinished.
func (w *workload) tidy() {
	unfinished := schema.Normalize(w.unfinished)
	for i, n := w.tidied, len(w.stints); i < n; i++ {
		if s := w.stints[i]; s.Start < w.passed {
			w.stints[i].Start = w.passed
			s.End = min(s.End, w.passed)
			for j := sort.Search(len(unfinished), func(j int) bool { return unfinished[j].End > s.Start }); j < len(unfinished) && unfinished[j].Start < s.End; j++ {
				w.stints = append(w.stints, stint{s.Intersect(unfinished[j]), s.first, s.last})
			}
		}
	}
	slices.SortFunc(w.stints, func(a, b stint) int {
		if a.Start != b.Start {
			return cmp.Compare(a.Start, b.Start)
		}
		return cmp.Compare(a.first, b.first)
	})
	finished := make(schema.Ranges, 0, len(w.stints))
	kept := w.stints[:0]
	for _, s := range w.stints {
		if !s.Empty() {
			finished, kept = finished.Append(s.Range), w.appendStint(kept, s)
		}
	}
	w.stints, w.tidied = kept, len(kept)
	w.unfinished, w.unseen = unfinished.Subtract(finished).Subtract(schema.Normalize(w.unseen)), nil
}

// appendStint adds the next stint by offset. Where two overlap, the earlier keeps the records.
func (w *workload) appendStint(stints []stint, s stint) []stint {
	if len(stints) == 0 {
		return append(stints, s)
	}
	last := &stints[len(stints)-1]
	if s.Start < last.End && s.Start > last.Start && s.last < last.first {
		last.End = s.Start
	}
	s.Start = max(s.Start, last.End)
	if s.Empty() {
		return stints
	}
	if s.Start == last.End && s.first/grainNanos == last.first/grainNanos {
		if last.first <= w.after || last.first > w.until {
			w.after, w.until = w.between(last.first)
		}
		if first, end := min(s.first, last.first), max(s.last, last.last); first > w.after && end <= w.until {
			last.End, last.first, last.last = s.End, first, end
			return stints
		}
	}
	return append(stints, s)
}

// forget drops what happened before a time, apart from work that is still unfinished or uncommitted.
func (w *workload) forget(before int64) {
	w.forgotten = max(w.forgotten, before)
	n := 0
	for ; n < len(w.commits) && w.commits[n].at < w.forgotten; n++ {
		w.committed = max(w.committed, w.commits[n].offset)
	}
	w.commits = slices.Delete(w.commits, 0, n)
	covered, spare := w.committed, len(w.stints)-keptRanges
	if !w.committing {
		covered = math.MaxUint64
	}
	w.stints = slices.DeleteFunc(w.stints, func(s stint) bool {
		if s.last >= w.forgotten || (s.End > covered && spare <= 0) {
			return false
		}
		w.passed, spare = max(w.passed, s.End), spare-1
		return true
	})
	w.tidied = len(w.stints)
	w.unfinished = w.unfinished[max(len(w.unfinished)-keptRanges, 0):]
}

func (w *workload) settled() bool { return len(w.shelvedUnfinished)+len(w.shelvedStints) == 0 }

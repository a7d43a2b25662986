package rollup

import (
	"math"
	"sort"

	"github.com/commitaudit/commitaudit/schema"
)

// gauge finds each step's peaks of exposure. Undone records peak as a step starts or a commit is sent,
// and uncommitted ones as a step ends or just before a commit, so only those moments are probed.
// Its buffers serve one workload after another.
type gauge struct {
	probes []probe
	peaks  []schema.Exposure
}

type probe struct {
	at   int64
	step int
	// before and after are the highest commit on either side of the moment. They never fall.
	before, after uint64
	// change is the exposure less that of the probe before. It may wrap around.
	change schema.Exposure
}

// measure returns an exposure for each step of a tidy workload, or nil if the instance reports no commits.
func (g *gauge) measure(w *workload, steps []openStep) []schema.Exposure {
	if !w.committing {
		return nil
	}
	g.place(w, steps)
	for _, r := range w.unfinished {
		g.countUndone(r, math.MaxInt64)
	}
	for _, s := range w.stints {
		g.countUndone(s.Range, s.first)
		g.countUncommitted(s.Range, s.last)
	}
	g.peaks = append(g.peaks[:0], make([]schema.Exposure, len(steps))...)
	var now schema.Exposure
	for _, p := range g.probes {
		now.Undone, now.Uncommitted = now.Undone+p.change.Undone, now.Uncommitted+p.change.Uncommitted
		peak := &g.peaks[p.step]
		peak.Undone, peak.Uncommitted = max(peak.Undone, now.Undone), max(peak.Uncommitted, now.Uncommitted)
	}
	return g.peaks
}

func (g *gauge) place(w *workload, steps []openStep) {
	g.probes = g.probes[:0]
	highest, commits := w.committed, w.commits
	for i := range steps {
		add := func(at int64, offset uint64) {
			g.probes = append(g.probes, probe{at: at, step: i, before: highest, after: max(highest, offset)})
			highest = max(highest, offset)
		}
		start := steps[i].at
		add(start, 0)
		for ; len(commits) > 0 && commits[0].at < start+stepNanos; commits = commits[1:] {
			add(max(commits[0].at, start), commits[0].offset)
		}
		add(start+stepNanos-1, 0)
	}
}

// from is the index of the first probe at or after a time.
func (g *gauge) from(at int64) int {
	return sort.Search(len(g.probes), func(i int) bool { return g.probes[i].at >= at })
}

// countUndone counts records at the probes that cover them before they were finished.
func (g *gauge) countUndone(r schema.Range, finished int64) {
	end := g.from(finished)
	if end == 0 || g.probes[end-1].after <= r.Start {
		return
	}
	var counted uint64
	for i := sort.Search(end, func(i int) bool { return g.probes[i].after > r.Start }); i < end && counted < r.Len(); i++ {
		covered := min(g.probes[i].after, r.End) - r.Start
		g.probes[i].change.Undone += covered - counted
		counted = covered
	}
	if end < len(g.probes) {
		g.probes[end].change.Undone -= counted
	}
}

// countUncommitted counts records at the probes from their finish until a commit has covered them.
func (g *gauge) countUncommitted(r schema.Range, finished int64) {
	var counted uint64
	for i := g.from(finished); i < len(g.probes); {
		committed := g.probes[i].before
		left := schema.Range{Start: max(r.Start, committed), End: r.End}.Len()
		g.probes[i].change.Uncommitted += left - counted
		counted = left
		if left == 0 {
			return
		}
		later := g.probes[i:]
		i += sort.Search(len(later), func(j int) bool { return later[j].before > max(r.Start, committed) })
	}
}

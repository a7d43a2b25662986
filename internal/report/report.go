// Package report sums up a period: what is new, what recovered, what is still
// open, what expires next, and what was not audited.
package report

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/health"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

// Report has a bounded size, however many findings it counts. States, deadlines and coverage are those at WrittenAt.
type Report struct {
	Since     time.Time `json:"since"`
	Until     time.Time `json:"until"`
	WrittenAt time.Time `json:"written_at"`
	// Verdict is "findings", "incomplete" or "clean".
	Verdict string `json:"verdict"`
	// New holds the faults that began in the period, whatever became of them.
	New Digest `json:"new"`
	// StillOpen holds the open faults that began before it. Revised counts those that were found or changed in it.
	StillOpen Digest `json:"still_open"`
	Revised   int    `json:"revised"`
	// Recovered holds the recovered and resolved faults that closed or began in it.
	Recovered    Digest `json:"recovered"`
	Open         int    `json:"open"`
	Acknowledged int    `json:"acknowledged"`
	// Before is the period of the same length that ends at Since.
	Before    Before     `json:"before"`
	Kinds     []Change   `json:"kinds"`
	Deadlines []Deadline `json:"deadlines"`
	// Running counts the deadlines, and Unknown the owed ranges on which no known clock runs.
	Running    int   `json:"deadlines_running"`
	Unknown    int   `json:"deadlines_unknown"`
	Groups     int   `json:"groups"`
	NotAudited []Gap `json:"not_audited"`
}

// The verdicts.
const (
	Findings   = "findings"
	Incomplete = "incomplete"
	Clean      = "clean"
)

// Before counts the findings of the period before.
type Before struct {
	New       int `json:"new"`
	Recovered int `json:"recovered"`
}

// Change compares one kind's new findings with those of the period before.
type Change struct {
	Kind   schema.Kind `json:"kind"`
	New    int         `json:"new"`
	Before int         `json:"before"`
}

// Scope is what a report is about.
type Scope struct {
	// Until is zero for now. Faults are then counted even if their host's clock dates them later.
	Since, Until time.Time
	// Has picks the groups. Nil picks them all.
	Has func(cluster, group string) bool
}

// facts are what the store says.
type facts struct {
	render.Audit
	revised  map[string]time.Time
	arrivals []store.Arrivals
	// committed holds when the broker last saw each group's commit move.
	committed map[[2]string]time.Time
	store.Analysis
}

// Read reports on a store.
func Read(ctx context.Context, db *store.Store, scope Scope) (*Report, error) {
	f := facts{committed: map[[2]string]time.Time{}}
	var errs [7]error
	f.Analysis, errs[0] = db.Analysis(ctx)
	if errs[0] != nil {
		return nil, errs[0]
	}
	until := cmp.Or(scope.Until, f.Now)
	f.Findings, errs[1] = db.Findings(ctx, store.Filter{})
	f.revised, errs[2] = db.Revised(ctx, scope.Since.Add(-until.Sub(scope.Since)))
	f.Coverage.Streams, errs[3] = db.Coverage(ctx, store.Filter{})
	f.Coverage.Clusters, errs[4] = db.WatchReports(ctx)
	f.arrivals, errs[5] = db.Arrivals(ctx, scope.Since, until)
	errs[6] = db.EachActivity(ctx, store.Filter{}, func(cluster, group string, a health.Activity) { f.committed[[2]string{cluster, group}] = a.CommitAt })
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	f.Coverage.Live = true
	if has := scope.Has; has != nil {
		f.Findings = slices.DeleteFunc(f.Findings, func(x schema.Finding) bool { return !has(x.Cluster, x.Group) })
		f.Coverage.Streams = slices.DeleteFunc(f.Coverage.Streams, func(x schema.Coverage) bool { return !has(x.Cluster, x.Group) })
		f.arrivals = slices.DeleteFunc(f.arrivals, func(x store.Arrivals) bool { return !has(x.Cluster, x.Group) })
	}
	return f.report(scope), nil
}

func (f facts) report(scope Scope) *Report {
	r := &Report{Since: scope.Since.UTC(), Until: cmp.Or(scope.Until, f.Now).UTC(), WrittenAt: f.Now.UTC()}
	r.count(f, scope.Until.IsZero())
	r.findDeadlines(f.Coverage.Streams)
	r.findGaps(f)
	switch {
	case r.New.Findings+r.StillOpen.Findings+r.Recovered.Findings > 0:
		r.Verdict = Findings
	case len(r.NotAudited) > 0:
		r.Verdict = Incomplete
	default:
		r.Verdict = Clean
	}
	return r
}

func (r *Report) count(f facts, openEnded bool) {
	start := r.Since.Add(-r.Until.Sub(r.Since))
	during := func(at time.Time) bool { return !at.Before(r.Since) && (openEnded || at.Before(r.Until)) }
	before := func(at time.Time) bool { return !at.Before(start) && at.Before(r.Since) }
	var fresh, older, closed []schema.Finding
	kinds := map[schema.Kind]Change{}
	for _, finding := range f.Findings {
		began, revised, change := finding.FirstAt, f.revised[finding.ID], kinds[finding.Kind]
		if during(began) {
			fresh, change.New = append(fresh, finding), change.New+1
		} else if before(began) {
			r.Before.New, change.Before = r.Before.New+1, change.Before+1
		}
		kinds[finding.Kind] = change
		switch {
		case !during(began) && !began.Before(r.Since):
			// It began after the period.
		case finding.State == schema.Acknowledged:
			r.Acknowledged++
		case finding.State == schema.Open:
			r.Open++
			if !during(began) {
				older = append(older, finding)
				if during(revised) {
					r.Revised++
				}
			}
		case during(began) || during(revised):
			closed = append(closed, finding)
		case before(began) || before(revised):
			r.Before.Recovered++
		}
	}
	r.New, r.StillOpen, r.Recovered, r.Kinds = list(fresh), list(older), list(closed), []Change{}
	for _, kind := range analyzers.Kinds() {
		if change := kinds[kind]; change != (Change{}) {
			r.Kinds = append(r.Kinds, Change{kind, change.New, change.Before})
		}
	}
}

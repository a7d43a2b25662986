package rule

import (
	"cmp"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/schema"
)

// Report takes the faults of one kind on one stream.
type Report struct {
	kind *Kind
	to   *judging
}

// Add reports that some records have a fault. It does nothing if there are none.
func (r Report) Add(f Fault, basis marks.Basis, records schema.Ranges) {
	r.AddDue(f, basis, records, time.Time{})
}

// AddDue is Add for records that have a deadline. The finding gives the earliest.
func (r Report) AddDue(f Fault, basis marks.Basis, records schema.Ranges, deadline time.Time) {
	f.Severity = cmp.Or(f.Severity, r.kind.Severity)
	policy := &r.to.view.Policy
	var declared schema.Ranges
	if len(policy.Replays) > 0 && slices.ContainsFunc(r.kind.Excuses, func(e Excuse) bool { return e.Policy == Replays.Policy && e.fits(f) }) {
		declared = records.Intersect(replayed(policy, basis.Until))
		records = records.Subtract(declared)
	}
	for _, e := range r.kind.Excuses {
		if f.Severity != schema.Info && e.declared != nil && e.declared(policy) && e.fits(f) {
			f.Severity, f.Excuse = schema.Info, e.Policy
		}
	}
	r.draft(f, basis, records, deadline)
	f.Severity, f.Excuse = schema.Info, Replays.Policy
	r.draft(f, basis, declared, deadline)
}

func (r Report) draft(f Fault, basis marks.Basis, records schema.Ranges, deadline time.Time) {
	if len(records) == 0 {
		return
	}
	j, holder := r.to, f.Holder
	if r.kind.cause(f.Cause).InCode {
		f.Holder = 0
	}
	d := j.byFault[faultOf{r.kind.Name, f}]
	if d == nil {
		if j.byFault == nil {
			j.byFault = map[faultOf]*Draft{}
		}
		d = &Draft{Kind: r.kind.Name, Fault: f, Stream: j.view.Stream, Policy: &j.view.Policy}
		j.byFault[faultOf{d.Kind, f}], j.drafts = d, append(j.drafts, d)
	}
	d.Add(records, holder, basis)
	if d.Deadline.IsZero() || deadline.Before(d.Deadline) {
		d.Deadline = deadline
	}
	if named, known := j.view.Named(basis.Holder); known {
		d.Holders = append(d.Holders, named)
	}
	if named, known := j.view.Named(basis.Other); known && basis.Other != basis.Holder {
		d.Others = append(d.Others, named)
	}
}

// Hold leaves out, while their verdict is waiting, the records that have none yet. A wait withdraws no finding.
func (r Report) Hold(waiting bool, records schema.Ranges) schema.Ranges {
	if !waiting || len(records) == 0 {
		return records
	}
	j, contest := r.to, r.to.set.contest(r.kind.Name)
	if _, known := j.standing[contest]; !known {
		if j.standing == nil {
			j.standing = map[schema.Kind]schema.Ranges{}
		}
		j.standing[contest] = j.publishedIn(contest)
	}
	return records.Intersect(j.standing[contest])
}

// WithinSkew counts in the coverage some records that only the skew bound keeps out of a finding.
func (r Report) WithinSkew(records schema.Ranges) { r.to.withinSkew += records.Len() }

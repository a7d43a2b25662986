package analyzers

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/rule"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

var concurrentOwners = &rule.Kind{
	Name: schema.ConcurrentOwners, Severity: schema.Warning,
	Doc: "Two instances worked on the same records at once.",
	Causes: []rule.Cause{
		{Name: zombie, Doc: "The old owner's work began before the new owner's and was still going on after that began, each by more than the skew bound. " +
			"If it only worked on after it had released the partition, the finding is `probable`.",
			Advice: "Stop or finish a partition's work in the revoke callback, and fence writes to the sink."},
		{Name: sharedPartition, Doc: "Both kept processing the same records for more than twice the skew bound.", Advice: "Give each partition to one instance, or let the group assign them."},
	},
	Excuses: []rule.Excuse{rule.IdempotentSink},
	State:   []stream.AnyMarker{sharedMarks},
	Rule:    judgeConcurrentOwners,
	Summary: func(d *rule.Draft, _ rule.Cause) string {
		if d.Cause == zombie {
			return fmt.Sprintf("%s was still working on %s after %s had taken the partition over.", d.Who(), d.Ranges, d.WhoElse())
		}
		return fmt.Sprintf("%s and %s both consumed the partition, and both worked on %s.", d.Who(), d.WhoElse(), d.Ranges)
	},
}

const (
	zombie          schema.Cause = "zombie"
	sharedPartition schema.Cause = "shared_partition"
	// sharedStep is the length of the periods in which two instances are seen to do the same work.
	sharedStep = int64(30 * time.Second)
)

// sharing is the fact of records that two instances attempted at once, or may have. step numbers the period of a shared partition.
type sharing struct {
	cause    schema.Cause
	probable bool
	step     int64
}

func (s *sharing) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list, "Cause", &s.cause, "Probable", &s.probable, "Step", &s.step)
}

var sharedMarks = &stream.Marker[sharing]{Table: marks.Table[sharing]{Name: "shared"}, OnRun: func(run *sweep.Run, into marks.Writer[sharing]) {
	all := run.Deliveries[:min(len(run.Deliveries), sweep.RivalsCompared)]
	for a := range all {
		for b := range all {
			old, next, f := &all[a], &all[b], sharing{cause: zombie}
			switch {
			case old.By == next.By || old.Last == nil || next.Last == nil:
				continue
			case old.Began+run.Skew < next.Began && next.Began+run.Skew < old.Last.Ended:
			case old.Release != nil && old.Release.Began < old.Last.Ended && old.Began < next.Began && next.Began < old.Last.Ended:
				// That it worked on after its release is seen on one clock; that the next owner had begun is not.
				f.probable = true
			case old.By.ID < next.By.ID && max(old.Last.Ended-next.Last.Ended, next.Last.Ended-old.Last.Ended) <= run.Skew:
				f = sharing{cause: sharedPartition, step: old.Last.Ended / sharedStep}
			default:
				continue
			}
			into.Add(f, marks.Basis{Holder: old.By.ID, Other: next.By.ID, Day: old.Day, Period: schema.Period{From: old.Began, Until: old.Last.Ended}}, run.Records)
		}
	}
}}

// judgeConcurrentOwners also joins up the steps in which two instances kept doing the
// same records. Once that has lasted longer than their clocks can differ, it was at once.
func judgeConcurrentOwners(v *stream.View, r rule.Report) {
	var steps []marks.Mark[sharing]
	for _, m := range sharedMarks.All(v) {
		if m.Fact.cause == zombie {
			r.Add(rule.Fault{Cause: zombie, Holder: m.Holder, Probable: m.Fact.probable}, m.Basis, m.Ranges)
		} else {
			steps = append(steps, m)
		}
	}
	if len(steps) == 0 {
		return
	}
	slices.SortFunc(steps, func(a, b marks.Mark[sharing]) int {
		return cmp.Or(cmp.Compare(a.Holder, b.Holder), cmp.Compare(a.Other, b.Other), cmp.Compare(a.Fact.step, b.Fact.step))
	})
	alone := v.Seen().Exact().Subtract(sharedMarks.Offsets(v))
	for len(steps) > 0 {
		first, n := steps[0], 1
		for n < len(steps) && steps[n].Holder == first.Holder && steps[n].Other == first.Other && steps[n].Fact.step <= steps[n-1].Fact.step+1 &&
			!alone.Overlaps(steps[n-1].Ranges.Hull().Hull(steps[n].Ranges.Hull())) {
			n++
		}
		if (steps[n-1].Fact.step-first.Fact.step-1)*sharedStep >= 2*v.Skew && n > 2 {
			for _, m := range steps[:n] {
				r.Add(rule.Fault{Cause: sharedPartition, Holder: m.Holder}, m.Basis, m.Ranges)
			}
		}
		steps = steps[n:]
	}
}

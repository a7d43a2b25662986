package analyzers

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// sharedStep is the length of the periods in which two instances are seen to do the same work.
	sharedStep = int64(30 * time.Second)
	// rivalsCompared bounds the deliveries of one record that are compared pairwise.
	rivalsCompared = 8
)

// markShared marks records that two instances attempted at once, or may have.
func (j *join) markShared(records schema.Range, all []delivery) {
	all = all[:min(len(all), rivalsCompared)]
	for a := range all {
		for b := range all {
			old, next := &all[a], &all[b]
			if old.by == next.by || old.last == nil || next.last == nil {
				continue
			}
			m := mark{
				fact:   fact{Kind: markShared, Holder: old.by.id, Other: next.by.id, Day: old.day, Cause: causeZombie},
				Period: schema.Period{From: old.Began, Until: old.last.Ended},
			}
			switch {
			case old.Began+j.skew < next.Began && next.Began+j.skew < old.last.Ended:
			case old.release != nil && old.release.Began < old.last.Ended && old.Began < next.Began && next.Began < old.last.Ended:
				// That it worked on after its release is seen on one clock; that the next owner had begun is not.
				m.Probable = true
			case old.by.id < next.by.id && max(old.last.Ended-next.last.Ended, next.last.Ended-old.last.Ended) <= j.skew:
				m.Cause, m.Since = causeSharedPartition, old.last.Ended/sharedStep
			default:
				continue
			}
			j.marks.add(m, records)
		}
	}
}

// concurrentOwners also joins up the steps in which two instances kept doing the
// same records. Once that has lasted longer than their clocks can differ, it was at once.
func (j *judgement) concurrentOwners() {
	var steps []*mark
	for _, m := range j.Marks {
		if m.Kind == markShared && m.Cause == causeZombie {
			j.claim(claim{kind: schema.ConcurrentOwners, severity: schema.Warning, cause: m.Cause, holder: m.Holder, probable: m.Probable}, m, m.Ranges)
		} else if m.Kind == markShared {
			steps = append(steps, m)
		}
	}
	if len(steps) == 0 {
		return
	}
	slices.SortFunc(steps, func(a, b *mark) int {
		return cmp.Or(cmp.Compare(a.Holder, b.Holder), cmp.Compare(a.Other, b.Other), cmp.Compare(a.Since, b.Since))
	})
	repeated := j.marked(func(m *mark) bool { return m.Kind == markShared })
	alone := j.Seen.exact().Subtract(repeated)
	for len(steps) > 0 {
		first, n := steps[0], 1
		for n < len(steps) && steps[n].Holder == first.Holder && steps[n].Other == first.Other && steps[n].Since <= steps[n-1].Since+1 &&
			!alone.Overlaps(steps[n-1].Ranges.Hull().Hull(steps[n].Ranges.Hull())) {
			n++
		}
		if (steps[n-1].Since-first.Since-1)*sharedStep >= 2*j.skew(j.stream) && n > 2 {
			for _, m := range steps[:n] {
				j.claim(claim{kind: schema.ConcurrentOwners, severity: schema.Warning, cause: m.Cause, holder: m.Holder}, m, m.Ranges)
			}
		}
		steps = steps[n:]
	}
}

func describeConcurrent(d *draft) string {
	if d.cause == causeZombie {
		return fmt.Sprintf("%s was still working on %s after %s had taken the partition over.", names(d.holders), d.ranges, names(d.others))
	}
	return fmt.Sprintf("%s and %s both consumed the partition, and both worked on %s.", names(d.holders), names(d.others), d.ranges)
}

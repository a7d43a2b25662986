package sweep

import (
	"slices"
	"sort"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/schema"
)

// Trail answers how low a holder has been since some moment. Both fields
// ascend. Old steps are merged, which can only make an answer lower.
type Trail []step

type step struct {
	At  int64
	Low uint64
}

func (s *step) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list, "At", &s.At, "Low", &s.Low)
}

const maxSteps = 32

func (t Trail) LowestSince(at int64) (low uint64, found bool) {
	i := sort.Search(len(t), func(i int) bool { return t[i].At >= at })
	if i == len(t) {
		return schema.MaxEnd, false
	}
	return t[i].Low, true
}

func (t Trail) Add(at int64, low uint64) Trail {
	next := step{at, low}
	if low, found := t.LowestSince(next.At); found && low <= next.Low {
		return t
	}
	t = slices.DeleteFunc(t, func(s step) bool { return s.At <= next.At && s.Low >= next.Low })
	t = slices.Insert(t, sort.Search(len(t), func(i int) bool { return t[i].At > next.At }), next)
	if len(t) <= maxSteps {
		return t
	}
	// Merge where it widens an answer least, relative to that answer's distance from the head.
	head := t[len(t)-1].Low
	waste := func(i int) float64 { return float64(t[i+2].Low-t[i].Low) / float64(head-t[i+1].Low) }
	best := 0
	for i := range len(t) - 2 {
		if waste(i) < waste(best) {
			best = i
		}
	}
	t[best+1].Low = t[best].Low
	return slices.Delete(t, best, best+1)
}

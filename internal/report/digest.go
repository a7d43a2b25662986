package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	// shown bounds every list of examples.
	shown = 10
	// shownRanges bounds the ranges of an example.
	shownRanges = 20
	proseLength = 1000
)

// Digest counts findings, and shows the worst few.
type Digest struct {
	Findings   int `json:"findings"`
	Critical   int `json:"critical"`
	Warning    int `json:"warning"`
	Info       int `json:"info"`
	Groups     int `json:"groups"`
	Partitions int `json:"partitions"`
	// Records is summed over the findings, and stops at 2^64-1.
	Records  uint64    `json:"records,string"`
	Examples []Example `json:"examples"`
}

// Example is the worst finding of one kind, severity and state in one group. It has only the first of its ranges.
type Example struct {
	schema.Finding
	// Similar counts the others that it stands for.
	Similar int `json:"similar"`
}

// Summarize makes one pass over the findings. One bug on many partitions takes one example, and leaves room for the next bug.
func Summarize(findings []schema.Finding) Digest { return digest(findings, true) }

// list is Summarize, but gives each finding an example of its own where there is room.
func list(findings []schema.Finding) Digest { return digest(findings, len(findings) > shown) }

func digest(findings []schema.Finding, fold bool) Digest {
	type likeness struct {
		id, cluster, group string
		kind               schema.Kind
		severity           schema.Severity
		state              schema.State
	}
	d := Digest{Findings: len(findings), Examples: []Example{}}
	alike, groups, partitions := map[likeness]*Example{}, map[[2]string]bool{}, map[schema.Stream]bool{}
	severities := map[schema.Severity]int{}
	for i := range findings {
		f := &findings[i]
		severities[f.Severity]++
		groups[[2]string{f.Cluster, f.Group}], partitions[f.Stream] = true, true
		d.Records += min(f.Records, math.MaxUint64-d.Records)
		key := likeness{id: f.ID}
		if fold {
			key = likeness{"", f.Cluster, f.Group, f.Kind, f.Severity, f.State}
		}
		e := alike[key]
		if e == nil {
			alike[key] = &Example{Finding: *f}
			continue
		}
		e.Similar++
		if worstFirst(f, &e.Finding) < 0 {
			e.Finding = *f
		}
	}
	d.Critical, d.Warning, d.Info = severities[schema.Critical], severities[schema.Warning], severities[schema.Info]
	d.Groups, d.Partitions = len(groups), len(partitions)
	for _, e := range alike {
		e.Ranges = e.Ranges[:min(len(e.Ranges), shownRanges)]
		d.Examples = keepFirst(d.Examples, *e, func(a, b Example) int { return worstFirst(&a.Finding, &b.Finding) })
	}
	return d
}

func worstFirst(a, b *schema.Finding) int {
	return cmp.Or(slices.Index(schema.States, a.State)-slices.Index(schema.States, b.State), b.Severity.Rank()-a.Severity.Rank(),
		cmp.Compare(b.Records, a.Records), a.Compare(b.Stream), cmp.Compare(a.ID, b.ID))
}

// keepFirst adds to a sorted list that never grows beyond shown.
func keepFirst[T any](list []T, item T, order func(a, b T) int) []T {
	at, _ := slices.BinarySearchFunc(list, item, order)
	if at == shown {
		return list
	}
	list = slices.Insert(list, at, item)
	return list[:min(len(list), shown)]
}

// Extent says how much the findings cover.
func (d Digest) Extent() string {
	return fmt.Sprintf("%s on %s, %s", render.Quantity(d.Findings, "finding"), render.Quantity(d.Partitions, "partition"), render.Quantity(d.Records, "record"))
}

// Unshown counts the findings that no example stands for.
func (d Digest) Unshown() int {
	left := d.Findings
	for _, e := range d.Examples {
		left -= 1 + e.Similar
	}
	return left
}

// Place names the example's group and partition.
func (e Example) Place() string { return render.Place(e.Stream) }

// Story is its summary, and Remedy its advice, fit for a terminal or a message.
func (e Example) Story() string  { return render.Clip(e.Summary, proseLength) }
func (e Example) Remedy() string { return render.Clip(e.Advice, proseLength) }

package simulator

import (
	"fmt"
	"slices"
	"strings"

	"github.com/commitaudit/commitaudit/schema"
)

// commitKinds are the kinds that every history's truth covers.
var commitKinds = []schema.Kind{schema.EarlyCommit, schema.Lost, schema.Duplicate, schema.BlindSpot}

// widestFinding is more offsets than any history has.
const widestFinding = 1 << 12

// Diff returns "" if the findings name the truth and nothing that it rules out, and otherwise one line
// for each disagreement. It ignores retracted findings, other groups, and kinds
// that the simulator does not judge.
func (h History) Diff(findings []schema.Finding) string {
	expected := map[Verdict]schema.Cause{}
	for _, v := range h.Truth {
		expected[v.withoutCause()] = v.Cause
	}
	problems := complaints{}
	// named has no state in its keys, since a record may appear only once under a kind.
	named, found := map[Verdict]bool{}, map[Verdict]bool{}
	groups := h.Groups()
	for _, f := range findings {
		if !slices.Contains(groups, f.Group) || f.State == schema.Retracted || !slices.Contains(h.kinds, f.Kind) {
			continue
		}
		for _, r := range f.Ranges {
			v := Verdict{Kind: f.Kind, State: f.State, Stream: f.Stream}
			if r.Empty() || r.Len() > widestFinding {
				problems.add("impossible range in", v, r)
				continue
			}
			for v.Offset = r.Start; v.Offset < r.End; v.Offset++ {
				cause, wanted := expected[v]
				record := Verdict{Kind: v.Kind, Stream: v.Stream, Offset: v.Offset}
				switch {
				case named[record]:
					problems.addRecord("named twice:", v)
				case h.tolerated[v] == schema.Probable && f.Confidence == schema.Confirmed:
					problems.addRecord("denied by the ledger, yet confirmed as", v)
				case !wanted && h.tolerated[v] == "":
					problems.addRecord("extra", v)
				case cause != "" && cause != f.Cause:
					problems.addRecord(fmt.Sprintf("cause %q instead of %q for", f.Cause, cause), v)
				}
				if h.tolerated == nil && f.Kind == schema.Lost && f.State == schema.Open && f.Confidence == schema.Confirmed && h.disposed(v) {
					problems.addRecord("disposed of, yet confirmed as", v)
				}
				named[record], found[v] = true, true
			}
		}
		if len(f.Ranges) == 0 {
			problems.add("no records in", Verdict{Kind: f.Kind, State: f.State, Stream: f.Stream}, schema.Range{})
		}
	}
	for _, v := range h.Truth {
		if !found[v.withoutCause()] {
			problems.addRecord("missing", v)
		}
	}
	if len(problems) == 0 {
		return ""
	}
	return fmt.Sprintf("seed %d:\n%s", h.Seed, problems)
}

func (v Verdict) withoutCause() Verdict {
	v.Cause = ""
	return v
}

// disposed asks the ledger, which knows the attempts that were never exported too.
func (h History) disposed(v Verdict) bool {
	return slices.ContainsFunc(h.partitions, func(p *partition) bool {
		return p.stream == v.Stream && slices.ContainsFunc(p.accounts[v.Offset], (*span).disposes)
	})
}

// complaints gathers the offsets that the same thing is said of.
type complaints map[string][]schema.Range

func (c complaints) add(what string, v Verdict, r schema.Range) {
	heading := fmt.Sprintf("%s %s (%s) on %s/%s/%d", what, v.Kind, v.State, v.Stream.Cluster, v.Stream.Topic, v.Stream.Partition)
	c[heading] = append(c[heading], r)
}

func (c complaints) addRecord(what string, v Verdict) {
	c.add(what, v, schema.Range{Start: v.Offset, End: v.Offset + 1})
}

func (c complaints) String() string {
	var lines []string
	for heading, ranges := range c {
		lines = append(lines, fmt.Sprintf("  %s: %s\n", heading, spell(schema.Normalize(slices.Clone(ranges)))))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// spell lists every range, where Ranges.String stops at a few.
func spell(set schema.Ranges) string {
	parts := make([]string, len(set))
	for i, r := range set {
		parts[i] = r.String()
	}
	return strings.Join(parts, ", ")
}

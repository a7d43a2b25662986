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

// A mistake is one disagreement between an audit and the truth, about one record.
type mistake struct {
	what string
	// Verdict has the cause that the audit gave, if it gave one.
	Verdict
}

const (
	missing        = "missing"
	extra          = "extra"
	namedTwice     = "named twice:"
	wrongCause     = "wrong cause of"
	falseCertainty = "denied by the ledger, yet confirmed as"
	silentLoss     = "in no finding, and not unknown in the coverage:"
	badRange       = "impossible range in"
)

// Diff returns a line for each way in which some findings disagree with the truth, apart from the KnownFaults.
// It ignores retracted findings, other groups, and kinds that the simulator does not judge.
func (h History) Diff(findings []schema.Finding) string {
	diff, _ := h.explain(h.mistakes(findings))
	return diff
}

// Compare is Diff that also looks for silent losses, and names the KnownFaults that showed.
func (h History) Compare(findings []schema.Finding, coverage []schema.Coverage) (diff string, known []string) {
	all := h.mistakes(findings)
	for _, p := range h.partitions {
		all = append(all, h.silentLosses(p, findings, coverage)...)
	}
	return h.explain(all)
}

func (h History) explain(mistakes []mistake) (diff string, known []string) {
	problems := complaints{}
	for _, m := range mistakes {
		i := slices.IndexFunc(KnownFaults, func(f KnownFault) bool { return f.explains(h, m) })
		if i < 0 {
			problems.add(m.what, m.Verdict)
		} else if !slices.Contains(known, KnownFaults[i].Name) {
			known = append(known, KnownFaults[i].Name)
		}
	}
	if len(problems) == 0 {
		return "", known
	}
	return fmt.Sprintf("%s:\n%s", h.Group, problems), known
}

func (h History) mistakes(findings []schema.Finding) (all []mistake) {
	expected := map[Verdict]schema.Cause{}
	for _, v := range h.Truth {
		expected[v.withoutCause()] = v.Cause
	}
	// named has no state in its keys, since a record may appear only once under a kind.
	named, found := map[Verdict]bool{}, map[Verdict]bool{}
	groups := h.Groups()
	for _, f := range findings {
		if !slices.Contains(groups, f.Group) || f.State == schema.Retracted || !slices.Contains(h.kinds, f.Kind) {
			continue
		}
		v := Verdict{Kind: f.Kind, State: f.State, Stream: f.Stream}
		blame := func(what string) {
			all = append(all, mistake{what, Verdict{v.Kind, v.State, v.Stream, v.Offset, f.Cause}})
		}
		if len(f.Ranges) == 0 || slices.ContainsFunc(f.Ranges, func(r schema.Range) bool { return r.Empty() || r.Len() > widestFinding }) {
			blame(badRange)
			continue
		}
		for _, r := range f.Ranges {
			for v.Offset = r.Start; v.Offset < r.End; v.Offset++ {
				cause, wanted := expected[v]
				record := Verdict{Kind: v.Kind, Stream: v.Stream, Offset: v.Offset}
				switch {
				case named[record]:
					blame(namedTwice)
				case h.tolerated[v] == schema.Probable && f.Confidence == schema.Confirmed:
					blame(falseCertainty)
				case !wanted && h.tolerated[v] == "":
					blame(extra)
				case cause != "" && cause != f.Cause:
					blame(wrongCause)
				}
				named[record], found[v] = true, true
			}
		}
	}
	for _, v := range h.Truth {
		if !found[v.withoutCause()] {
			all = append(all, mistake{missing, v})
		}
	}
	return all
}

// silentLosses finds the records that the group has committed and never disposed of, and that an audit passes over.
func (h History) silentLosses(p *partition, findings []schema.Finding, coverage []schema.Coverage) (all []mistake) {
	var named schema.Ranges
	var pending uint64
	for _, f := range findings {
		if f.Stream == p.stream && f.State == schema.Open && (f.Kind == schema.Lost || f.Kind == schema.BlindSpot) {
			named = named.Union(f.Ranges)
		}
	}
	for _, c := range coverage {
		if c.Stream == p.stream {
			named, pending = named.Union(c.UnverifiedRanges).Union(c.InDoubtRanges), c.Pending
		}
	}
	var audited bool
	var lastCommit uint64
	for _, c := range p.commits {
		lastCommit = either(c.exported, c.offset, lastCommit)
	}
	for _, offset := range p.records {
		// The audit begins at the first record that a span names.
		seen := first(p.accounts[offset], func(s *span) bool { return s.exported }) != nil
		audited = audited || seen
		disposed := first(p.accounts[offset], func(s *span) bool { return s.op == schema.OpProcess && s.outcome.Disposes() && s.took() }) != nil
		switch {
		case !audited || disposed || offset >= p.committed || named.Contains(offset):
		// Where no span shows the commit, a record that was seen must count as pending, and no audit knows of any other.
		case offset >= lastCommit && !seen:
		case offset >= lastCommit && pending > 0:
			pending--
		default:
			all = append(all, mistake{silentLoss, p.verdict(schema.Lost, offset)})
		}
	}
	return all
}

func (v Verdict) withoutCause() Verdict {
	v.Cause = ""
	return v
}

// complaints gathers the offsets that the same thing is said of.
type complaints map[string][]schema.Range

func (c complaints) add(what string, v Verdict) {
	heading := fmt.Sprintf("%s %s (%s) on %s/%d", what, v.Kind, strings.TrimSpace(fmt.Sprint(v.State, " ", v.Cause)), v.Stream.Topic, v.Stream.Partition)
	c[heading] = append(c[heading], schema.Range{Start: v.Offset, End: v.Offset + 1})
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

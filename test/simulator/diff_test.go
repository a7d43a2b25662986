package simulator

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
)

func findingsOf(h History) []schema.Finding {
	var findings []schema.Finding
	for _, v := range h.Truth {
		findings = append(findings, schema.Finding{
			Kind: v.Kind, State: v.State, Cause: v.Cause, Stream: v.Stream, Confidence: schema.Probable,
			Ranges: rangesOf([]uint64{v.Offset}),
		})
	}
	return findings
}

func TestDiffAcceptsTheTruth(t *testing.T) {
	for i, h := range sample()[1:300] {
		retracted := schema.Finding{Kind: schema.Lost, State: schema.Retracted, Stream: h.partitions[0].stream, Ranges: rangesOf([]uint64{1})}
		require.Empty(t, h.Diff(slices.Concat(findingsOf(h), findingsOf(sample()[i]), []schema.Finding{retracted})))
	}
}

func TestDiffCatchesEachMistake(t *testing.T) {
	anyVerdict := func(History, Verdict) bool { return true }
	for _, c := range []struct {
		want  string
		where func(History, Verdict) bool
		// spoil returns what takes the place of a right finding.
		spoil func(schema.Finding) []schema.Finding
	}{
		{"missing", anyVerdict, func(schema.Finding) []schema.Finding { return nil }},
		{"named twice", anyVerdict, func(f schema.Finding) []schema.Finding { return []schema.Finding{f, f} }},
		{"extra", anyVerdict, func(f schema.Finding) []schema.Finding {
			f.Ranges = append(f.Ranges, schema.Range{Start: schema.MaxEnd - 1, End: schema.MaxEnd})
			return []schema.Finding{f}
		}},
		{"(resolved)", anyVerdict, func(f schema.Finding) []schema.Finding {
			f.State = schema.Resolved
			return []schema.Finding{f}
		}},
		{"impossible range", anyVerdict, func(f schema.Finding) []schema.Finding {
			f.Ranges[0].End = schema.MaxEnd
			return []schema.Finding{f}
		}},
		{"wrong cause", func(_ History, v Verdict) bool { return v.Cause == causeCrash }, func(f schema.Finding) []schema.Finding {
			f.Cause = causeRebalance
			return []schema.Finding{f}
		}},
		{"yet confirmed", func(h History, v Verdict) bool {
			return v.Kind == schema.Lost && v.State == schema.Open && h.tolerated[v] == schema.Probable
		}, func(f schema.Finding) []schema.Finding {
			f.Confidence = schema.Confirmed
			return []schema.Finding{f}
		}},
	} {
		t.Run(c.want, func(t *testing.T) {
			for _, h := range sample() {
				if i := slices.IndexFunc(h.Truth, func(v Verdict) bool { return c.where(h, v) }); i >= 0 {
					findings := findingsOf(h)
					assert.Contains(t, h.Diff(slices.Replace(findings, i, i+1, c.spoil(findings[i])...)), c.want)
					return
				}
			}
			t.Error("no history has such a verdict")
		})
	}
}

func TestCompareCatchesASilentLoss(t *testing.T) {
	h := enact("A; poll 0 3; commit 3; B; poll 0 3; ok 0 2").truth().history(0)
	stream, record := h.partitions[0].stream, rangesOf([]uint64{2})
	diff, _ := h.Compare(nil, []schema.Coverage{{Pending: 1}})
	assert.Contains(t, diff, silentLoss)
	diff, _ = h.Compare(nil, []schema.Coverage{{UnverifiedRanges: record}})
	assert.Empty(t, diff)
	diff, _ = h.Compare([]schema.Finding{{Kind: schema.BlindSpot, State: schema.Open, Confidence: schema.Probable, Stream: stream, Ranges: record}}, nil)
	assert.Empty(t, diff)
}

package otlp

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/schema"
)

func TestAbsurdSpanLeavesOtherVerdictsAlone(t *testing.T) {
	const now = 1798e15
	loss := []*tracepb.Span{
		timed(attempt(schema.AttrOutcome, "failed"), now, now+10),
		timed(consumerSpan("settle", schema.AttrCommitOffset, 8), now+20, now+30),
	}
	verdicts := func(spans ...*tracepb.Span) (all []string) {
		batch, _ := decodeBoth(t, fromWorker(spans...))
		for _, f := range analyzers.Check(analyzers.Config{}, batch).Findings() {
			if f.Partition == testStream.Partition {
				all = append(all, fmt.Sprintf("%s %s %s", f.Kind, f.Confidence, f.Ranges))
			}
		}
		return all
	}
	want := verdicts(loss...)
	require.Len(t, want, 1, "findings without it")
	elsewhere := func(pairs ...any) *tracepb.Span { return attempt(append(pairs, schema.AttrPartition, 9)...) }
	for name, absurd := range map[string]*tracepb.Span{
		"1970":          timed(elsewhere(), 1, 2),
		"2262":          timed(elsewhere(), math.MaxInt64, math.MaxInt64),
		"all of time":   timed(elsewhere(), 1, math.MaxInt64),
		"no start":      timed(elsewhere(), 0, now+1e12),
		"no end":        timed(elsewhere(), now+1e12, math.MaxUint64),
		"last offset":   timed(elsewhere(schema.AttrOffset, math.MaxInt64), now, now),
		"all offsets":   timed(elsewhere(schema.AttrOffsets, []any{0, math.MaxInt64}), now, now),
		"absurd origin": timed(elsewhere(slices.Concat(fromOrigin, []any{schema.AttrOriginOffset, math.MaxInt64})...), now, now),
	} {
		t.Run(name, func(t *testing.T) {
			capped(t, 50, func() { require.Equal(t, want, verdicts(append(loss, absurd)...), "findings") })
		})
	}
	for _, nearby := range []*tracepb.Span{timed(elsewhere(), 0, now+1e9), timed(elsewhere(), 0, 0)} {
		require.Equal(t, []string{"blind_spot probable 7"}, verdicts(append(loss, nearby)...), "where it may be the missing attempt")
	}
}

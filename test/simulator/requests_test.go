package simulator

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
)

func TestEveryArrivalOrderCarriesTheSameSpans(t *testing.T) {
	resends, inversions := 0, 0
	for _, h := range sample()[:200] {
		var ordered map[*span]bool
		for arrival := range uint64(4) {
			sent, lastSeq := map[*span]bool{}, map[*process]uint64{}
			for _, r := range h.Requests(arrival) {
				for _, s := range r.spans {
					switch {
					case !s.exported, arrival == 0 && s.seq <= lastSeq[s.process]:
						t.Fatalf("seed %d, arrival %d: span %d is out of place", h.Seed, arrival, s.index)
					case sent[s]:
						resends++
					case s.seq < lastSeq[s.process]:
						inversions++
					}
					sent[s], lastSeq[s.process] = true, s.seq
				}
			}
			if arrival == 0 {
				ordered = sent
			} else if !maps.Equal(sent, ordered) {
				t.Fatalf("seed %d, arrival %d: %d spans, want %d", h.Seed, arrival, len(sent), len(ordered))
			}
		}
	}
	assert.Positive(t, resends)
	assert.Positive(t, inversions)
}

func TestSpansHaveUniqueIDsAndUseEverySpelling(t *testing.T) {
	ids, spellings := map[string]bool{}, map[string]bool{}
	for _, h := range sample()[:200] {
		for _, r := range h.Requests(0) {
			for _, resource := range r.traces().GetResourceSpans() {
				attributes := resource.GetResource().GetAttributes()
				spellings["run id "+strconv.FormatBool(attributes[len(attributes)-1].GetKey() == schema.AttrRun)] = true
				for _, s := range resource.GetScopeSpans()[0].GetSpans() {
					require.False(t, ids[string(s.GetSpanId())], "seed %d repeats span id %x", h.Seed, s.GetSpanId())
					ids[string(s.GetSpanId())] = true
					spellings["seq "+strconv.FormatBool(s.GetAttributes()[0].GetKey() == schema.AttrSeq)] = true
					for _, a := range s.GetAttributes() {
						spellings[s.GetName()+" "+a.GetKey()] = true
						spellings[s.GetName()+" "+a.GetValue().GetStringValue()] = true
					}
				}
			}
		}
	}
	missing := slices.DeleteFunc([]string{
		"run id true", "run id false", "seq true", "seq false", "release commitaudit.position", "close commitaudit.event",
		"process messaging.kafka.offset", "process commitaudit.offsets", "commit messaging.kafka.offset", "commit commitaudit.commit.offset",
		"process ok", "process filtered", "process dead_lettered", "process deferred", "process failed", "process rolled_back",
		"commit ok", "commit failed", "commit rolled_back",
	}, func(spelling string) bool { return spellings[spelling] })
	assert.Empty(t, missing, "spellings that no span has")
}

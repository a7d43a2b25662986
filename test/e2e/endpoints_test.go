package e2e

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/rig"
)

// exported counts, for each record, the spans of one operation that name it. A resent span counts once.
func exported(tap *rig.Tap, operation string) map[record]int {
	counts, seen := map[record]int{}, map[string]bool{}
	for _, span := range tap.Spans() {
		id := span.TraceID().String() + span.SpanID().String()
		offsets, found := span.Attributes().Get(schema.AttrOffsets)
		if seen[id] || !found || rig.Attribute(span, schema.AttrOperation) != operation {
			continue
		}
		seen[id] = true
		partition, _ := strconv.Atoi(rig.Attribute(span, schema.AttrPartition))
		for pair := range slices.Chunk(offsets.Slice().AsRaw(), 2) {
			for r := range between(int32(partition), uint64(pair[0].(int64)), uint64(pair[1].(int64))) {
				counts[r]++
			}
		}
	}
	return counts
}

// refusingEndpoint takes no evidence, so a consumer that is killed takes all of its own with it.
func refusingEndpoint(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

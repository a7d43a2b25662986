package otlp

import (
	"testing"

	"github.com/commitaudit/commitaudit/schema"
)

func TestTheEndOfAKilledInstanceIsPresence(t *testing.T) {
	batch, tally := decodeBoth(t, fromWorker(
		consumerSpan(nil, schema.AttrEvent, schema.EventRunning, schema.AttrTopic, "orders", schema.AttrPartition, "3", schema.AttrOffsets, []any{7, 9, 2, 3}),
		consumerSpan(nil, schema.AttrEvent, schema.EventRunning, schema.AttrOffsets, []any{9, 7}),
		consumerSpan(nil, schema.AttrEvent, schema.EventRunning),
		consumerSpan(nil, schema.AttrEvent, schema.EventKilled),
	))
	equal(t, "rejected", tally.Rejected, 1)
	equal(t, "chunks", len(batch.Chunks), 0)
	again, _ := imported(t, exported(t, batch))
	for _, p := range []schema.Presence{batch.Presence[0], again.Presence[0]} {
		equal(t, "killed and closed", [2]bool{p.Killed, p.Closed}, [2]bool{true, false})
		equal(t, "running", p.Running, []schema.Running{{Topic: "orders", Partition: 3, Offsets: schema.Ranges{{Start: 2, End: 3}, {Start: 7, End: 9}}}, {}})
	}
}

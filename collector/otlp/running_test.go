package otlp

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
)

func TestTheEndOfAKilledInstanceIsPresence(t *testing.T) {
	batch, tally := decodeBoth(t, fromWorker(
		consumerSpan(nil, schema.AttrEvent, schema.EventRunning, schema.AttrTopic, "orders", schema.AttrPartition, "3", schema.AttrOffsets, []any{7, 9, 2, 3}),
		consumerSpan(nil, schema.AttrEvent, schema.EventRunning, schema.AttrOffsets, []any{9, 7}),
		consumerSpan(nil, schema.AttrEvent, schema.EventRunning),
		consumerSpan(nil, schema.AttrEvent, schema.EventKilled),
	))
	require.EqualValues(t, 1, tally.Rejected)
	require.Empty(t, batch.Chunks)
	again, _ := imported(t, exported(t, batch))
	for _, p := range []schema.Presence{batch.Presence[0], again.Presence[0]} {
		require.Equal(t, [2]bool{true, false}, [2]bool{p.Killed, p.Closed}, "killed and closed")
		require.Equal(t, []schema.Running{{Topic: "orders", Partition: 3, Offsets: schema.Ranges{{Start: 2, End: 3}, {Start: 7, End: 9}}}, {}}, p.Running)
	}
}

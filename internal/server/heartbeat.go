package server

import (
	"context"
	"time"

	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/internal/wait"
)

// firstRetry is how long OpenTelemetry's senders wait after a refusal.
const firstRetry = 5 * time.Second

// sendHeartbeats gives a shard heartbeats, except while senders whom the receiver has turned away are still to come back.
// It tells stored whether the shard takes inserts.
func sendHeartbeats(ctx context.Context, receiver *otlp.Receiver, shard *store.Store, stored func(bool)) {
	var refused, failed int64
	var refusedAt time.Time
	for delay := time.Duration(0); wait.For(ctx, delay); delay = store.HeartbeatInterval {
		counts := receiver.Refusals()
		if total := counts[otlp.Busy] + counts[otlp.StoreFailed]; total != refused {
			refused, refusedAt = total, time.Now()
		}
		if counts[otlp.StoreFailed] != failed {
			failed = counts[otlp.StoreFailed]
			stored(false)
		} else if time.Since(refusedAt) >= firstRetry {
			stored(shard.Heartbeat(ctx) == nil)
		}
	}
}

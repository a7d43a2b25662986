package store

import (
	"context"
	"time"
)

// HeartbeatInterval is how often a receiver that works gives a heartbeat.
const HeartbeatInterval = time.Second

// heartbeatBit is set in the ops of a receipt whose insert carried a heartbeat.
const heartbeatBit = 1

// Heartbeat shows the analysis, in any process, that spans can get in. It takes their way,
// so it fails or waits whenever they do, and it shares their insert when there is one.
func (s *Store) Heartbeat(ctx context.Context) error {
	return s.await(ctx, nil, []*row{{kind: kindReceipt, ops: heartbeatBit}})
}

// followHeartbeats follows the heartbeats among the rows of a read, which ends at now.
// A store that has never had a receiver waits for none.
func (in *Inbox) followHeartbeats(now time.Time) (last int64) {
	last, in.WithoutHeartbeat = in.Cursor.Heartbeat, 0
	until := func(at int64) {
		if last != 0 {
			in.WithoutHeartbeat = max(in.WithoutHeartbeat, time.Duration(at-last))
		}
	}
	for _, r := range in.latest {
		if r.kind == kindReceipt && r.ops&heartbeatBit != 0 {
			until(r.arrived)
			last = max(last, r.arrived)
		}
	}
	until(now.UnixNano())
	// The server's clock may have been set back.
	return min(last, now.UnixNano())
}

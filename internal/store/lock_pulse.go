package store

import (
	"context"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

const (
	// lockSilence is how long a holder trusts its lock after its last beat. Others wait longer, for pulseAbsence.
	lockSilence  = 20 * time.Second
	pulseAbsence = 25 * time.Second
	// pulseChecks is the longest gap between two checks of one absence.
	pulseChecks = 5 * time.Second
	beatRetry   = 50 * time.Millisecond
)

// pulse is a short query that a lock's holder runs again and again. The lock alone would
// outlive a frozen process, or a machine that has vanished without closing its connections.
type pulse struct {
	server replica
	lock   string
	id     clickhouse.QueryOption
}

type absence struct{ since, checked time.Time }

func (p pulse) run(ctx context.Context, query string) error {
	return p.server.locks.Exec(clickhouse.Context(ctx, p.id, clickhouse.WithSettings(clickhouse.Settings{"replace_running_query": 0})), query)
}

// beat calls beaten after each beat, until ctx ends.
func (p pulse) beat(ctx context.Context, beaten func()) {
	for ctx.Err() == nil {
		if p.run(ctx, "SELECT sleep(2)") == nil {
			beaten()
		} else if ctx.Err() == nil {
			time.Sleep(beatRetry)
		}
	}
}

// stopped is true once repeated calls have found no beat for so long that the holder has given up, if it still runs.
func (p pulse) stopped(ctx context.Context) bool {
	last, known := p.server.pulseless.LoadAndDelete(p.lock)
	if p.run(ctx, "SELECT 1") != nil {
		return false
	}
	now := time.Now()
	absent := absence{now, now}
	if known && now.Sub(last.(absence).checked) < pulseChecks {
		absent.since = last.(absence).since
	}
	if now.Sub(absent.since) >= pulseAbsence {
		return true
	}
	p.server.pulseless.Store(p.lock, absent)
	return false
}

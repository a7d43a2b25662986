package store

import (
	"context"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

const (
	// lockSilence is how long a holder trusts its lock after its last check. Others wait longer, for checkAbsence.
	lockSilence  = 20 * time.Second
	checkAbsence = 25 * time.Second
	// absenceLooks is the longest time between two looks at one absence.
	absenceLooks = 5 * time.Second
	checkRetry   = 50 * time.Millisecond
)

// lockCheck is a short query that a lock's holder runs again and again. The lock alone would
// outlive a frozen process, or a machine that has vanished without closing its connections.
type lockCheck struct {
	server replica
	lock   string
	id     clickhouse.QueryOption
}

type absence struct{ since, seen time.Time }

func (c lockCheck) run(ctx context.Context, query string) error {
	return c.server.locks.Exec(clickhouse.Context(ctx, c.id, clickhouse.WithSettings(clickhouse.Settings{"replace_running_query": 0})), query)
}

// repeat calls passed after each check, until ctx ends.
func (c lockCheck) repeat(ctx context.Context, passed func()) {
	for ctx.Err() == nil {
		if c.run(ctx, "SELECT sleep(2)") == nil {
			passed()
		} else if ctx.Err() == nil {
			time.Sleep(checkRetry)
		}
	}
}

// stopped is true once repeated calls have found no check for so long that the holder has given up, if it still runs.
func (c lockCheck) stopped(ctx context.Context) bool {
	last, known := c.server.absences.LoadAndDelete(c.lock)
	if c.run(ctx, "SELECT 1") != nil {
		return false
	}
	now := time.Now()
	absent := absence{now, now}
	if known && now.Sub(last.(absence).seen) < absenceLooks {
		absent.since = last.(absence).since
	}
	if now.Sub(absent.since) >= checkAbsence {
		return true
	}
	c.server.absences.Store(c.lock, absent)
	return false
}

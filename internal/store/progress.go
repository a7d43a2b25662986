package store

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
)

// SaveProgress stores rollups. Their exposures replace those of earlier calls.
func (s *Store) SaveProgress(ctx context.Context, rows []schema.Progress) error {
	if len(rows) == 0 {
		return nil
	}
	// The server's clock orders the revisions, whichever process has the turn.
	now, err := s.Now(ctx)
	if err == nil {
		err = s.saveSteps(ctx, rows, uint64(now.UnixMilli()))
	}
	if err == nil {
		err = s.saveActivity(ctx, rows, now)
	}
	if err != nil {
		return fmt.Errorf("store the rollups: %w", err)
	}
	return nil
}

func (s *Store) saveSteps(ctx context.Context, rows []schema.Progress, revision uint64) error {
	const into = "progress (cluster, `group`, topic, partition, broker, instance, host, at, polled, done, committed, log_end," +
		" attempts, attempts_us, longest_attempt_us, commits, commits_us, longest_commit_us, exposure)"
	micros := func(d time.Duration) uint64 { return uint64(max(d.Microseconds(), 0)) }
	return s.insert(ctx, into, func(batch driver.Batch) error {
		unmeasured := []any{uint64(0), uint64(0), uint64(0)}
		for i := range rows {
			r, exposure := &rows[i], unmeasured
			if r.Measured {
				exposure = []any{revision, r.Undone, r.Uncommitted}
			}
			err := batch.Append(r.Stream.Cluster, r.Stream.Group, r.Stream.Topic, r.Stream.Partition, r.Broker, r.Instance, r.Host,
				dateTime(r.At), r.Polled, r.Done, r.Committed, r.LogEnd,
				r.Attempts.Count, micros(r.Attempts.Total), micros(r.Attempts.Longest),
				r.Commits.Count, micros(r.Commits.Total), micros(r.Commits.Longest), exposure)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) saveActivity(ctx context.Context, rows []schema.Progress, now time.Time) error {
	type activity struct{ spanAt, commitAt int64 }
	groups := map[[2]string]activity{}
	for i := range rows {
		r := &rows[i]
		// A clock that runs ahead must not vouch for the future.
		name, at := [2]string{r.Stream.Cluster, r.Stream.Group}, min(r.At, now.UnixNano())
		last := groups[name]
		if !r.Broker {
			last.spanAt = max(last.spanAt, at)
		} else if r.Commits.Count > 0 {
			last.commitAt = max(last.commitAt, at)
		}
		groups[name] = last
	}
	return s.insert(ctx, "group_activity (cluster, `group`, span_at, commit_at)", func(batch driver.Batch) error {
		for name, last := range groups {
			if err := batch.Append(name[0], name[1], dateTime(last.spanAt), dateTime(last.commitAt)); err != nil {
				return err
			}
		}
		return nil
	})
}

// dateTime keeps a wild timestamp within what a DateTime column takes.
func dateTime(nanos int64) time.Time {
	return time.Unix(min(max(nanos/int64(time.Second), 0), math.MaxInt32), 0)
}

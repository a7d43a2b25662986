package store

import (
	"context"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// LockNotifications makes the caller the only sender of alerts and reports, as Lock does for the analysis.
func (s *Store) LockNotifications(ctx context.Context) (held context.Context, release func(), err error) {
	return s.lock(ctx, "notification")
}

// FindingsVersion changes whenever a finding or an acknowledgement does, and seldom otherwise.
// It counts rows too, since an insert can become visible after a later one.
func (s *Store) FindingsVersion(ctx context.Context) (version string, err error) {
	err = s.conn.QueryRow(with(ctx, map[string]any{"max_threads": 1}), `SELECT toString((count(), max(updated_at),
		(SELECT (count(), max(updated_at)) FROM acknowledgements))) FROM finding_revisions`).Scan(&version)
	return version, err
}

// Notifications returns what was saved for a receiver, by subject.
func (s *Store) Notifications(ctx context.Context, receiver string) (map[string][]byte, error) {
	states := map[string][]byte{}
	err := s.each(ctx, func(rows driver.Rows) error {
		var subject string
		var state []byte
		err := rows.Scan(&subject, &state)
		states[subject] = state
		return err
	}, "SELECT subject, state FROM notifications FINAL WHERE receiver = ? AND state != ''", receiver)
	if err != nil {
		return nil, fmt.Errorf("read the state of notifications: %w", err)
	}
	return states, nil
}

// SaveNotifications replaces the state of some subjects. An empty state forgets one.
func (s *Store) SaveNotifications(ctx context.Context, receiver string, states map[string][]byte) error {
	if len(states) == 0 {
		return nil
	}
	return s.insert(ctx, "notifications (receiver, subject, state)", func(batch driver.Batch) error {
		for subject, state := range states {
			if err := batch.Append(receiver, subject, string(state)); err != nil {
				return err
			}
		}
		return nil
	})
}

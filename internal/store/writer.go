package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// insertTimeout bounds the time from a row's arrival stamp to its acknowledgement. The inbox relies on it.
	insertTimeout = 30 * time.Second
	// insertSpacing keeps a trickle of requests from making a part each.
	insertSpacing = 50 * time.Millisecond
	// lull is the pause in requests that ends the gathering of an insert, and maxGathering its longest.
	lull         = 10 * time.Millisecond
	maxGathering = 100 * time.Millisecond
	// fullInsert is the number of bytes that is worth an insert at once.
	fullInsert = 4 << 20
	maxQueued  = 128 << 20
)

var errBacklog = errors.New("ClickHouse is not keeping up with the evidence")

// writer shares one insert among the callers that arrive while another is under way.
type writer struct {
	mu sync.Mutex
	// next gathers rows. It is nil when no caller waits.
	next *sharedInsert
	// turn is held by the insert under way, and guards lastStart.
	turn      sync.Mutex
	lastStart time.Time
	running   sync.WaitGroup
}

type sharedInsert struct {
	rows  []row
	bytes int
	full  chan struct{}
	done  chan struct{}
	err   error
}

// Append returns once ClickHouse has the evidence on disk. After an error it may or may not be there, and can be sent again.
func (s *Store) Append(ctx context.Context, batch schema.Batch) error {
	rows, err := rowsOf(batch)
	if err != nil || len(rows) == 0 {
		return err
	}
	shared, err := s.enqueue(rows)
	if err != nil {
		return err
	}
	select {
	case <-shared.done:
		return shared.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Store) enqueue(rows []row) (*sharedInsert, error) {
	w := &s.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.next == nil {
		next := &sharedInsert{full: make(chan struct{}), done: make(chan struct{})}
		w.next = next
		w.running.Go(func() { s.flush(next) })
	}
	next, before := w.next, w.next.bytes
	if before > maxQueued {
		return nil, errBacklog
	}
	next.rows = append(next.rows, rows...)
	for i := range rows {
		const overhead = 256
		next.bytes += overhead + len(rows[i].timeline) + len(rows[i].ids) + len(rows[i].note)
	}
	if before < fullInsert && next.bytes >= fullInsert {
		close(next.full)
	}
	return next, nil
}

// flush outlives its callers: a consumer that dies just after sending still leaves its evidence.
func (s *Store) flush(shared *sharedInsert) {
	w := &s.writer
	w.turn.Lock()
	defer w.turn.Unlock()
	w.gather(shared)
	w.lastStart = time.Now()
	w.mu.Lock()
	w.next = nil
	w.mu.Unlock()

	if err := s.write(shared.rows); err != nil {
		shared.err = fmt.Errorf("store evidence: %w", err)
	}
	close(shared.done)
}

// gather waits out the spacing, and then for as long as requests keep coming: the
// senders that the last insert answered are about to return. An insert costs far more than a row.
func (w *writer) gather(shared *sharedInsert) {
	wait, deadline := max(time.Until(w.lastStart.Add(insertSpacing)), lull), time.Now().Add(maxGathering)
	for size := -1; time.Now().Before(deadline); wait = lull {
		w.mu.Lock()
		before := size
		size = shared.bytes
		w.mu.Unlock()
		if size == before {
			return
		}
		select {
		case <-shared.full:
			return
		case <-time.After(wait):
		}
	}
}

// write fills the inbox second, so that whatever it announces can be read from the evidence.
func (s *Store) write(rows []row) error {
	ctx, cancel := context.WithTimeout(context.Background(), insertTimeout)
	defer cancel()
	fill := func(more func(*row) []any) func(driver.Batch) error {
		return func(batch driver.Batch) error {
			for i := range rows {
				if err := batch.Append(rows[i].values(more(&rows[i])...)...); err != nil {
					return err
				}
			}
			return nil
		}
	}
	err := s.insert(ctx, "evidence ("+rowColumns+", stream, low, high, ops, ids)", fill(func(r *row) []any {
		return []any{r.key(), r.offsets.Start, r.offsets.End, r.ops, r.ids}
	}))
	if err != nil {
		return err
	}
	batch := []any{rand.Uint64()}
	if err := s.insert(ctx, "inbox ("+rowColumns+", batch)", fill(func(*row) []any { return batch })); err != nil {
		return err
	}
	return ctx.Err()
}

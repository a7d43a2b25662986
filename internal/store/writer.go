package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
	"unsafe"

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
	fullInsert = 8 << 20
	maxQueued  = 64 << 20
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
	handover  handover
}

type sharedInsert struct {
	chunks []schema.Chunk
	notes  []*row
	bytes  int
	full   chan struct{}
	done   chan struct{}
	err    error
}

// Append returns once ClickHouse has the evidence on disk. After an error it may or may not be there, and can be sent again.
// The caller must leave the events unchanged from then on.
func (s *Store) Append(ctx context.Context, batch schema.Batch) error {
	notes, err := noteRows(batch)
	if err != nil || batch.Empty() {
		return err
	}
	return s.await(ctx, batch.Chunks, notes)
}

// await joins the next insert, and waits for its end.
func (s *Store) await(ctx context.Context, chunks []schema.Chunk, notes []*row) error {
	shared, err := s.enqueue(chunks, notes)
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

func (s *Store) enqueue(chunks []schema.Chunk, notes []*row) (*sharedInsert, error) {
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
	next.chunks, next.notes = append(next.chunks, chunks...), append(next.notes, notes...)
	for i := range chunks {
		next.bytes += rowBytes + len(chunks[i].Events)*int(unsafe.Sizeof(schema.Event{}))
	}
	for _, note := range notes {
		next.bytes += note.bytes()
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

	rows := slices.Concat(shared.notes, eventRows(shared.chunks))
	shared.chunks, shared.notes = nil, nil
	if err := s.write(rows); err != nil {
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

// write stores rows and their receipt as one block, and so as one part, which appears whole or not at all.
func (s *Store) write(rows []*row) error {
	ctx, cancel := context.WithTimeout(context.Background(), insertTimeout)
	defer cancel()
	id, receipt := rand.Uint64(), &row{kind: kindReceipt}
	err := s.insert(ctx, "evidence ("+rowColumns+", stream, batch)", func(batch driver.Batch) error {
		for _, r := range rows {
			if r.kind == kindReceipt {
				receipt.ops |= r.ops
				continue
			}
			receipt.events += r.weight()
			if err := batch.Append(r.values(r.key(), id)...); err != nil {
				return err
			}
		}
		s.writer.handover.offer(id, rows)
		return batch.Append(receipt.values(receipt.key(), id)...)
	})
	if err != nil {
		s.writer.handover.take(id)
		return err
	}
	return ctx.Err()
}

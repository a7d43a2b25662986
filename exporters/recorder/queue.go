package recorder

import (
	"context"
	"slices"
	"sync"

	"github.com/commitaudit/commitaudit/exporters/internal/journal"
	"github.com/commitaudit/commitaudit/schema"
)

// requestBytes bounds the spans of one request, by span.size. Encoded, they
// stay under 1 MiB, which proxies and gRPC servers accept by default.
const requestBytes = 256 << 10

// queue numbers spans, and keeps them in that order until the collector has them.
//
// Once it is full it drops every span until half of it is free again. The
// evidence then has one clean gap, which is declared before anything after it.
type queue struct {
	limit int
	// urgent tells the sender not to wait for its timer.
	urgent chan struct{}

	mu       sync.Mutex
	spans    []span // the first ones may be in flight
	size     int
	seq      int64
	gap      gap           // set while dropping
	held     *transaction  // set during a transaction
	dropped  bool          // since the last takeDropped
	progress chan struct{} // closed and replaced when spans leave

	journal *journal.Writer // or nil
	state   state
	latest  int64 // the end of any span saved
	scratch []byte
}

func newQueue(limit int) *queue {
	return &queue{limit: limit, urgent: make(chan struct{}, 1), progress: make(chan struct{})}
}

func (q *queue) push(s span) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.held != nil && s.op == schema.OpProcess {
		q.holdBack(s)
	} else {
		q.admit(s)
	}
}

func (q *queue) admit(s span) {
	if q.gap == nil && q.size >= q.limit {
		q.gap = gap{}
	}
	if q.gap != nil {
		q.skip()
		q.gap.add(s, q.save)
		if s.op != schema.OpRelease {
			q.journal.Free(&s.entry)
		}
		return
	}
	q.keep(s)
	if q.size >= min(requestBytes, q.limit/2) {
		q.hurry()
	}
}

// skip leaves a gap in the numbers for a span that is dropped.
func (q *queue) skip() {
	q.seq++
	q.dropped = true
	q.journal.Set(journal.Count, uint64(q.seq))
}

// pushLast keeps s even if the queue is full.
func (q *queue) pushLast(s span) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.endGap()
	q.keep(s)
	q.change(sealed, 0)
}

func (q *queue) keep(s span) {
	q.seq++
	s.seq = q.seq
	q.save(&s)
	q.journal.Set(journal.Count, uint64(q.seq))
	q.spans = append(q.spans, s)
	q.size += s.size()
}

func (q *queue) endGap() {
	if q.gap != nil {
		for _, s := range q.gap.spans() {
			q.keep(s)
		}
		q.gap = nil
	}
}

func (q *queue) hurry() {
	select {
	case q.urgent <- struct{}{}:
	default:
	}
}

// peek returns the next request's spans, and whether more wait behind them.
func (q *queue) peek() (spans []span, more bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := firstRequest(q.spans)
	return slices.Clone(q.spans[:n]), n < len(q.spans)
}

// firstRequest is how many of the spans fit in one request.
func firstRequest(spans []span) (n int) {
	for size := 0; n < len(spans) && size < requestBytes; n++ {
		size += spans[n].size()
	}
	return n
}

// pop forgets the first n spans, which the collector now has.
func (q *queue) pop(n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for i := range q.spans[:n] {
		q.size -= q.spans[i].size()
		q.journal.Free(&q.spans[i].entry)
	}
	clear(q.spans[:n])
	q.spans = q.spans[n:]
	if q.gap != nil && q.size <= q.limit/2 {
		q.endGap()
		q.hurry()
	}
	close(q.progress)
	q.progress = make(chan struct{})
}

func (q *queue) takeDropped() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	dropped := q.dropped
	q.dropped = false
	return dropped
}

// drain waits until every span that is queued now has left.
func (q *queue) drain(ctx context.Context) error {
	q.mu.Lock()
	last := q.seq
	q.mu.Unlock()
	for {
		q.mu.Lock()
		drained, progress := len(q.spans) == 0 || q.spans[0].seq > last, q.progress
		q.mu.Unlock()
		if drained {
			return nil
		}
		q.hurry()
		select {
		case <-progress:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

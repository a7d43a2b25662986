package recorder

import "github.com/commitaudit/commitaudit/schema"

// BeginTransaction holds back the attempts from now on, until EndTransaction says what became of them.
func (r *Recorder) BeginTransaction() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cutLocked()
	r.queue.hold()
}

// EndTransaction reports the attempts that were held back, with their own times. The outcome is OK,
// RolledBack, or Unknown if no answer came. Call it before ending the Commit of the transaction's offsets.
func (r *Recorder) EndTransaction(outcome schema.Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cutLocked()
	r.queue.unhold(outcome)
}

// transaction is the part of the queue that has no numbers yet.
type transaction struct {
	spans []span
	size  int
}

func (q *queue) hold() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.held == nil {
		q.held = &transaction{}
		q.change(inTransaction, endSent|aborted)
	}
}

// holdBack keeps an attempt's span, or declares it dropped once the transaction alone would fill the buffer.
func (q *queue) holdBack(s span) {
	if q.held.size < q.limit {
		q.save(&s)
		q.held.spans, q.held.size = append(q.held.spans, s), q.held.size+s.size()
		return
	}
	q.skip()
	q.admit(span{op: schema.OpDropped, partition: s.partition, offsets: s.offsets, start: s.start, end: s.end, entry: s.entry})
}

func (q *queue) unhold(outcome schema.Outcome) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.held == nil {
		return
	}
	if outcome != schema.OK && outcome != schema.Unknown {
		q.change(aborted, 0)
	}
	for _, s := range q.held.spans {
		s.endTransaction(outcome)
		q.admit(s)
	}
	q.held = nil
	q.change(0, inTransaction|endSent)
	q.hurry()
}

// endTransaction gives an attempt the outcome of its transaction.
func (s *span) endTransaction(outcome schema.Outcome) {
	switch {
	case !s.outcome.Disposes(): // No end of a transaction undoes a failure.
	case outcome == schema.Unknown:
		s.inDoubt = true
	case outcome != schema.OK:
		s.outcome, s.copy = schema.RolledBack, nil
	}
}

package recorder

import "github.com/commitaudit/commitaudit/schema"

// Commit is a commit that was sent and has not ended yet.
type Commit struct {
	recorder *Recorder
	spans    []span
}

// StartCommit records that these offsets, each the next one to read, are being
// sent now. Call it after they were chosen and before the broker can see them.
func (r *Recorder) StartCommit(offsets map[Partition]int64) *Commit {
	commit := &Commit{recorder: r}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed.Load() {
		return commit
	}
	r.cutLocked()
	for at, offset := range offsets {
		if offset >= 0 { // Kafka reads a negative offset as no commit.
			sent := r.partition(at).commit(uint64(offset))
			commit.spans = append(commit.spans, span{op: schema.OpCommit, partition: at, position: uint64(offset), start: sent, end: sent})
		}
	}
	r.queue.sending(commit.spans)
	r.inFlight[commit] = struct{}{}
	r.queue.hurry()
	return commit
}

// End records each partition's outcome: OK, Failed, RolledBack or Unknown. Only
// the first call counts, and Close ends as Unknown what nobody else has ended.
// The outcome function must not call the recorder.
func (c *Commit) End(outcome func(Partition) schema.Outcome) {
	r := c.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, open := r.inFlight[c]; open {
		r.cutLocked()
		c.settle(outcome)
		r.queue.hurry()
	}
}

// Always gives every partition of a commit the same outcome.
func Always(outcome schema.Outcome) func(Partition) schema.Outcome {
	return func(Partition) schema.Outcome { return outcome }
}

// settle numbers the spans only now, so that a slow answer holds up no other span.
func (c *Commit) settle(outcome func(Partition) schema.Outcome) {
	r := c.recorder
	delete(r.inFlight, c)
	for _, s := range c.spans {
		s.outcome, s.end = outcome(s.partition), r.partition(s.partition).stamp()
		r.queue.push(s)
	}
}

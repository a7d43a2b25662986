package recorder

import (
	"context"

	"github.com/commitaudit/commitaudit/schema"
)

// Attempts is how an application reports its work on a client's records, of type R.
// Every adapter embeds it. Its Done methods are safe from any goroutine and never wait for the network.
type Attempts[R any] struct {
	recorder *Recorder
	locate   func(R) (Partition, int64, bool)
}

// NewAttempts takes a function that gives a record's partition and offset, and false for one to leave out.
func NewAttempts[R any](r *Recorder, locate func(R) (Partition, int64, bool)) Attempts[R] {
	return Attempts[R]{r, locate}
}

// Done records one attempt at a record: OK if err is nil, and Failed otherwise. Call it
// once the record's effects are durable, and before the record is committed, marked or stored.
func (a Attempts[R]) Done(record R, err error) { a.DoneAs(record, OutcomeOf(err)) }

// DoneAs is Done with an explicit outcome, such as schema.DeadLettered.
func (a Attempts[R]) DoneAs(record R, outcome schema.Outcome) {
	a.DoneInTrace(context.Background(), record, outcome)
}

// DoneInTrace is DoneAs, but if ctx holds a span the attempt becomes its child,
// so that `commitaudit trace` leads to the application's trace. It costs a span
// for that one record.
func (a Attempts[R]) DoneInTrace(ctx context.Context, record R, outcome schema.Outcome) {
	if at, offset, ok := a.locate(record); ok {
		a.recorder.Done(ctx, at, offset, outcome)
	}
}

// FlushEvidence waits until the collector has the evidence so far, or ctx ends.
func (a Attempts[R]) FlushEvidence(ctx context.Context) error { return a.recorder.Flush(ctx) }

// OutcomeOf is OK for a nil error, and Failed for any other.
func OutcomeOf(err error) schema.Outcome {
	if err != nil {
		return schema.Failed
	}
	return schema.OK
}

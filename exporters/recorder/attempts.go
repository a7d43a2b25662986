package recorder

import (
	"context"
	"unsafe"

	"github.com/commitaudit/commitaudit/schema"
)

// Records tells Attempts how to read a client's records, of type R, and make its headers, of type H.
type Records[R, H any] struct {
	// Locate gives a record's partition and offset, and false for one to leave out.
	Locate func(R) (Partition, int64, bool)
	Key    func(R) []byte
	// Header gives the header at an index, and false past the last.
	Header    func(R, int) (Header, bool)
	NewHeader func(Header) H
}

// Attempts is how an application reports its work on a client's records.
// Every adapter embeds it. Only FlushEvidence waits for the network, and all are safe from any goroutine.
type Attempts[R, H any] struct {
	recorder *Recorder
	records  *Records[R, H]
}

// NewAttempts reports to r.
func NewAttempts[R, H any](r *Recorder, records Records[R, H]) Attempts[R, H] {
	return Attempts[R, H]{r, &records}
}

// Result is all that an application can say about an attempt.
type Result struct {
	Outcome schema.Outcome
	// OperationID names the effect that the handler applies, such as a payment's id. Only its hash is sent.
	OperationID string
}

// Started records that the handler of a record is about to run. With a journal and Options.ReportsStarts,
// a kill then leaves in doubt only the records between this call and their Done.
func (a Attempts[R, H]) Started(record R) {
	if at, offset, ok := a.records.Locate(record); ok {
		a.recorder.started(at, offset)
	}
}

// Done records one attempt at a record: OK if err is nil, and Failed otherwise. Call it
// once the record's effects are durable, and before the record is committed, marked or stored.
func (a Attempts[R, H]) Done(record R, err error) { a.DoneAs(record, OutcomeOf(err)) }

// DoneAs is Done with an explicit outcome, such as schema.Filtered.
func (a Attempts[R, H]) DoneAs(record R, outcome schema.Outcome) {
	a.DoneWith(context.Background(), record, Result{Outcome: outcome})
}

// DoneInTrace is DoneAs, but if ctx holds a span the attempt becomes its child,
// so that `commitaudit trace` leads to the application's trace. It costs a span
// for that one record.
func (a Attempts[R, H]) DoneInTrace(ctx context.Context, record R, outcome schema.Outcome) {
	a.DoneWith(ctx, record, Result{Outcome: outcome})
}

// DoneWith is DoneInTrace with an operation id.
func (a Attempts[R, H]) DoneWith(ctx context.Context, record R, result Result) {
	attempt := attemptReport{Outcome: result.Outcome}
	if id := result.OperationID; id != "" {
		attempt.Operation = schema.OperationHash(unsafe.Slice(unsafe.StringData(id), len(id))) // A copy would allocate.
	}
	a.record(ctx, record, &attempt)
}

// FlushEvidence waits until the collector has the evidence so far, or ctx ends.
func (a Attempts[R, H]) FlushEvidence(ctx context.Context) error { return a.recorder.Flush(ctx) }

// record completes an attempt with what the record itself says.
func (a Attempts[R, H]) record(ctx context.Context, record R, attempt *attemptReport) {
	var ok bool
	if attempt.Partition, attempt.Offset, ok = a.records.Locate(record); !ok {
		return
	}
	if a.recorder.hashKeys {
		if key := a.records.Key(record); len(key) > 0 {
			attempt.Key = schema.KeyHash(key)
		}
	}
	if a.hasHistory(record) {
		if origin, ok := a.Origin(record); ok {
			attempt.Origin = new(origin)
		}
	}
	a.recorder.record(ctx, attempt)
}

// OutcomeOf is OK for a nil error, and Failed for any other.
func OutcomeOf(err error) schema.Outcome {
	if err != nil {
		return schema.Failed
	}
	return schema.OK
}

package recorder

import (
	"context"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// Failure says why a record is sent to a dead-letter or retry topic. A redrive has the zero Failure.
type Failure struct {
	// Stage is the application's word for where it failed, such as "deserialize". Empty keeps the record's own.
	Stage string
	// Attempts is how often the handler ran on this record. Those on earlier topics are added to it.
	Attempts int
}

// Copy is where the broker stored a dead letter or a retry record. The zero Copy says that the producer does not tell.
type Copy struct {
	// Cluster is set only if it is not the consumer's.
	Cluster   string
	Topic     string
	Partition int32
	Offset    int64
}

// Origin is where a dead letter, a retry record or a redrive first came from. It
// reports false if the record's headers name no origin, or are malformed.
func (a Attempts[R, H]) Origin(record R) (schema.Record, bool) {
	return readOrigin(a.headers(record), a.place(record))
}

// CopyHeaders returns the headers for a dead letter, a retry record or a redrive of
// record: its own, with its first origin, the failure's stage and the attempts so far.
func (a Attempts[R, H]) CopyHeaders(record R, failure Failure) []H {
	var headers []H
	for _, h := range copyHeaders(a.headers(record), a.place(record), failure) {
		headers = append(headers, a.records.NewHeader(h))
	}
	return headers
}

// Forwarded records the write of a copy, once the broker has answered it. The outcome is
// schema.DeadLettered, or schema.Deferred for a retry record or a redrive. If err is not nil the
// write is recorded as failed. It is no attempt, so report the handler's failure first, with Done.
func (a Attempts[R, H]) Forwarded(record R, outcome schema.Outcome, stored Copy, err error) {
	attempt := attemptReport{Outcome: outcome, Forwarding: true}
	if err != nil {
		attempt.Outcome = schema.Failed
	} else if exists(Partition{stored.Topic, stored.Partition}, stored.Offset, stored.Offset) {
		attempt.Copy = &schema.Record{Stream: schema.Stream{Cluster: stored.Cluster, Topic: stored.Topic, Partition: stored.Partition}, Offset: uint64(stored.Offset)}
	}
	a.record(context.Background(), record, &attempt)
}

// hasHistory spares an ordinary record the allocations of reading an origin.
func (a Attempts[R, H]) hasHistory(record R) bool {
	for i := 0; ; i++ {
		h, ok := a.records.Header(record, i)
		if !ok || slices.ContainsFunc(dialects, func(d *dialect) bool { return d.topic == h.Key }) {
			return ok
		}
	}
}

func (a Attempts[R, H]) headers(record R) (headers []Header) {
	for {
		h, ok := a.records.Header(record, len(headers))
		if !ok {
			return headers
		}
		headers = append(headers, h)
	}
}

func (a Attempts[R, H]) place(record R) schema.Record {
	at, offset, _ := a.records.Locate(record)
	return schema.Record{Stream: schema.Stream{Cluster: a.recorder.cluster, Group: a.recorder.group, Topic: at.Topic, Partition: at.ID}, Offset: uint64(offset)}
}

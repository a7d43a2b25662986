// Package recorder turns a Kafka consumer's polls, attempts and commits into
// OpenTelemetry spans for commitaudit. It knows no Kafka client: an adapter,
// such as franzaudit, tells it what happened.
//
// Records gather in open batches, per partition. A batch is cut into a span
// wherever merging would hide an order that the audit needs. Spans wait in a
// bounded queue, and one goroutine exports them, so no call but Flush and
// Close ever waits for the collector. An optional journal mirrors all of that in
// a file, which the next start ships (journal.go, recovery.go, shipping.go).
package recorder

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/commitaudit/commitaudit/exporters/internal/journal"
	"github.com/commitaudit/commitaudit/schema"
)

// ErrClosed goes to Options.OnError when an attempt is reported after Close.
var ErrClosed = errors.New("commitaudit: a record was done after Close, and may be reported as lost: stop the workers before closing")

// Partition names one partition of a topic.
type Partition struct {
	Topic string
	ID    int32
}

// attemptReport is one run of a handler on a record, or the write of its copy.
type attemptReport struct {
	Partition Partition
	Offset    int64
	Outcome   schema.Outcome
	// Forwarding is schema.AttrForwarding.
	Forwarding bool
	// Key and Operation are a schema.KeyHash and a schema.OperationHash, or 0.
	Key, Operation uint64
	// Origin is where the record first came from, and Copy is where a forwarding was stored. Either may be nil.
	Origin, Copy *schema.Record
}

// dense reports whether a has more to say than a range of offsets can.
func (a *attemptReport) dense() bool { return a.Key|a.Operation != 0 }

// Recorder holds one consumer's evidence until it is exported. Its methods are
// safe from any goroutine.
//
// Locks nest in this order: mu, a partition's, then openMu or the queue's.
type Recorder struct {
	cluster, group string
	hashKeys       bool
	epoch          time.Time
	queue          *queue
	sender         *sender
	journal        *journal.Writer // or nil
	misuse         func(error)
	closeTimeout   time.Duration

	partitions sync.Map // Partition to *partition
	// recent spares most calls the hashing of a topic's name.
	recent [64]atomic.Pointer[partition]
	closed atomic.Bool
	// startsKnown is set while the journal is told of every handler that runs.
	startsKnown atomic.Bool

	// mu serializes cuts, so that none overtakes another, and guards inFlight.
	mu       sync.Mutex
	inFlight map[*Commit]struct{}

	openMu sync.Mutex
	open   []*partition // those that may have an open batch
	late   []*partition // those with an attempt that ended after a commit had covered it
}

// New starts a recorder. It does not wait for the collector.
func New(consumer Consumer, options Options) (*Recorder, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, fmt.Errorf("commitaudit: %w", err)
	}
	r := &Recorder{
		cluster:      options.Cluster,
		group:        consumer.Group,
		hashKeys:     options.HashKeys,
		epoch:        time.Now(),
		queue:        newQueue(options.BufferBytes),
		misuse:       rateLimited(options.OnError),
		closeTimeout: options.CloseTimeout,
		inFlight:     map[*Commit]struct{}{},
	}
	if err := r.connect(consumer, options); err != nil {
		return nil, fmt.Errorf("commitaudit: %w", err)
	}
	go r.sender.run(r.cut, r.cutLate)
	return r, nil
}

func (r *Recorder) connect(consumer Consumer, options Options) error {
	own, err := newRun(consumer, options)
	if err != nil {
		return err
	}
	if r.sender, err = newSender(r.queue, own, options); err != nil {
		return err
	}
	if r.journal, err = newJournal(own, options); err != nil {
		return errors.Join(err, r.sender.stop(context.Background()))
	}
	r.queue.journal = r.journal
	r.startsKnown.Store(options.ReportsStarts && r.journal != nil)
	r.queue.knowStarts(r.startsKnown.Load())
	return nil
}

// Polled records that the consecutive offsets from first to last were handed
// to the application. Call it before the application sees them.
func (r *Recorder) Polled(at Partition, first, last int64) {
	if r.valid(at, first, last) {
		r.partition(at).polled(schema.Range{Start: uint64(first), End: uint64(last) + 1})
	}
}

// Done records an attempt that has only an outcome.
func (r *Recorder) Done(ctx context.Context, at Partition, offset int64, outcome schema.Outcome) {
	r.record(ctx, &attemptReport{Partition: at, Offset: offset, Outcome: outcome})
}

// record notes that an attempt has ended. It joins a batch, unless it is a forwarding
// or has an origin, or ctx holds a span, which becomes its parent.
func (r *Recorder) record(ctx context.Context, a *attemptReport) {
	if a.Outcome > schema.RolledBack {
		r.misuse(fmt.Errorf("commitaudit: outcome %d is not that of an attempt, and is recorded as failed", a.Outcome))
		a.Outcome = schema.Failed
	}
	var parent *trace.SpanContext
	if ctx != context.Background() {
		if found := trace.SpanContextFromContext(ctx); found.IsValid() {
			parent = new(found)
		}
	}
	if !r.valid(a.Partition, a.Offset, a.Offset) {
		return
	}
	inTime, unstarted := r.partition(a.Partition).done(a, parent)
	r.forgetStarts(unstarted)
	if !inTime {
		r.misuse(ErrClosed)
	}
}

// Held lists the partitions that were polled and have not been released since.
func (r *Recorder) Held() []Partition {
	var held []Partition
	for _, p := range r.partitions.Range {
		if p := p.(*partition); p.held() {
			held = append(held, p.name)
		}
	}
	return held
}

// Release records that the consumer no longer owns a partition. Call it after
// any commit made while giving it up. It does nothing unless the partition is held.
func (r *Recorder) Release(at Partition) {
	if p, ok := r.partitions.Load(at); ok && p.(*partition).release() {
		r.queue.hurry()
	}
}

// ReleaseAll is Release for every partition that is held.
func (r *Recorder) ReleaseAll() {
	for _, at := range r.Held() {
		r.Release(at)
	}
}

// Flush waits until the collector has what is buffered now, or ctx ends.
func (r *Recorder) Flush(ctx context.Context) error {
	r.cut()
	return r.queue.drain(ctx)
}

// now is Unix nanoseconds on a clock that ignores changes to the wall clock.
func (r *Recorder) now() int64 { return r.epoch.UnixNano() + int64(time.Since(r.epoch)) }

// exists refuses the highest offset too, because the end of its range does not fit an int attribute.
func exists(at Partition, first, last int64) bool {
	return at.Topic != "" && at.ID >= 0 && 0 <= first && first <= last && last < math.MaxInt64
}

func (r *Recorder) valid(at Partition, first, last int64) bool {
	ok := exists(at, first, last)
	if !ok {
		r.misuse(fmt.Errorf("commitaudit: ignored offsets %d-%d of topic %q, partition %d: no such records can be consumed", first, last, at.Topic, at.ID))
	}
	return ok
}

func (r *Recorder) partition(at Partition) *partition {
	recent := &r.recent[uint(at.ID)%uint(len(r.recent))]
	if p := recent.Load(); p != nil && p.name == at {
		return p
	}
	p, ok := r.partitions.Load(at)
	if !ok {
		p, _ = r.partitions.LoadOrStore(at, &partition{recorder: r, name: at})
	}
	recent.Store(p.(*partition))
	return p.(*partition)
}

func (r *Recorder) listOpen(p *partition) {
	r.openMu.Lock()
	defer r.openMu.Unlock()
	r.open = append(r.open, p)
}

// listLate wakes the sender. Until the collector has this attempt, a kill would make its record look lost.
func (r *Recorder) listLate(p *partition) {
	r.openMu.Lock()
	r.late = append(r.late, p)
	r.openMu.Unlock()
	r.queue.hurry()
}

// cutLate queues the batches of the late partitions, and lets the others grow.
func (r *Recorder) cutLate() {
	r.openMu.Lock()
	late := r.late
	r.late = nil
	r.openMu.Unlock()
	for _, p := range late {
		p.flushLate()
	}
}

// cut queues every open batch.
func (r *Recorder) cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cutLocked()
}

func (r *Recorder) cutLocked() {
	r.openMu.Lock()
	open := r.open
	r.open = nil
	r.openMu.Unlock()
	for _, p := range open {
		p.flush()
	}
}

package otlp

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sync/semaphore"

	"github.com/commitaudit/commitaudit/schema"
)

// The limits on input. docs/limits.md states them.
const (
	// maxRequestBytes caps a request both before and after decompression, and one span of a file.
	maxRequestBytes = 64 << 20
	// maxInFlightBytes caps the memory of the requests that have no answer yet.
	maxInFlightBytes = 128 << 20
	maxNameBytes     = 1024
	// maxSpanEvents caps each of a span's ranges, packed attempts and links.
	maxSpanEvents = 1 << 17
	// These cap what a request decodes to. A byte of it can stand for dozens in memory.
	maxEvents     = 1_000_000
	maxStatements = 200_000
	maxStreams    = 100_000
)

var (
	errBusy     = errors.New("too many bytes in flight")
	errTooLarge = errors.New("the request is too large")

	errTooManyBytes      = fmt.Errorf("%w: it has over %d MiB", errTooLarge, maxRequestBytes>>20)
	errTooManyEvents     = fmt.Errorf("%w: it has over %d events", errTooLarge, maxEvents)
	errTooManyStatements = fmt.Errorf("%w: it has over %d spans and span links to keep", errTooLarge, maxStatements)
	errTooManyStreams    = fmt.Errorf("%w: it names over %d streams", errTooLarge, maxStreams)
)

func tooMany(what string) error { return fmt.Errorf("the span has over %d %s", maxSpanEvents, what) }

// share is one request's part of the bytes in flight. A nil share has no limit.
type share struct {
	inFlight *semaphore.Weighted
	bytes    int
}

// resize fails if others hold the bytes. A huge request is charged less than all, or steady traffic would starve it.
func (s *share) resize(bytes int) error {
	if s == nil {
		return nil
	}
	bytes = min(bytes, maxInFlightBytes*3/4)
	if bytes < s.bytes {
		s.inFlight.Release(int64(s.bytes - bytes))
	} else if !s.inFlight.TryAcquire(int64(bytes - s.bytes)) {
		return errBusy
	}
	s.bytes = bytes
	return nil
}

func (s *share) release() { _ = s.resize(0) }

const (
	eventBytes     = int(unsafe.Sizeof(schema.Event{}))
	attemptBytes   = int(unsafe.Sizeof(schema.Attempt{}))
	statementBytes = int(unsafe.Sizeof(statement{}))
	// streamBytes allows for a chunk, its names and its places in the builder's maps.
	streamBytes = 1024
)

// weigh is called as the evidence grows. It stops a request at a limit, or when there is no memory to spare.
func (b *builder) weigh() {
	streams := max(len(b.streams), len(b.batch.Chunks), len(b.batch.Presence))
	switch {
	case b.events > maxEvents:
		b.stopped = errTooManyEvents
	case len(b.statements) > maxStatements:
		b.stopped = errTooManyStatements
	case streams > maxStreams:
		b.stopped = errTooManyStreams
	case b.share != nil && b.stopped == nil:
		if need := b.events*(eventBytes+attemptBytes) + len(b.statements)*statementBytes + streams*streamBytes; need > b.reserved {
			more := need - b.reserved + need/4 + 16<<10
			b.reserved += more
			b.stopped = b.share.resize(b.share.bytes + more)
		}
	}
}

// batchBytes estimates the memory of a decoded request.
func batchBytes(batch *schema.Batch) int {
	bytes := (len(batch.Chunks) + len(batch.Presence)) * streamBytes
	for i := range batch.Chunks {
		bytes += cap(batch.Chunks[i].Events) * eventBytes
	}
	for i := range batch.Presence {
		bytes += cap(batch.Presence[i].Runs) * int(unsafe.Sizeof(schema.SeqRun{}))
	}
	return bytes
}

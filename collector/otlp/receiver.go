package otlp

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	coltracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/commitaudit/commitaudit/collector"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	// readTimeout stops a stalled sender from holding its share of the bytes in flight.
	readTimeout = 30 * time.Second
	retryAfter  = time.Second
	logEvery    = 10 * time.Second
)

// Receiver serves OTLP traces over HTTP and gRPC. It acknowledges a request
// only once its sink has stored the evidence.
type Receiver struct {
	sink        collector.Sink
	inFlight    *semaphore.Weighted
	grpcReaders *semaphore.Weighted
	grpcWaiting *semaphore.Weighted
	newcomers   *newcomers
	readTimeout time.Duration

	log                        *slog.Logger
	logRejections, logUnlinked rate.Sometimes
	refused                    map[Reason]*refusedFor

	mu    sync.Mutex
	total Tally
}

type refusedFor struct {
	count atomic.Int64
	log   rate.Sometimes
}

// NewReceiver returns a receiver that appends to sink. Its two transports share limits and totals.
func NewReceiver(sink collector.Sink, log *slog.Logger) *Receiver {
	refused := map[Reason]*refusedFor{}
	for reason := range answers {
		refused[reason] = &refusedFor{log: rate.Sometimes{Interval: logEvery}}
	}
	return &Receiver{
		refused:       refused,
		newcomers:     newNewcomers(newcomersPerSec, newcomerBurst),
		grpcWaiting:   semaphore.NewWeighted(maxGRPCWaiting),
		sink:          sink,
		inFlight:      semaphore.NewWeighted(maxInFlightBytes),
		grpcReaders:   semaphore.NewWeighted(maxGRPCReaders),
		readTimeout:   readTimeout,
		log:           log,
		logUnlinked:   rate.Sometimes{Interval: logEvery},
		logRejections: rate.Sometimes{Interval: logEvery},
	}
}

// Tally counts the spans of every request acknowledged so far. It has no census.
func (r *Receiver) Tally() Tally {
	r.mu.Lock()
	defer r.mu.Unlock()
	total := r.total
	total.Census = nil
	return total
}

// TakeCensus returns what was acknowledged or refused since the last call.
func (r *Receiver) TakeCensus() (census Census) {
	r.mu.Lock()
	defer r.mu.Unlock()
	census, r.total.Census = r.total.Census, nil
	return census
}

// decoder reads one request, within a share of the bytes in flight.
type decoder func([]byte, *share) (schema.Batch, Tally, error)

// export decodes a request, stores its evidence and returns its acknowledgement.
func (r *Receiver) export(ctx context.Context, request *body, held *share, decode decoder) (*coltracepb.ExportTraceServiceResponse, *refusal) {
	batch, tally, err := decode(request.bytes, held)
	request.release()
	if err != nil {
		return nil, r.unreadable(err)
	}
	// While the request waits for the disk, it holds only its evidence.
	_ = held.resize(min(held.bytes, batchBytes(&batch)))
	whole := r.newcomers.admit(&batch)
	if !batch.Empty() {
		if err := r.sink.Append(ctx, batch); err != nil {
			// The error may name hosts or credentials, so it stays in the log.
			return nil, r.refuse(StoreFailed, "the spans could not be stored", "error", err)
		}
	}
	if !whole {
		return nil, r.refuse(NewStreams, fmt.Sprintf("over %d new streams and instances appear each second", newcomersPerSec))
	}
	r.mu.Lock()
	r.total.Add(tally)
	r.mu.Unlock()

	response := &coltracepb.ExportTraceServiceResponse{}
	if tally.Unlinked > 0 {
		r.logUnlinked.Do(func() {
			r.log.Warn("kept attempts without their malformed origin or copy", "spans", tally.Unlinked, "first", tally.FirstUnlinked)
		})
		// With no span rejected, OTLP calls this a warning.
		response.PartialSuccess = &coltracepb.ExportTracePartialSuccess{ErrorMessage: tally.FirstUnlinked}
	}
	if tally.Rejected > 0 {
		r.logRejections.Do(func() {
			r.log.Warn("rejected malformed spans", "spans", tally.Rejected, "first", tally.FirstRejection)
		})
		response.PartialSuccess = &coltracepb.ExportTracePartialSuccess{
			RejectedSpans: tally.Rejected, ErrorMessage: tally.FirstRejection,
		}
	}
	return response, nil
}

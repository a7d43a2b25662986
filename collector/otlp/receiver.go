package otlp

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	coltracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/commitaudit/commitaudit/collector"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	// maxRequestBytes caps a request both before and after decompression.
	maxRequestBytes = 64 << 20
	// maxInFlightBytes caps the decompressed requests that have no answer yet.
	maxInFlightBytes = 256 << 20
	// readTimeout stops a stalled sender from holding its share of those bytes.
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
	readTimeout time.Duration

	log                                                       *slog.Logger
	logSink, logBusy, logRefusals, logRejections, logUnlinked rate.Sometimes

	mu    sync.Mutex
	total Tally
}

// NewReceiver returns a receiver that appends to sink. Its two transports share limits and totals.
func NewReceiver(sink collector.Sink, log *slog.Logger) *Receiver {
	return &Receiver{
		sink:          sink,
		inFlight:      semaphore.NewWeighted(maxInFlightBytes),
		grpcReaders:   semaphore.NewWeighted(maxGRPCReaders),
		readTimeout:   readTimeout,
		log:           log,
		logSink:       rate.Sometimes{Interval: logEvery},
		logBusy:       rate.Sometimes{Interval: logEvery},
		logRefusals:   rate.Sometimes{Interval: logEvery},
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

// store appends a decoded request and returns its acknowledgement.
func (r *Receiver) store(ctx context.Context, batch schema.Batch, tally Tally) (*coltracepb.ExportTraceServiceResponse, *refusal) {
	if !batch.Empty() {
		if err := r.sink.Append(ctx, batch); err != nil {
			r.logSink.Do(func() { r.log.Error("could not store spans; senders will retry", "error", err) })
			// The error may name hosts or credentials, so it stays in the log.
			return nil, retryLater("the spans could not be stored")
		}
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

// refusal is the answer to a request that is not acknowledged, for either transport.
type refusal struct {
	httpCode int
	status   *status.Status
}

func retryLater(why string) *refusal {
	s := status.New(codes.Unavailable, why+": retry later")
	if detailed, err := s.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(retryAfter)}); err == nil {
		s = detailed
	}
	return &refusal{http.StatusServiceUnavailable, s}
}

func (r *Receiver) busy() *refusal {
	r.logBusy.Do(func() { r.log.Warn("too many spans in flight; senders will retry") })
	return retryLater("too many spans are in flight")
}

// refuse is final: the sender drops the spans, so the operator is told.
func (r *Receiver) refuse(httpCode int, code codes.Code, format string, args ...any) *refusal {
	cause := fmt.Sprintf(format, args...)
	r.logRefusal(cause)
	return &refusal{httpCode, status.New(code, cause)}
}

func (r *Receiver) logRefusal(cause string) {
	r.mu.Lock()
	r.total.Census.Add(&Count{Refused: 1, FirstRejection: cause})
	r.mu.Unlock()
	r.logRefusals.Do(func() { r.log.Warn("refused an OTLP request", "cause", cause) })
}

func (r *Receiver) badData(err error) *refusal {
	return r.refuse(http.StatusBadRequest, codes.InvalidArgument, "%v", err)
}

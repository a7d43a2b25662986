package otlp

import (
	"errors"
	"fmt"
	"net/http"
	"os"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
)

// Reason is why a request was not acknowledged.
type Reason string

// The reasons. After the first three the sender drops its spans, and after the others it retries.
const (
	Malformed   Reason = "malformed"
	Unsupported Reason = "unsupported"
	TooLarge    Reason = "too_large"
	Busy        Reason = "busy"
	TimedOut    Reason = "timed_out"
	NewStreams  Reason = "new_streams"
	StoreFailed Reason = "store_failed"
)

// answers says how each transport words a reason.
var answers = map[Reason]struct {
	http int
	grpc codes.Code
}{
	Malformed:   {http.StatusBadRequest, codes.InvalidArgument},
	Unsupported: {http.StatusUnsupportedMediaType, codes.InvalidArgument},
	TooLarge:    {http.StatusRequestEntityTooLarge, codes.ResourceExhausted},
	Busy:        {http.StatusServiceUnavailable, codes.Unavailable},
	TimedOut:    {http.StatusServiceUnavailable, codes.Unavailable},
	NewStreams:  {http.StatusServiceUnavailable, codes.Unavailable},
	StoreFailed: {http.StatusServiceUnavailable, codes.Unavailable},
}

// Refusals counts the requests that were not acknowledged so far. It has every reason.
func (r *Receiver) Refusals() map[Reason]int64 {
	counts := make(map[Reason]int64, len(r.refused))
	for reason, refused := range r.refused {
		counts[reason] = refused.count.Load()
	}
	return counts
}

// refusal is the answer to a request that is not acknowledged, for either transport.
type refusal struct {
	httpCode int
	status   *status.Status
}

// refuse counts and logs a refusal. Details go only to the log.
func (r *Receiver) refuse(reason Reason, cause string, details ...any) *refusal {
	answer, refused := answers[reason], r.refused[reason]
	refused.count.Add(1)
	if answer.grpc != codes.Unavailable {
		r.mu.Lock()
		r.total.Census.Add(&Count{Refused: 1, FirstRejection: cause})
		r.mu.Unlock()
		refused.log.Do(func() { r.log.Warn("refused an OTLP request", "cause", cause) })
		return &refusal{answer.http, status.New(answer.grpc, cause)}
	}
	log := r.log.Warn
	if reason == StoreFailed {
		log = r.log.Error
	}
	refused.log.Do(func() { log(cause+"; senders will retry", details...) })
	s := status.New(answer.grpc, cause+": retry later")
	if detailed, err := s.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(retryAfter)}); err == nil {
		s = detailed
	}
	return &refusal{answer.http, s}
}

// unreadable refuses a request that could not be read or decoded.
func (r *Receiver) unreadable(err error) *refusal {
	if _, overLimit := errors.AsType[*http.MaxBytesError](err); overLimit {
		err = errTooManyBytes
	}
	switch {
	case errors.Is(err, errTooLarge):
		return r.refuse(TooLarge, fmt.Sprintf("%v: send fewer spans at a time", err))
	case errors.Is(err, errBusy):
		return r.refuse(Busy, "too many spans are in flight")
	case errors.Is(err, os.ErrDeadlineExceeded):
		return r.refuse(TimedOut, "the request took too long to arrive")
	default:
		return r.refuse(Malformed, err.Error())
	}
}

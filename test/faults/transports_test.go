//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// requestTimeout is the default of OpenTelemetry's exporters.
const requestTimeout = 10 * time.Second

var (
	// errRetry is an answer after which OTLP says to send again.
	errRetry = errors.New("refused for now")
	// errFinal is an answer after which OTLP says to drop the request.
	errFinal = errors.New("refused for good")
)

// transport sends an encoded request. It returns nil only for an acknowledgement.
type transport func(*serve, context.Context, []byte) error

var transports = []transport{(*serve).overHTTP, (*serve).overGRPC}

func (s *serve) export(ctx context.Context, send transport, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return send(s, ctx, body)
}

func (s *serve) overHTTP(ctx context.Context, body []byte) error {
	code, text, err := s.Request(ctx, s.Endpoint()+"/v1/traces", "application/x-protobuf", body)
	if err != nil {
		return err
	}
	switch code {
	case http.StatusOK:
		return nil
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return errRetry
	}
	return fmt.Errorf("%w: %d: %q", errFinal, code, text)
}

func (s *serve) overGRPC(ctx context.Context, body []byte) error {
	// Unknown fields are sent as they are, which spares decoding the body.
	var request tracepb.ExportTraceServiceRequest
	request.ProtoReflect().SetUnknown(body)
	_, err := tracepb.NewTraceServiceClient(s.grpc).Export(ctx, &request)
	switch status.Code(err) {
	case codes.OK, codes.Canceled, codes.DeadlineExceeded:
		return err
	case codes.Unavailable:
		return errRetry
	}
	return fmt.Errorf("%w: %w", errFinal, err)
}

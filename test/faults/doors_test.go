//go:build linux

package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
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

// doors are the listeners of one run of serve.
type doors struct {
	otlpHTTP, pages string
	client          *http.Client
	otlpGRPC        *grpc.ClientConn
}

func newDoors(otlpGRPC, otlpHTTP, pages string) *doors {
	conn, err := grpc.NewClient("passthrough:///"+otlpGRPC, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		panic(err)
	}
	return &doors{otlpHTTP, pages, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}, conn}
}

func (d *doors) close() {
	d.client.CloseIdleConnections()
	_ = d.otlpGRPC.Close()
}

// transport sends an encoded request. It returns nil only for an acknowledgement.
type transport func(*doors, context.Context, []byte) error

var transports = []transport{(*doors).overHTTP, (*doors).overGRPC}

func (s *serve) export(ctx context.Context, send transport, body []byte) error {
	at := s.doors.Load()
	if at == nil {
		return errDown
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return send(at, ctx, body)
}

func (d *doors) overHTTP(ctx context.Context, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+d.otlpHTTP+"/v1/traces", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-protobuf")
	response, err := d.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return errRetry
	}
	return fmt.Errorf("%w: %s: %q", errFinal, response.Status, text)
}

func (d *doors) overGRPC(ctx context.Context, body []byte) error {
	// Unknown fields are sent as they are, which spares decoding the body.
	var request tracepb.ExportTraceServiceRequest
	request.ProtoReflect().SetUnknown(body)
	_, err := tracepb.NewTraceServiceClient(d.otlpGRPC).Export(ctx, &request)
	switch status.Code(err) {
	case codes.OK, codes.Canceled, codes.DeadlineExceeded:
		return err
	case codes.Unavailable:
		return errRetry
	}
	return fmt.Errorf("%w: %w", errFinal, err)
}

package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"

	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"
)

// spansInFlight is how many spans await an answer at once, whatever the size of a request. It fills the peer's batches.
const spansInFlight = 16_000

// transport is how requests travel. The zero value is protobuf over HTTP.
type transport struct{ grpc, gzip, json bool }

// encode turns a protobuf request into what goes on the wire.
func (t transport) encode(request []byte) ([]byte, error) {
	switch {
	case t.json:
		parsed := ptraceotlp.NewExportRequest()
		if err := parsed.UnmarshalProto(request); err != nil {
			return nil, err
		}
		return parsed.MarshalJSON()
	case t.gzip:
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, err := writer.Write(request)
		err = errors.Join(err, writer.Close())
		return packed.Bytes(), err
	}
	return request, nil
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: spansInFlight}}

// post fails unless the request is acknowledged.
func (t transport) post(ctx context.Context, to *side, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+to.http+"/v1/traces", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-protobuf")
	if t.json {
		request.Header.Set("Content-Type", "application/json")
	}
	if t.gzip {
		request.Header.Set("Content-Encoding", "gzip")
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %q", response.Status, answer)
	}
	return err
}

// send has so many requests in flight, each on a connection of its own. The last goes once all others are acknowledged.
func (t transport) send(ctx context.Context, to *side, requests iter.Seq[[]byte], inFlight int) error {
	defer client.CloseIdleConnections()
	senders := make(chan func([]byte) error, inFlight)
	for range inFlight {
		if !t.grpc {
			senders <- func(body []byte) error { return t.post(ctx, to, body) }
			continue
		}
		conn, err := grpc.NewClient(to.grpc, grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			return err
		}
		defer conn.Close()
		senders <- func(body []byte) error {
			// A message writes out the fields that it does not know as they are.
			var request emptypb.Empty
			request.ProtoReflect().SetUnknown(body)
			return conn.Invoke(ctx, "/opentelemetry.proto.collector.trace.v1.TraceService/Export", &request, &emptypb.Empty{})
		}
	}
	sending, failed := errgroup.WithContext(ctx)
	var held []byte
	for next := range requests {
		if body := held; body != nil && failed.Err() == nil {
			sender := <-senders
			sending.Go(func() error {
				defer func() { senders <- sender }()
				return sender(body)
			})
		}
		held = next
	}
	if err := sending.Wait(); err != nil {
		return err
	}
	return (<-senders)(held)
}

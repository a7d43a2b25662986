package main

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
)

// recordsPerExport stands for the records that an instance handles between two exports.
const recordsPerExport = 10_000

// exporterRequests plays the polls through our own recorder, without keys, and returns what it sends.
func exporterRequests(ctx context.Context, polls iter.Seq[poll]) (requests [][]byte, err error) {
	var mu sync.Mutex
	var failures error
	fail := func(err error) {
		mu.Lock()
		defer mu.Unlock()
		failures = errors.Join(failures, err)
	}
	capture := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := readBody(r)
		fail(err)
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, body)
	}))
	defer capture.Close()

	var recorders [instances]*recorder.Recorder
	for i := range recorders {
		options := recorder.Options{Endpoint: capture.URL, Protocol: "http/protobuf", Instance: fmt.Sprint("worker-", i), CloseTimeout: patience, OnError: fail}
		if recorders[i], err = recorder.New(recorder.Consumer{Group: group}, options); err != nil {
			return nil, err
		}
	}
	var unsent [instances]int
	latest := 0
	for p := range polls {
		latest = p.instance()
		record(ctx, recorders[latest], p)
		unsent[latest] += len(p.done)
		if unsent[latest] >= recordsPerExport {
			unsent[latest] = 0
			fail(recorders[latest].Flush(ctx))
		}
	}
	for i := range recorders {
		fail(recorders[(latest+1+i)%instances].Close())
	}
	mu.Lock()
	defer mu.Unlock()
	return requests, failures
}

func readBody(r *http.Request) ([]byte, error) {
	if r.Header.Get("Content-Encoding") != "gzip" {
		return io.ReadAll(r.Body)
	}
	body, err := gzip.NewReader(r.Body)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(body)
}

func record(ctx context.Context, r *recorder.Recorder, p poll) {
	at := recorder.Partition{Topic: topic, ID: p.partition}
	var runs schema.Ranges
	for _, offset := range p.delivered {
		runs = runs.Append(schema.Range{Start: offset, End: offset + 1})
	}
	for _, run := range runs {
		r.Polled(at, int64(run.Start), int64(run.End-1))
	}
	if p.commitFirst {
		commit(r, at, p.last())
	}
	for _, offset := range p.done {
		r.Done(ctx, at, int64(offset), schema.OK)
	}
	if !p.commitFirst {
		commit(r, at, p.last())
	}
}

func commit(r *recorder.Recorder, at recorder.Partition, last uint64) {
	r.StartCommit(map[recorder.Partition]int64{at: int64(last + 1)}).End(recorder.Always(schema.OK))
}

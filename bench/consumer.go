package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kotel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/trace"

	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	// consumerPoll is Kafka's default for max.poll.records.
	consumerPoll = 500
	workers      = 64
)

// expense is what this process spent on each record, with the export to a serve that runs beside it.
type expense struct{ cpuNanos, allocations float64 }

func spend(records int, work func() error) (expense, error) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	self, n := pid(os.Getpid()), float64(records)
	cpu := self.cpu()
	err := work()
	cpu = self.cpu() - cpu
	runtime.ReadMemStats(&after)
	return expense{float64(cpu) / n, float64(after.Mallocs-before.Mallocs) / n}, err
}

// consumerCost calls each instrumentation as a poll loop would, with no broker and no work in the handler.
func consumerCost(ctx context.Context, r *rig) ([]result, error) {
	s, err := r.startOurs(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	// Blocked on its queue, the SDK exports one batch at a time, so more would only take long.
	few, many := r.records/20, max(r.records/(workers*consumerPoll), 1)*workers*consumerPoll
	theirs, theirsErr := spend(few, func() error { return withKotel(ctx, s.http, few) })
	ours, oursErr := spend(many, func() error { return withRecorder(ctx, s.http, many, 1, consumerPoll) })
	// Both of these poll enough to keep every worker busy.
	alone, aloneErr := spend(many, func() error { return withRecorder(ctx, s.http, many, 1, workers*consumerPoll) })
	pooled, pooledErr := spend(many, func() error { return withRecorder(ctx, s.http, many, workers, workers*consumerPoll) })
	return []result{
		lower("CPU a record against kotel, ns", ours.cpuNanos, theirs.cpuNanos, 20),
		// A poll's spans do allocate. One allocation per record would make this 1 or more.
		limit("Allocations a record", ours.allocations, 0.5),
		growth("CPU a record with 64 workers on one partition against one, ns", pooled.cpuNanos, alone.cpuNanos, 3),
	}, errors.Join(theirsErr, oursErr, aloneErr, pooledErr)
}

func withKotel(ctx context.Context, endpoint string, records int) error {
	exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL("http://"+endpoint+"/v1/traces"))
	if err != nil {
		return err
	}
	provider := trace.NewTracerProvider(trace.WithBatcher(exporter, trace.WithBlocking()))
	tracer := kotel.NewTracer(kotel.TracerProvider(provider), kotel.ConsumerGroup("kotel"))
	record := &kgo.Record{Topic: topic}
	for offset := range int64(records) {
		record.Offset, record.Context = offset, nil
		tracer.OnFetchRecordBuffered(record)
		tracer.OnFetchRecordUnbuffered(record, true)
		_, span := tracer.WithProcessSpan(record)
		span.End()
	}
	return provider.Shutdown(ctx)
}

func withRecorder(ctx context.Context, endpoint string, records, workers, pollSize int) error {
	failed, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	r, err := recorder.New(recorder.Consumer{Group: fmt.Sprintf("recorder-%d-%d", workers, pollSize)}, recorder.Options{
		Endpoint: "http://" + endpoint, Protocol: "http/protobuf", CloseTimeout: patience, OnError: fail,
	})
	if err != nil {
		return err
	}
	at := recorder.Partition{Topic: topic}
	var taken atomic.Int64
	for first := 0; first < records; first += pollSize {
		r.Polled(at, int64(first), int64(first+pollSize-1))
		work := func() {
			for offset := taken.Add(1) - 1; offset < int64(first+pollSize); offset = taken.Add(1) - 1 {
				r.Done(ctx, at, offset, schema.OK)
			}
		}
		taken.Store(int64(first))
		var working sync.WaitGroup
		for range workers - 1 {
			working.Go(work)
		}
		work()
		working.Wait()
		commit(r, at, uint64(first+pollSize-1))
	}
	err = r.Close()
	return cmp.Or(context.Cause(failed), err)
}

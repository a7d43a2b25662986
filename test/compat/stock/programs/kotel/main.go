// Command kotel is a franz-go poll loop that commits after its records, or in mode commit-first before them.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kotel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/trace"
)

func main() {
	ctx, group := context.Background(), os.Getenv("GROUP")
	work := time.Duration(must(strconv.Atoi(os.Getenv("WORK_MS")))) * time.Millisecond
	provider := trace.NewTracerProvider(trace.WithBatcher(must(otlptracehttp.New(ctx))))
	tracer := kotel.NewTracer(kotel.TracerProvider(provider), kotel.ConsumerGroup(group))
	client := must(kgo.NewClient(kgo.SeedBrokers(os.Getenv("BROKERS")), kgo.ConsumerGroup(group),
		kgo.ConsumeTopics(os.Getenv("TOPIC")), kgo.DisableAutoCommit(), kgo.WithHooks(tracer)))

	for left := must(strconv.Atoi(os.Getenv("RECORDS"))); left > 0; {
		fetches := client.PollFetches(ctx)
		records := must(fetches.Records(), fetches.Err())
		if len(records) == 0 {
			continue
		}
		commit := func() {
			ledger("commit", records[len(records)-1].Offset+1)
			must(0, client.CommitRecords(ctx, records...))
		}
		commitFirst := os.Getenv("MODE") == "commit-first"
		if commitFirst {
			commit()
		}
		for _, record := range records {
			_, span := tracer.WithProcessSpan(record)
			ledger("begin", record.Offset)
			time.Sleep(work)
			ledger("done", record.Offset)
			span.End()
		}
		if !commitFirst {
			commit()
		}
		left -= len(records)
	}
	client.Close()
	must(0, provider.Shutdown(ctx))
}

func ledger(step string, offset int64) { fmt.Println("ledger", step, offset, time.Now().UnixMilli()) }

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

package franzaudit_test

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/exporters/franzaudit"
)

func handle(context.Context, *kgo.Record) error { return nil }

func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	client, err := franzaudit.NewClient( // was kgo.NewClient
		kgo.SeedBrokers("localhost:9092"),
		kgo.ConsumerGroup("billing"),
		kgo.ConsumeTopics("orders"),
	)
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()

	for ctx.Err() == nil {
		for record := range client.PollFetches(ctx).RecordsAll() {
			err := handle(ctx, record)
			client.Done(record, err) // the one new line
		}
	}
}

func ExampleClient_DoneInTrace() {
	var (
		client *franzaudit.Client
		record *kgo.Record
		ctx    context.Context // holds the handler's span
	)
	if err := handle(ctx, record); err != nil {
		client.DoneInTrace(ctx, record, franzaudit.Failed)
	} else {
		client.Done(record, nil)
	}
}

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

func ExampleGroupTransactSession() {
	ctx := context.Background()
	session, err := franzaudit.NewGroupTransactSession( // was kgo.NewGroupTransactSession
		kgo.SeedBrokers("localhost:9092"),
		kgo.ConsumerGroup("billing"),
		kgo.ConsumeTopics("orders"),
		kgo.TransactionalID("billing-1"),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	)
	if err != nil {
		log.Print(err)
		return
	}
	defer session.Close()

	for err == nil {
		fetches := session.PollFetches(ctx)
		if err = session.Begin(); err != nil {
			break
		}
		ending := kgo.TryCommit
		for record := range fetches.RecordsAll() {
			failure := handle(ctx, record)
			session.Done(record, failure)
			if failure != nil && session.DeadLetter(ctx, record, "orders.dead", franzaudit.Failure{Stage: "charge", Attempts: 1}) != nil {
				ending = kgo.TryAbort
			}
		}
		_, err = session.End(ctx, ending)
	}
	log.Print(err)
}

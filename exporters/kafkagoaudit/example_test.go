package kafkagoaudit_test

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/segmentio/kafka-go"

	"github.com/commitaudit/commitaudit/exporters/kafkagoaudit"
)

func handle(context.Context, kafka.Message) error { return nil }

func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	reader, err := kafkagoaudit.NewReader(kafka.ReaderConfig{ // was kafka.NewReader
		Brokers: []string{"localhost:9092"},
		GroupID: "billing",
		Topic:   "orders",
	})
	if err != nil {
		log.Print(err)
		return
	}
	defer reader.Close()

	for err == nil {
		var message kafka.Message
		if message, err = reader.FetchMessage(ctx); err != nil {
			break
		}
		err = handle(ctx, message)
		reader.Done(message, err) // the one new line
		if err == nil {
			err = reader.CommitMessages(ctx, message)
		}
	}
	log.Print(err)
}

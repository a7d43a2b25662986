package confluentaudit_test

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/commitaudit/commitaudit/exporters/confluentaudit"
)

func handle(context.Context, *kafka.Message) error { return nil }

func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	consumer, err := confluentaudit.NewConsumer(&kafka.ConfigMap{ // was kafka.NewConsumer
		"bootstrap.servers":        "localhost:9092",
		"group.id":                 "billing",
		"enable.auto.offset.store": false,
	})
	if err != nil {
		log.Print(err)
		return
	}
	defer consumer.Close()

	err = consumer.Subscribe("orders", nil)
	for err == nil && ctx.Err() == nil {
		if message, ok := consumer.Poll(100).(*kafka.Message); ok {
			err = handle(ctx, message)
			consumer.Done(message, err) // the one new line
			if err == nil {
				_, err = consumer.StoreMessage(message)
			}
		}
	}
	log.Print(err)
}

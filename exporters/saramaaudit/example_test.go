package saramaaudit_test

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/IBM/sarama"

	"github.com/commitaudit/commitaudit/exporters/saramaaudit"
)

func handle(context.Context, *sarama.ConsumerMessage) error { return nil }

type handler struct{ group *saramaaudit.ConsumerGroup }

func (handler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (handler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (h handler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		err := handle(session.Context(), message)
		h.group.Done(message, err) // the one new line
		if err != nil {
			return err
		}
		session.MarkMessage(message, "")
	}
	return nil
}

func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	group, err := saramaaudit.NewConsumerGroup([]string{"localhost:9092"}, "billing", sarama.NewConfig()) // was sarama.NewConsumerGroup
	if err != nil {
		log.Print(err)
		return
	}
	defer group.Close()

	for ctx.Err() == nil {
		if err := group.Consume(ctx, []string{"orders"}, handler{group}); err != nil {
			log.Print(err)
			return
		}
	}
}

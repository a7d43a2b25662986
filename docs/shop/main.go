// Command shop plays the parts around commitaudit in docs/tutorial.md: Kafka, a chat room and a consumer.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/exporters/franzaudit"
)

const orders = 30

func main() {
	broken := flag.Bool("broken", false, "fail to charge orders 12 to 14, and commit anyway")
	start := flag.Int64("start", 0, "the first offset to charge")
	end := flag.Int64("end", orders, "one past the last offset to charge")
	flag.Parse()
	err := errors.New("usage: shop [flags] open|bill")
	switch flag.Arg(0) {
	case "open":
		err = open(context.Background())
	case "bill":
		err = bill(context.Background(), *broken, *start, min(*end, orders))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// open fills an in-memory Kafka with orders, and then prints each alert that it is sent.
func open(ctx context.Context) error {
	kafka, err := kfake.NewCluster(kfake.Ports(9092), kfake.SeedTopics(1, "orders"))
	if err != nil {
		return err
	}
	defer kafka.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(kafka.ListenAddrs()...), kgo.DefaultProduceTopic("orders"))
	if err != nil {
		return err
	}
	defer producer.Close()
	for n := range orders {
		if err := producer.ProduceSync(ctx, kgo.StringRecord(fmt.Sprint("order ", n))).FirstErr(); err != nil {
			return err
		}
	}
	fmt.Printf("Kafka is on 127.0.0.1:9092, with %d orders. Alerts appear below.\n", orders)
	return http.ListenAndServe("127.0.0.1:9099", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var alert struct{ Title, Text string }
		if err := json.NewDecoder(r.Body).Decode(&alert); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		fmt.Printf("\n%s\n%s\n", alert.Title, alert.Text)
	}))
}

// bill charges the orders from start up to end. Only a run to the end of the topic commits, so a replay does not rewind the group.
func bill(ctx context.Context, broken bool, start, end int64) error {
	client, err := franzaudit.NewClient(
		kgo.SeedBrokers("127.0.0.1:9092"), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit(),
		kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return map[string]map[int32]kgo.Offset{"orders": {0: kgo.NewOffset().At(start)}}, nil
		}))
	if err != nil {
		return err
	}
	defer client.Close()
	for next := start; next < end; {
		fetches := client.PollRecords(ctx, int(end-next))
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			client.Done(record, charge(record, broken))
			next = record.Offset + 1
		}
	}
	if end < orders {
		return nil
	}
	return client.CommitUncommittedOffsets(ctx)
}

func charge(order *kgo.Record, broken bool) error {
	if broken && order.Offset >= 12 && order.Offset <= 14 {
		return errors.New("the payment service timed out")
	}
	return nil
}

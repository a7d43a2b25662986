package audittest_test

import (
	"context"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/audittest"
	"github.com/commitaudit/commitaudit/exporters/franzaudit"
)

// consumeOnce stands for the code under test.
func consumeOnce(ctx context.Context, client *franzaudit.Client) error {
	for record := range client.PollFetches(ctx).RecordsAll() {
		client.Done(record, nil)
	}
	return client.CommitUncommittedOffsets(ctx)
}

func testConsumer(t *testing.T) {
	broker := kfake.MustCluster(kfake.SeedTopics(1, "orders"))
	defer broker.Close()

	var audit audittest.Exporter
	client, err := franzaudit.NewClientWith(franzaudit.Options{Exporter: &audit},
		kgo.SeedBrokers(broker.ListenAddrs()...), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"))
	if err != nil {
		t.Fatal(err)
	}
	if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr(); err != nil {
		t.Error(err)
	} else if err := consumeOnce(t.Context(), client); err != nil {
		t.Error(err)
	}
	client.Close()
	audit.Check(t)
}

func Example() {
	var t *testing.T // your test's
	testConsumer(t)
}

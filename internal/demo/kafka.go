package demo

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// topicLength is how many records each topic's one partition holds.
const topicLength = 30

const (
	ordersTopic = "demo-orders"
	clicksTopic = "demo-clicks"
)

// topics are two, so that deleting clicks does not expire the lost orders too.
type topics struct{ orders, clicks string }

// kafka is a broker inside this process, on loopback.
type kafka struct {
	*kfake.Cluster
	client *kgo.Client
}

func startKafka(ctx context.Context, names topics) (*kafka, error) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, names.orders, names.clicks))
	if err != nil {
		return nil, err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	if err != nil {
		cluster.Close()
		return nil, err
	}
	k := &kafka{cluster, client}
	var records []*kgo.Record
	for range topicLength {
		records = append(records, orderAndClick(names)...)
	}
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

func orderAndClick(names topics) []*kgo.Record {
	return []*kgo.Record{{Topic: names.orders, Value: []byte("order")}, {Topic: names.clicks, Value: []byte("click")}}
}

// deleteBelow moves the start of the log, as retention does.
func (k *kafka) deleteBelow(ctx context.Context, topic string, offset int64) error {
	var starts kadm.Offsets
	starts.AddOffset(topic, 0, offset, -1)
	deleted, err := kadm.NewClient(k.client).DeleteRecords(ctx, starts)
	return errors.Join(err, deleted.Error())
}

func (k *kafka) close() {
	k.client.Close()
	k.Close()
}

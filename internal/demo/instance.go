package demo

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/exporters/franzaudit"
)

const batchSize = 10

// workTime keeps polls, attempts and commits apart in the page's picture.
const workTime = 3 * time.Millisecond

// instance is one consumer's life. It stops after so many records, even inside a batch.
type instance struct {
	commitFirst bool
	stopAfter   int
}

func (i instance) run(ctx context.Context, g *group, name, endpoint string) error {
	client, err := franzaudit.NewClientWith(franzaudit.Options{Endpoint: endpoint, Instance: name},
		kgo.SeedBrokers(g.kafka.ListenAddrs()...), kgo.ConsumerGroup(g.name), kgo.ConsumeTopics(g.topic), kgo.DisableAutoCommit())
	if err != nil {
		return err
	}
	defer client.Close()
	commit := func(batch []*kgo.Record) error {
		time.Sleep(workTime)
		g.ledger.committed = batch[len(batch)-1].Offset + 1
		return client.CommitRecords(ctx, batch...)
	}

	for left := i.stopAfter; left > 0; left -= batchSize {
		batch, err := pollBatch(ctx, client)
		if err == nil && i.commitFirst {
			err = commit(batch)
		}
		if err != nil {
			return err
		}
		for _, record := range batch[:min(left, batchSize)] {
			time.Sleep(workTime)
			g.ledger.process(record.Offset)
			client.Done(record, nil)
		}
		if !i.commitFirst && left >= batchSize {
			if err := commit(batch); err != nil {
				return err
			}
		}
	}
	return nil
}

// pollBatch fills a batch, so that every run has the same offsets.
func pollBatch(ctx context.Context, client *franzaudit.Client) ([]*kgo.Record, error) {
	var batch []*kgo.Record
	for len(batch) < batchSize {
		fetches := client.PollRecords(ctx, batchSize-len(batch))
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		batch = append(batch, fetches.Records()...)
	}
	return batch, nil
}

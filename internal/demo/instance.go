package demo

import (
	"context"
	"fmt"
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

// seat is what the instances of one group share.
type seat struct {
	brokers                []string
	endpoint, group, topic string
	// processed and committing are told each offset.
	processed, committing func(int64)
}

// run lives the life of a group's nth instance.
func (i instance) run(ctx context.Context, s seat, n int) error {
	name := fmt.Sprintf("%s-%d", s.group, n+1)
	if err := i.consume(ctx, s, name); err != nil {
		return fmt.Errorf("consumer %s: %w", name, err)
	}
	return nil
}

func (i instance) consume(ctx context.Context, s seat, name string) error {
	client, err := franzaudit.NewClientWith(franzaudit.Options{Endpoint: s.endpoint, Instance: name},
		kgo.SeedBrokers(s.brokers...), kgo.ConsumerGroup(s.group), kgo.ConsumeTopics(s.topic), kgo.DisableAutoCommit())
	if err != nil {
		return err
	}
	defer client.Close()
	commit := func(batch []*kgo.Record) error {
		time.Sleep(workTime)
		s.committing(batch[len(batch)-1].Offset + 1)
		// An interrupt must not make a sound group repeat its last batch.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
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
			s.processed(record.Offset)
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

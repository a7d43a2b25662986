package confluentaudit

import (
	"errors"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// Commit is kafka.Consumer.Commit. The client chooses the offsets, so they are recorded once it has named them.
func (c *Consumer) Commit() ([]kafka.TopicPartition, error) {
	committed, err := c.Consumer.Commit()
	if err == nil {
		c.commits.answered(committed, nil)
	} else if failure, _ := errors.AsType[kafka.Error](err); failure.Code() != kafka.ErrNoOffset {
		c.commits.endStored(outcomeOf(err))
	}
	return committed, err
}

// CommitMessage is kafka.Consumer.CommitMessage.
func (c *Consumer) CommitMessage(message *kafka.Message) ([]kafka.TopicPartition, error) {
	if message.TopicPartition.Error != nil {
		return c.Consumer.CommitMessage(message) // for its error
	}
	next := message.TopicPartition
	next.Offset++
	return c.CommitOffsets([]kafka.TopicPartition{next})
}

// CommitOffsets is kafka.Consumer.CommitOffsets.
func (c *Consumer) CommitOffsets(offsets []kafka.TopicPartition) ([]kafka.TopicPartition, error) {
	if offsets == nil {
		return c.Commit()
	}
	c.commits.sending(offsets)
	committed, err := c.Consumer.CommitOffsets(offsets)
	if err != nil {
		c.commits.answered(offsets, err)
	} else {
		c.commits.answered(committed, nil)
	}
	return committed, err
}

// StoreMessage is kafka.Consumer.StoreMessage.
func (c *Consumer) StoreMessage(message *kafka.Message) ([]kafka.TopicPartition, error) {
	return c.stored(c.Consumer.StoreMessage(message))
}

// StoreOffsets is kafka.Consumer.StoreOffsets.
func (c *Consumer) StoreOffsets(offsets []kafka.TopicPartition) ([]kafka.TopicPartition, error) {
	return c.stored(c.Consumer.StoreOffsets(offsets))
}

func (c *Consumer) stored(offsets []kafka.TopicPartition, err error) ([]kafka.TopicPartition, error) {
	for _, at := range offsets {
		if at.Error == nil && err == nil {
			c.commits.store(partitionOf(at), int64(at.Offset))
		}
	}
	return offsets, err
}

// Seek is kafka.Consumer.Seek. A seek clears the partition's stored offset.
func (c *Consumer) Seek(partition kafka.TopicPartition, ignoredTimeoutMs int) error {
	c.commits.store(partitionOf(partition), 0)
	return c.Consumer.Seek(partition, ignoredTimeoutMs)
}

// SeekPartitions is kafka.Consumer.SeekPartitions.
func (c *Consumer) SeekPartitions(partitions []kafka.TopicPartition) ([]kafka.TopicPartition, error) {
	for _, at := range partitions {
		c.commits.store(partitionOf(at), 0)
	}
	return c.Consumer.SeekPartitions(partitions)
}

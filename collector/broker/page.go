package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sort"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/schema"
)

type position struct {
	partition
	offset uint64
}

// page is what one fetch showed of a log. Of the records' keys, values and headers it holds only whether a value is empty.
type page struct {
	// Range is the offsets that were read. Those without a record here hold nothing.
	schema.Range
	records []record
}

type recordKind uint8

const (
	deliverable recordKind = iota
	aborted
	marker
)

type record struct {
	offset uint64
	stamp  int64
	kind   recordKind
	empty  bool
	// abortion is the transaction of an aborted record, or the one that a marker aborts.
	abortion *abortion
}

// abortion identifies an aborted transaction within a partition.
type abortion struct {
	producer int64
	first    uint64
}

// fetch reads as a read_committed consumer would. Kafka sends a whole batch even if it is larger
// than size, but only for the first partition of a request. So each fetch is a request of its own.
func (c *cluster) fetch(ctx context.Context, t description, from position, size int32) (*kmsg.FetchResponseTopicPartition, error) {
	leader, ok := t.leaders[from.index]
	if !ok {
		return nil, kerr.UnknownTopicOrPartition
	}
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = from.index, int64(from.offset), size
	// With the topic id and the epoch, the broker refuses to read a log that has been reset meanwhile.
	asked.CurrentLeaderEpoch = leader.epoch
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = readCommitted
	request.Topics = []kmsg.FetchRequestTopic{{Topic: from.topic, TopicID: t.id, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	// Fetches have a connection of their own, which may have broken unnoticed since the last one.
	generic, err := c.client.Broker(int(leader.broker)).RetriableRequest(ctx, request)
	if err != nil {
		return nil, err
	}
	response := generic.(*kmsg.FetchResponse)
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, errors.Join(errors.New("the answer lacks the partition"), kerr.ErrorForCode(response.ErrorCode))
	}
	answer := &response.Topics[0].Partitions[0]
	return answer, kerr.ErrorForCode(answer.ErrorCode)
}

func pageOf(from uint64, answer *kmsg.FetchResponseTopicPartition) (page, error) {
	var p page
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: int64(from), KeepControlRecords: true},
		answer, kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil {
		return p, fetched.Err
	}
	p.Range = schema.Range{Start: from, End: uint64(next)}
	if answer.LastStableOffset >= 0 {
		p.End = min(p.End, uint64(answer.LastStableOffset))
	}

	// Each producer's aborted transactions follow one another.
	slices.SortFunc(answer.AbortedTransactions, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	abortions := map[int64][]*abortion{}
	for _, t := range answer.AbortedTransactions {
		abortions[t.ProducerID] = append(abortions[t.ProducerID], &abortion{t.ProducerID, uint64(t.FirstOffset)})
	}
	for _, fetched := range fetched.Records {
		r := record{offset: uint64(fetched.Offset), stamp: nanos(fetched.Timestamp.UnixMilli()), empty: len(fetched.Value) == 0}
		if r.offset >= p.End {
			break
		}
		ahead := abortions[fetched.ProducerID]
		inside := fetched.Attrs.IsTransactional() && len(ahead) > 0 && ahead[0].first <= r.offset
		switch {
		case fetched.Attrs.IsControl():
			r.kind = marker
			if inside && isAbort(fetched) {
				r.abortion, abortions[fetched.ProducerID] = ahead[0], ahead[1:]
			}
		case inside:
			r.kind, r.abortion = aborted, ahead[0]
		}
		p.records = append(p.records, r)
	}
	return p, nil
}

// within gives the records in a range.
func (p *page) within(r schema.Range) []record {
	index := func(offset uint64) int {
		return sort.Search(len(p.records), func(i int) bool { return p.records[i].offset >= offset })
	}
	return p.records[index(r.Start):index(max(r.Start, r.End))]
}

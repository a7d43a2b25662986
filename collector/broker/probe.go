package broker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/schema"
)

// Kafka sends a whole batch even if it is larger than fetchBytes, but only for
// the first partition of a request. So each probe is a request of its own.
const (
	fetchBytes       = 64 << 10
	fetchesPerProbe  = 8
	fetchesPerUpdate = 64
)

type position struct {
	partition
	offset uint64
}

// probe is what reading the log from a position has shown so far.
type probe struct {
	topicID [16]byte
	// next is the first offset that is not known to be a marker, aborted or compacted away.
	next uint64
	// deliverable says that a consumer would be handed next.
	deliverable bool
	// lastMs is the timestamp of the last record or marker that was seen.
	lastMs int64
	tried  time.Time
}

type probes map[position]probe

// findNextRecords fills in Probed and NextRecord, so that a trailing marker never looks like an owed record.
func (w *Watcher) findNextRecords(ctx context.Context, v view, samples []schema.Sample, before map[schema.Stream]uint64) {
	wanted := map[position]bool{}
	for stream, committed := range w.commits {
		wanted[position{partitionOf(stream), committed}] = false
	}
	for _, s := range samples {
		earlier, seen := before[s.Stream]
		if seen && earlier == s.Committed || s.ExpiringBelow > s.Committed {
			wanted[position{partitionOf(s.Stream), s.Committed}] = true
		}
	}
	w.atCommits.update(ctx, w.kafka, v, wanted)

	for i := range samples {
		s := &samples[i]
		found, known := w.atCommits[position{partitionOf(s.Stream), s.Committed}]
		// An unfinished answer still matters once the markers that it passed are leaving the log.
		leaving := found.next > s.Committed && max(s.LogStart, s.ExpiringBelow) > s.Committed
		switch {
		case !known:
		case found.deliverable || found.next >= s.LogEnd || leaving:
			s.Probed, s.NextRecord = true, min(found.next, s.LogEnd)
		case found.tried.IsZero() && s.ExpiringBelow > s.Committed:
			// The warning waits for its turn to be checked.
			s.ExpiringBelow = s.Committed
			if s.ExpiringBelow <= s.LogStart {
				s.ExpiringBelow, s.ExpiringBy = 0, 0
			}
		}
	}
}

// update forgets every position that is absent from wanted, and reads on from
// those that are true there, longest waiting first.
func (ps probes) update(ctx context.Context, kafka *cluster, v view, wanted map[position]bool) {
	maps.DeleteFunc(ps, func(at position, p probe) bool {
		_, kept := wanted[at]
		t, described := v.topics[at.topic]
		_, end, bounded := v.bounds(at.partition)
		recreated, truncated := described && t.id != p.topicID, bounded && end < p.next
		return !kept || recreated || truncated
	})
	unfinished := func(at position, p probe) bool {
		start, end, _ := v.bounds(at.partition)
		return !p.deliverable && start <= p.next && p.next < end
	}
	var queue []position
	for at, read := range wanted {
		t, described := v.topics[at.topic]
		p, begun := ps[at]
		if !begun {
			p = probe{topicID: t.id, next: at.offset}
		}
		if read && described && unfinished(at, p) {
			ps[at], queue = p, append(queue, at)
		}
	}
	slices.SortFunc(queue, func(a, b position) int { return ps[a].tried.Compare(ps[b].tried) })

	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	budget := fetchesPerUpdate
	for _, at := range queue {
		p := ps[at]
		for n := 0; n < fetchesPerProbe && budget > 0 && ctx.Err() == nil && unfinished(at, p); n++ {
			budget--
			from := p.next
			err := p.readOn(ctx, kafka.client, at.partition, v.topics[at.topic])
			// An open transaction lets the read make no progress.
			if kafka.note(ctx, "read the log", err, "topic", at.topic, "partition", at.index) || p.next == from {
				break
			}
		}
		ps[at] = p
	}
}

// readOn makes one fetch, and keeps nothing of the records but an offset and a timestamp.
func (p *probe) readOn(ctx context.Context, client *kgo.Client, part partition, t topic) error {
	p.tried = time.Now()
	leader, ok := t.leaders[part.index]
	if !ok {
		return kerr.UnknownTopicOrPartition
	}
	ask := kmsg.NewFetchRequestTopicPartition()
	ask.Partition, ask.FetchOffset, ask.PartitionMaxBytes = part.index, int64(p.next), fetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = 1 // read_committed
	request.Topics = []kmsg.FetchRequestTopic{{Topic: part.topic, TopicID: t.id, Partitions: []kmsg.FetchRequestTopicPartition{ask}}}
	response, err := request.RequestWith(ctx, client.Broker(int(leader)))
	if err != nil {
		return err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return errors.Join(errors.New("the answer lacks the partition"), kerr.ErrorForCode(response.ErrorCode))
	}
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Offset: ask.FetchOffset, IsolationLevel: kgo.ReadCommitted(), KeepControlRecords: true,
	}, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil {
		return fetched.Err
	}
	for _, record := range fetched.Records {
		p.lastMs = record.Timestamp.UnixMilli()
		if !record.Attrs.IsControl() {
			next, p.deliverable = record.Offset, true
			break
		}
	}
	p.next = uint64(next)
	return nil
}

package broker

import (
	"cmp"
	"context"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/schema"
)

// history is a reading of one partition of the offsets topic, up to where the commit feed began.
// It only dates what was already there: since when a group has been empty, and a commit has stood.
type history struct {
	next uint64
	done bool
	// The latest so far. A later record may still replace them.
	commits map[*stream]dated
	emptied map[*group]int64
}

type dated struct {
	offset uint64
	at     int64
}

// offsetsPartitionOf is the partition of the offsets topic that holds a group: its Java hash code, modulo their number.
func offsetsPartitionOf(group string, partitions int) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(group)) {
		hash = 31*hash + int32(unit)
	}
	// The negation of the lowest int32 is itself, which Kafka takes as 0.
	return max(hash, -hash, 0) % int32(partitions)
}

// readHistories reads on where a commit is running out from an unknown moment. It leaves half of the budget.
func (w *Watcher) readHistories(ctx context.Context) {
	if !w.feed.running() || w.offsetsRetention == 0 {
		return
	}
	needed := map[partition]bool{}
	for key, s := range w.streams {
		if members := s.group.towards(key.Topic); s.exists && s.expiryBase() == 0 &&
			members != "" && members != schema.Subscribed && !s.expiryCarriesOver() {
			offsetsPartition := offsetsPartitionOf(key.Group, len(w.feed.began))
			if w.feed.histories[offsetsPartition] == nil {
				w.feed.histories[offsetsPartition] = &history{commits: map[*stream]dated{}, emptied: map[*group]int64{}}
			}
			if !w.feed.histories[offsetsPartition].done {
				needed[partition{offsetsTopic, offsetsPartition}] = true
			}
		}
	}
	if len(needed) == 0 {
		return
	}
	topic := w.kafka.describe(ctx, []string{offsetsTopic})[offsetsTopic]
	reserve, deadline := w.reader.balance/2, time.Now().Add(w.cfg.Interval/4)
	for p, start := range w.kafka.listOffsets(ctx, followCommits, readUncommitted, all(needed, logStart)) {
		h, end := w.feed.histories[p.index], w.feed.began[p].offset
		h.next = max(h.next, start.offset)
		for h.next < end && w.reader.balance > reserve && time.Now().Before(deadline) {
			answer := w.reader.fetch(ctx, topic, position{p, h.next}, maxFetch)
			if answer == nil || !w.takeHistory(h, answer) {
				break
			}
		}
		if h.next >= end {
			h.finish()
		}
	}
}

// takeHistory reports whether it got any further.
func (w *Watcher) takeHistory(h *history, answer *kmsg.FetchResponseTopicPartition) bool {
	from := h.next
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: int64(from), IsolationLevel: kgo.ReadCommitted()},
		answer, kgo.DefaultDecompressor(), nil)
	for _, record := range fetched.Records {
		e := decode(record)
		if e.stamped <= 0 {
			continue
		}
		at := e.stamped - int64(w.feed.clock.ahead())
		key := schema.Stream{Cluster: w.cfg.Name, Group: e.group, Topic: e.partition.topic, Partition: e.partition.index}
		if s := w.streams[key]; s != nil && e.kind == offsetCommit && !e.removed {
			h.commits[s] = dated{e.offset, at}
		} else if g := w.groups[e.group]; g != nil && e.kind == classicMembers && e.removed {
			h.emptied[g] = at
		}
	}
	h.next = uint64(next)
	return h.next > from
}

func (h *history) finish() {
	for s, commit := range h.commits {
		if s.committedAt == 0 && s.committed == commit.offset {
			s.committedAt = commit.at
		}
	}
	for g, at := range h.emptied {
		g.emptySince = cmp.Or(g.emptySince, at)
	}
	*h = history{done: true}
}

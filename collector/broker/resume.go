package broker

import (
	"cmp"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// resume carries on from the last samples before a restart. Where streams share a log, the newest speaks for it.
func (w *Watcher) resume(known []schema.Sample) {
	for _, sample := range slices.SortedFunc(slices.Values(known), func(a, b schema.Sample) int { return cmp.Compare(a.At, b.At) }) {
		key, p := sample.Stream, partitionOf(sample.Stream)
		if key.Cluster != w.cfg.Name || !w.cfg.Watches(key.Group, key.Topic) {
			continue
		}
		s, log := w.stream(key.Group, p), w.logs[p]
		s.last, s.topicID, s.waitingSince = sample, sample.TopicID, sample.WaitingSince
		s.exists, s.committed = sample.Gone == "", sample.Committed
		w.resumeCopies(s)
		if s.committed > sample.LogEnd {
			s.beyond = s.committed
		}
		if s.exists && sample.Members != schema.NoMembers && sample.Members != schema.Manual {
			s.group.occupied = w.passes
		}

		if sample.Gone == schema.TopicDeleted && sample.TopicID == "" {
			log.absent, log.seenAt = 1, sample.At
			continue
		}
		if log.id != sample.TopicID || sample.Reset != nil {
			*log = partitionLog{}
		}
		log.absent, log.seenAt, log.id = 0, sample.At, sample.TopicID
		log.start, log.stable, log.end = sample.LogStart, sample.LastStable, sample.LogEnd
		log.epoch, log.intactEpoch, log.intactEnd = sample.LeaderEpoch, sample.LeaderEpoch, sample.LogEnd
		if !s.exists {
			continue
		}
		log.bytes, w.topics[p.topic].settings = sample.LogBytes, sample.Settings
		for _, b := range sample.Ages {
			log.edge(b.Age).below, log.edge(nearAge(b.Age)).below = b.PastBelow, b.NearBelow
		}
		if sample.Probed {
			found := sample.NextRecord < sample.LastStable
			w.reader.probes[position{p, s.committed}] = &probe{
				from: s.committed, next: sample.NextRecord, deliverable: found, stamp: sample.OldestAt, met: found, firstStamp: sample.OldestAt,
			}
		}
	}
}

package broker

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// dipPatience is how long a log end that fell without a truncation is taken for a new leader catching up.
const dipPatience = time.Minute

// topic is what the watcher remembers of a topic.
type topic struct {
	settings *schema.TopicSettings
	// id and partitions are from its last description. added holds when later partitions were first seen.
	id         [16]byte
	partitions int32
	added      map[int32]int64
}

// topic starts to remember a topic if need be.
func (w *Watcher) topic(name string) {
	if w.topics[name] == nil {
		w.topics[name] = &topic{added: map[int32]int64{}}
	}
}

func (t *topic) update(d description, at int64) {
	count := int32(len(d.leaders))
	if t.id != d.id || t.partitions == 0 {
		clear(t.added)
		t.id, t.partitions = d.id, count
	}
	for ; t.partitions < count; t.partitions++ {
		t.added[t.partitions] = at
	}
}

// partitionLog is what the watcher remembers of a partition. Its streams share it.
type partitionLog struct {
	// current says that this pass read it. absent counts the passes in a row that found no such partition.
	current bool
	absent  int
	// seenAt is the last time at which it is known not to have been replaced.
	seenAt int64
	// formerID tells a broker with stale metadata from yet another topic.
	id, formerID string
	epoch        int32
	// The log is known to have kept everything below intactEnd until intactEpoch.
	intactEpoch int32
	intactEnd   uint64
	dipSince    int64

	start, stable, end uint64
	bytes              int64
	rate               meter
	growth             growth
	// edges holds, by age, where the records that are at least that old end.
	edges map[time.Duration]*edge
}

// bounds is one reading of a log, all of it under one topic id and one leader epoch.
type bounds struct {
	id                 string
	epoch              int32
	start, stable, end uint64
}

// topicID spells an id as Kafka's tools do. Brokers before 2.8 have none.
func topicID(id [16]byte) string {
	if id == [16]byte{} {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// updateLogs takes a pass's readings, and tells the streams of any reset.
func (w *Watcher) updateLogs(ctx context.Context, v view) {
	for name, d := range w.described {
		w.topics[name].update(d, v.at)
	}
	maps.DeleteFunc(v.bounds, func(p partition, b bounds) bool {
		log := w.logs[p]
		return b.id != "" && (b.id == log.formerID || b.id == log.id && b.epoch < log.epoch)
	})
	resets := w.findResets(ctx, v)
	for p, log := range w.logs {
		if reset := resets[p]; reset != nil {
			log.restart(reset, v.bounds[p])
		}
		b, read := v.bounds[p]
		d, visible := w.described[p.topic]
		_, exists := d.leaders[p.index]
		log.current = read
		if read {
			log.update(b, v.at)
		} else if visible && !exists {
			log.absent, log.seenAt = log.absent+1, v.at
		}
	}
	if len(resets) == 0 {
		return
	}
	w.reader.forget(resets)
	for key, s := range w.streams {
		if reset := resets[partitionOf(key)]; reset != nil && s.sampled() {
			s.restart(*reset)
		}
	}
}

func (l *partitionLog) update(b bounds, at int64) {
	if b.end >= l.end {
		l.dipSince = 0
	} else {
		l.dipSince = cmp.Or(l.dipSince, at)
		if time.Duration(at-l.dipSince) < dipPatience {
			b.stable, b.end = max(b.stable, l.stable), l.end
		}
	}
	if l.id != b.id || l.intactEnd == 0 || l.intactEpoch == b.epoch {
		l.intactEpoch, l.intactEnd, l.seenAt = b.epoch, b.end, at
	}
	l.absent, l.id, l.epoch, l.start, l.stable, l.end = 0, b.id, b.epoch, b.start, b.stable, b.end
	l.rate.add(reading{at, l.end})
	l.growth.add(reading{at, l.end})
}

// fill sets a sample's fields of the log.
func (l *partitionLog) fill(sample *schema.Sample) {
	sample.TopicID, sample.LeaderEpoch = l.id, l.epoch
	sample.LogStart, sample.LastStable, sample.LogEnd = l.start, l.stable, l.end
}

package broker

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/schema"
)

// findResets compares each log with the one that was last seen under its name.
func (w *Watcher) findResets(ctx context.Context, v view) map[partition]*schema.LogReset {
	resets, epochs := map[partition]*schema.LogReset{}, map[partition]int32{}
	for p, b := range v.bounds {
		switch log := w.logs[p]; {
		case log.id != "" && b.id != "" && log.id != b.id, log.id == "" && log.absent > 0:
			resets[p] = &schema.LogReset{OldEnd: log.end}
		case log.intactEnd > 0 && 0 <= log.intactEpoch && log.intactEpoch < b.epoch:
			epochs[p] = log.intactEpoch
		}
	}
	for p, end := range w.kafka.epochEnds(ctx, epochs) {
		log := w.logs[p]
		log.intactEpoch = v.bounds[p].epoch
		if 0 <= end && uint64(end) < log.intactEnd {
			resets[p] = &schema.LogReset{From: uint64(end), OldEnd: log.intactEnd, Truncated: true}
		}
	}
	w.dateResets(ctx, v, resets)
	return resets
}

// dateResets goes by the first new record, as far as the passes bear its timestamp out.
func (w *Watcher) dateResets(ctx context.Context, v view, resets map[partition]*schema.LogReset) {
	firsts := w.kafka.listOffsets(ctx, searchByTime, readUncommitted, all(resets, firstStamped))
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	for p, reset := range resets {
		var stamp int64
		switch b, first := v.bounds[p], firsts[p]; {
		case b.end <= reset.From:
			stamp = v.at
		case first.found && first.offset == reset.From:
			stamp = nanos(first.ms)
		case b.start <= reset.From:
			if read := w.reader.read(ctx, w.described[p.topic], position{p, reset.From}, minFetch); len(read.records) > 0 {
				stamp = read.records[0].stamp
			}
		}
		reset.At = min(max(stamp, w.logs[p].seenAt), v.at)
	}
}

// epochEnds finds where each epoch's records end in the present leader's log, or -1 if it cannot tell.
func (c *cluster) epochEnds(ctx context.Context, epochs map[partition]int32) map[partition]int64 {
	if len(epochs) == 0 {
		return nil
	}
	byTopic := map[string][]kmsg.OffsetForLeaderEpochRequestTopicPartition{}
	for p, epoch := range epochs {
		asked := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
		asked.Partition, asked.LeaderEpoch = p.index, epoch
		byTopic[p.topic] = append(byTopic[p.topic], asked)
	}
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	for name, partitions := range byTopic {
		request.Topics = append(request.Topics, kmsg.OffsetForLeaderEpochRequestTopic{Topic: name, Partitions: partitions})
	}
	ends := map[partition]int64{}
	answers, _ := ask[*kmsg.OffsetForLeaderEpochResponse](ctx, c, checkEpochs, request)
	for _, answer := range answers {
		for _, t := range answer.Topics {
			for _, p := range t.Partitions {
				key := partition{t.Topic, p.Partition}
				if c.note(ctx, checkEpochs, t.Topic, kerr.ErrorForCode(p.ErrorCode)) {
					continue
				}
				ends[key] = p.EndOffset
				// The end of a later epoch says nothing of this one.
				if p.LeaderEpoch > epochs[key] {
					ends[key] = -1
				}
			}
		}
	}
	return ends
}

// restart forgets what was known of the old records.
func (l *partitionLog) restart(reset *schema.LogReset, b bounds) {
	former := l.id
	if reset.Truncated {
		former = l.formerID
	}
	*l = partitionLog{id: b.id, formerID: former}
}

// restart merges the reset with one that is still untold.
func (s *stream) restart(reset schema.LogReset) {
	if untold := s.reset; untold != nil {
		reset.At, reset.OldEnd = untold.At, untold.OldEnd
		reset.From, reset.Truncated = min(reset.From, untold.From), reset.Truncated && untold.Truncated
	}
	s.reset, s.waitingSince, s.beyond = &reset, 0, 0
	s.marks = slices.DeleteFunc(s.marks, func(offset uint64) bool { return offset >= reset.From })
}

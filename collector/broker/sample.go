package broker

import (
	"cmp"

	"github.com/commitaudit/commitaudit/schema"
)

// ratedAfter is how many intervals a rate is measured over before it is given.
const ratedAfter = 3

// sample appends what there is to tell of a stream. What cannot be told yet waits for a later pass.
func (w *Watcher) sample(v view, s *stream, samples []schema.Sample) []schema.Sample {
	log := w.logs[partitionOf(s.key)]
	_, read := v.groups[s.key.Group]
	// Kafka silently leaves out the offsets of topics that the asker may not describe, so the log must be visible.
	if !log.current && log.absent == 0 || s.exists && !read {
		return samples
	}
	if s.missing || log.absent > 1 {
		w.drop(s, v.at)
	}
	if !w.outbox.hasRoom(s.exists && s.committed < log.start && s.last.Committed >= s.last.LogStart) {
		return samples
	}
	if log.current && s.reset == nil && s.sampled() && s.topicID != log.id && (s.topicID != "" || s.last.Gone == schema.TopicDeleted) {
		// Other streams had told of the new topic before a restart.
		s.restart(schema.LogReset{At: v.at, OldEnd: s.last.LogEnd})
	}
	if s.ended != nil {
		samples = w.tellEnding(v, s, log, samples)
	}
	switch {
	case !log.current:
	case s.exists:
		if sample, ok := w.liveSample(v.at, s, log); ok && w.news(s, &sample) {
			samples, s.commits = s.tell(samples, sample), nil
		}
	case s.reset != nil:
		sample := schema.Sample{Stream: s.key, At: v.at, Gone: s.last.Gone, Reset: s.reset, Copies: w.copiesOf(s)}
		log.fill(&sample)
		samples = s.tell(samples, sample)
	}
	// Copies outlive the commit, and the topic that they came from.
	if !s.exists && s.last.Gone != "" && !sameCopies(s.last.Copies, w.copiesOf(s)) {
		sample := s.last
		sample.At, sample.Reset, sample.Copies = v.at, nil, w.copiesOf(s)
		samples = s.tell(samples, sample)
	}
	return samples
}

// tell records that a sample is on its way, and keeps each stream's samples in order of time.
func (s *stream) tell(samples []schema.Sample, sample schema.Sample) []schema.Sample {
	sample.At = max(sample.At, s.last.At+1)
	s.last, s.fresh, s.topicID = sample, false, cmp.Or(sample.TopicID, s.topicID)
	if sample.Reset != nil {
		s.reset = nil
	}
	return append(samples, sample)
}

// tellEnding tells the last commits, if their log is still there, and that the offset has gone.
func (w *Watcher) tellEnding(v view, s *stream, log *partitionLog, samples []schema.Sample) []schema.Sample {
	ended, sameLog := s.ended, log.current && s.reset == nil
	s.ended = nil
	if n := len(ended.commits); n > 0 && sameLog && ended.commits[n-1].Offset <= log.end {
		final := ended.commits[n-1]
		sample := s.last
		sample.At, sample.Committed, sample.Commits, sample.LogEnd = final.At, final.Offset, ended.commits, log.end
		sample.LastStable, sample.LogStart = log.stable, min(s.last.LogStart, log.start)
		sample.Fresh, sample.Added, sample.Reset = false, false, nil
		sample.Probed, sample.NextRecord, sample.OldestAt, sample.WaitingSince = false, 0, 0, 0
		samples = s.tell(samples, sample)
	}
	gone := schema.Sample{Stream: s.key, At: v.at, Gone: schema.OffsetsDeleted, Copies: w.copiesOf(s)}
	switch {
	case !log.current || s.reset != nil && !s.reset.Truncated:
		gone.Gone = schema.TopicDeleted
	case ended.expired:
		gone.Gone = schema.OffsetsExpired
	}
	if s.exists {
		// A new commit follows, and its sample describes the log.
		gone.At = min(ended.at, v.at-1)
	}
	if sameLog || log.current && !s.exists {
		gone.Reset = s.reset
		log.fill(&gone)
	}
	return s.tell(samples, gone)
}

// liveSample reports false for a commit past the log end, until a second pass bears that out.
func (w *Watcher) liveSample(at int64, s *stream, log *partitionLog) (schema.Sample, bool) {
	p, t := partitionOf(s.key), w.topics[s.key.Topic]
	sample := schema.Sample{
		Stream: s.key, At: at, Committed: s.committed, Commits: s.commits, Reset: s.reset,
		Fresh: s.fresh, Added: s.fresh && t.added[p.index] > s.group.consuming[p.topic],
		Members: s.group.towards(p.topic), Settings: t.settings, LogBytes: log.bytes, OffsetsExpireAt: w.offsetsExpireAt(s, at),
		Copies: w.copiesOf(s),
	}
	log.fill(&sample)
	if owner := s.group.owners[p]; owner != nil {
		sample.Owner = *owner
	}
	for _, age := range w.ages(s.key) {
		sample.Ages = append(sample.Ages, log.boundary(age))
	}
	w.reader.probes[position{p, s.committed}].fill(&sample, log)

	s.still = true
	if unread(&sample) >= log.stable {
		s.waitingSince = 0
	} else {
		s.waitingSince = cmp.Or(s.waitingSince, at)
	}
	sample.WaitingSince = s.waitingSince

	s.rate.add(reading{at, s.committed})
	if min(s.rate.span(), log.rate.span()) >= min(ratedAfter*w.cfg.Interval, ratePeriod/2) {
		sample.Rated, sample.AppendRate, sample.CommitRate = true, log.rate.perSecond(), s.rate.perSecond()
	} else if last := &s.last; s.reset == nil && s.committed >= last.Committed {
		// After a restart the last rates stand in, so that no warning that rests on them comes or goes.
		sample.Rated, sample.AppendRate, sample.CommitRate = last.Rated, last.AppendRate, last.CommitRate
	}

	doubted := s.committed > log.end && s.beyond <= log.end
	s.beyond = 0
	if s.committed > log.end {
		s.beyond = s.committed
	}
	return sample, !doubted
}

// unread is the first offset that may hold a record for the group.
func unread(s *schema.Sample) uint64 { return max(s.Committed, s.NextRecord, s.LogStart) }

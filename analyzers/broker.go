package analyzers

import (
	"github.com/commitaudit/commitaudit/schema"
)

// broker sums up the samples of one stream.
type broker struct {
	// Live is the last sample with a committed offset, and Absent a later one without.
	Live   schema.Sample
	Absent *schema.Sample `json:",omitempty"`
	// Highest is the highest committed offset, and when it was stored.
	Highest point
	// Stored holds the latest commits, rising. FromStart is set while it begins with the group's first.
	Stored    []point `json:",omitempty"`
	FromStart bool    `json:",omitempty"`
	// Active is set once the group has been seen with members, or committing.
	Active bool `json:",omitempty"`
	// From is where the group may have started, if the watcher saw it before its first commit.
	From *uint64 `json:",omitempty"`
	// Adrift is set while the group has no position that Kafka would honour.
	Adrift *drift `json:",omitempty"`
	// Stamps holds when the first record of each owed finding was appended.
	Stamps map[uint64]int64 `json:",omitempty"`
	// stamped holds those that the running watcher has told. It follows only offsets that it was asked about.
	stamped map[uint64]bool
	// Copies holds the last word on each place in which records of the stream have waited.
	Copies []schema.CopyLog `json:",omitempty"`
	// Holes below Ripe have had time for their spans to arrive. Ripening is the next such bound.
	Ripe     uint64 `json:",omitempty"`
	Ripening point
}

// drift is where a consumer would have to go on, to miss nothing.
type drift struct {
	From  uint64
	Cause schema.Cause
}

// latest is the last sample of any sort.
func (b *broker) latest() schema.Sample {
	if b.Absent != nil {
		return *b.Absent
	}
	return b.Live
}

// committing reports whether the group has a committed offset now.
func (b *broker) committing() bool { return b.Live.At != 0 && b.Absent == nil }

// log is the last sample that showed the log.
func (b *broker) log() schema.Sample {
	if b.Absent != nil && b.Absent.LogEnd > 0 {
		return *b.Absent
	}
	return b.Live
}

func (b *broker) observeStamp(stamp schema.Stamp) {
	if b.Stamps == nil {
		b.Stamps = map[uint64]int64{}
	}
	if b.stamped == nil {
		b.stamped = map[uint64]bool{}
	}
	b.Stamps[stamp.Offset], b.stamped[stamp.Offset] = stamp.Appended, true
}

func (a *Auditor) observeSample(sample schema.Sample, now int64) {
	s := a.currentEra(sample.Stream)
	if s.Broker == nil {
		s.Broker = &broker{}
	}
	if sample.At <= s.Broker.latest().At {
		return
	}
	if reset := sample.Reset; reset != nil && (s.Began == nil || reset.At > s.Began.At) {
		s = a.beginEra(s, *reset, now)
	}
	b, day := s.Broker, dayOf(now)
	s.observeCopies(sample.Copies)
	sample.Copies = nil
	if sample.Gone != "" {
		if b.committing() && sample.Gone != schema.TopicDeleted {
			b.Adrift = &drift{From: b.Live.Committed, Cause: causeExpiredOffsets}
			if sample.Gone == schema.OffsetsExpired && b.Active && b.Live.Members != schema.Retired {
				s.addMark(seenAt(sample.At, fact{Kind: markForgotten, Day: day}), unread(b.Live, b.Live.LastStable))
			}
		}
		b.Absent = &sample
		return
	}

	if sample.Fresh && b.Live.At == 0 {
		b.From, b.FromStart = new(sample.LogStart), true
	}
	if sample.Added {
		b.Adrift = &drift{From: sample.LogStart, Cause: causeNewPartition}
	}
	// A restarted watcher cannot probe records that have left the log.
	if b.Live.Probed && !sample.Probed && b.Live.Committed == sample.Committed && sample.LogStart > b.Live.NextRecord {
		sample.Probed, sample.NextRecord = true, b.Live.NextRecord
	}
	s.followCommits(sample, day)
	s.followLogStart(sample, day)
	if sample.Committed > sample.LogEnd && b.Adrift == nil {
		s.addMark(seenAt(sample.At, fact{Kind: markJumped, Cause: causeBeyondEnd, Day: day}), schema.Range{Start: sample.LogEnd, End: sample.Committed})
	}
	b.Active = b.Active || sample.Fresh || sample.Members == schema.Subscribed
	sample.Commits = nil
	b.Live, b.Absent = sample, nil
}

func seenAt(at int64, f fact) mark { return mark{fact: f, Period: schema.Period{From: at, Until: at}} }

// followCommits marks where the committed offset fell, and where it jumped.
func (s *stream) followCommits(sample schema.Sample, day int32) {
	b := s.Broker
	previous, known := b.Live.Committed, b.committing()
	last := schema.StoredCommit{At: sample.At, Offset: sample.Committed}
	for _, commit := range append(sample.Commits[:len(sample.Commits):len(sample.Commits)], last) {
		// A commit from before a truncation stays behind until the group makes another.
		stale := s.Began != nil && s.Began.Truncated && b.Highest.At == 0 && commit.Offset == previous
		if stale || (known && commit.Offset == previous) {
			continue
		}
		moved := schema.Range{Start: min(previous, commit.Offset), End: max(previous, commit.Offset)}
		switch fell := commit.Offset < previous; {
		case !known || b.Highest.At == 0:
		case fell && commit.Memberless:
			s.addMark(seenAt(commit.At, fact{Kind: markReset, Cause: causeOperatorReset, Day: day, Probable: sample.Members == schema.Manual}), moved)
			// The reset shows that a second reading of these was a replay.
			for _, r := range s.marked(func(m *mark) bool { return m.Disposed || m.Kind == markRepeated }).Intersect(schema.SetOf(moved)) {
				s.touch(r.Start, r.End)
			}
		case fell:
			s.addMark(seenAt(commit.At, fact{Kind: markReset, Cause: causeStaleCommit, Day: day}), moved)
		case commit.Memberless:
			s.addMark(seenAt(commit.At, fact{Kind: markJumped, Cause: causeOperatorReset, Day: day, Probable: sample.Members == schema.Manual}), moved)
		}
		if b.Adrift != nil {
			s.addMark(seenAt(commit.At, fact{Kind: markJumped, Cause: b.Adrift.Cause, Day: day, Probable: true}), schema.Range{Start: b.Adrift.From, End: commit.Offset})
			b.Adrift = nil
		}
		if commit.Offset > b.Highest.Offset || b.Highest.At == 0 {
			b.Highest = point{At: commit.At, Offset: commit.Offset}
		}
		s.observeStored(commit)
		b.Active = b.Active || known
		previous, known = commit.Offset, true
	}
}

// followLogStart marks the records that left the log before the group had committed them.
func (s *stream) followLogStart(sample schema.Sample, day int32) {
	b := s.Broker
	if sample.Members == schema.Retired {
		return
	}
	if sample.Committed < sample.LogStart {
		s.overtake(sample, fact{Day: day}, unread(sample, sample.LogStart))
		b.Adrift = &drift{From: sample.LogStart, Cause: causeResetToLatest}
		return
	}
	// Between two samples a consumer can be overtaken, reset and commit again. Only its spans then show the jump.
	if before := b.Live; b.committing() && sample.LogStart > max(before.LogStart, before.Committed) {
		suspect := fact{Kind: markOvertaken, Day: day, Probable: true, abandonment: abandonment{Since: sample.At}}
		gone := unread(before, sample.LogStart)
		gone.Start = max(gone.Start, before.LogStart)
		s.addMark(seenAt(sample.At, suspect), gone)
		suspect.Kind, suspect.Cause = markJumped, causeResetToLatest
		s.addMark(seenAt(sample.At, suspect), schema.Range{Start: sample.LogStart, End: sample.Committed})
	}
}

func (s *stream) overtake(sample schema.Sample, f fact, gone schema.Range) {
	// A lone offset at the end of the log may be a transaction marker, unless the broker has shown it.
	if f.Kind = markOvertaken; gone.Len() > 1 || sample.Probed || gone.End < sample.LogEnd {
		known := s.marked(func(m *mark) bool { return m.Kind == markOvertaken && !m.Probable })
		for _, r := range schema.SetOf(gone).Subtract(known) {
			s.addMark(seenAt(sample.At, f), r)
		}
	}
}

// unread is the records from the committed offset up to end.
func unread(sample schema.Sample, end uint64) schema.Range {
	r := schema.Range{Start: sample.Committed, End: end}
	if sample.Probed {
		r.Start = max(r.Start, sample.NextRecord)
	}
	return r
}

// waitingRecords is what the group could read now. Unless the broker has shown it, a lone offset may be a marker.
func waitingRecords(sample schema.Sample) schema.Ranges {
	r := unread(sample, sample.LastStable)
	if r.Start = max(r.Start, sample.LogStart); !sample.Probed && r.Len() < 2 {
		return nil
	}
	return schema.SetOf(r)
}

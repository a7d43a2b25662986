package broker

import (
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/schema"
)

// Why the group's position moved, other than by reading.
const (
	StaleCommit    schema.Cause = "stale_commit"
	OperatorReset  schema.Cause = "operator_reset"
	ResetToLatest  schema.Cause = "reset_to_latest"
	NewPartition   schema.Cause = "new_partition"
	ExpiredOffsets schema.Cause = "expired_offsets"
	LogReset       schema.Cause = "log_reset"
	BeyondEnd      schema.Cause = "commit_beyond_end"
)

var (
	// Falls holds the offsets that the committed offset fell over.
	Falls = &marks.Table[Fall]{Name: "falls", Lasting: true}
	// Jumps holds the offsets that the position passed without reading.
	Jumps = &marks.Table[Jump]{Name: "jumps", Lasting: true}
	// Deleted holds the offsets that left the log at or above the committed offset.
	Deleted = &marks.Table[Deletion]{Name: "deleted", Lasting: true}
	// Forgotten holds the records that were unread when the group's offsets expired.
	Forgotten = &marks.Table[marks.Plain]{Name: "forgotten", Lasting: true}
)

type Fall struct {
	Cause schema.Cause
	// Manual is set where the consumers assign partitions themselves, and so commit without members too.
	Manual bool
}

func (f *Fall) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list, "Cause", &f.Cause, "Manual", &f.Manual)
}

func (f Fall) ByOperator() bool { return f.Cause == OperatorReset }

type Jump struct {
	Cause    schema.Cause
	Probable bool
	// SuspectedAt ties a jump to the suspected Deletion with which it stands and falls.
	SuspectedAt int64
}

func (j *Jump) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list, "Cause", &j.Cause, "Probable", &j.Probable, "SuspectedAt", &j.SuspectedAt)
}

type Deletion struct {
	// Cause is LogReset, or empty for retention.
	Cause schema.Cause
	// SuspectedAt is set where the group may have read the records between two samples.
	SuspectedAt int64
}

func (d *Deletion) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list, "Cause", &d.Cause, "SuspectedAt", &d.SuspectedAt)
}

func (d Deletion) Suspected() bool { return d.SuspectedAt != 0 }

// drift is where a consumer would have to go on, to miss nothing.
type drift struct {
	from  uint64
	cause schema.Cause
}

func (d *drift) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list, "From", &d.from, "Cause", &d.cause)
}

// Stream is what a sample bears on besides the State.
type Stream struct {
	Marks *marks.Store
	Day   int32
	// Truncated is set if its era began with a truncation.
	Truncated bool
	// Rose hears of the offsets that a stored commit newly covers, and Reset of those that an operator went back over.
	Rose, Reset func(schema.Range)
}

// Observe takes a sample that is later than the latest.
func (b *State) Observe(sample schema.Sample, s Stream) {
	seen := marks.SeenAt(sample.At, 0, s.Day)
	if sample.Gone != "" {
		if b.Committing() && sample.Gone != schema.TopicDeleted {
			b.adrift = &drift{b.Live.Committed, ExpiredOffsets}
			if sample.Gone == schema.OffsetsExpired && b.Active && b.Live.Members != schema.Retired {
				Forgotten.Insert(s.Marks, marks.Plain{}, seen, unread(b.Live, b.Live.LastStable))
			}
		}
		b.absent = new(sample)
		return
	}
	if sample.Fresh && b.Live.At == 0 {
		b.From, b.fromStart = new(sample.LogStart), true
	}
	if sample.Added {
		b.adrift = &drift{sample.LogStart, NewPartition}
	}
	// A restarted watcher cannot probe records that have left the log.
	if b.Live.Probed && !sample.Probed && b.Live.Committed == sample.Committed && sample.LogStart > b.Live.NextRecord {
		sample.Probed, sample.NextRecord = true, b.Live.NextRecord
	}
	b.followCommits(sample, s)
	b.followLogStart(sample, s)
	if sample.Committed > sample.LogEnd && b.adrift == nil {
		Jumps.Insert(s.Marks, Jump{Cause: BeyondEnd}, seen, schema.Range{Start: sample.LogEnd, End: sample.Committed})
	}
	b.Active = b.Active || sample.Fresh || sample.Members == schema.Subscribed
	sample.Commits = nil
	b.Live, b.absent = sample, nil
}

// followCommits marks where the committed offset fell, and where it jumped.
func (b *State) followCommits(sample schema.Sample, s Stream) {
	previous, known, manual := b.Live.Committed, b.Committing(), sample.Members == schema.Manual
	for _, commit := range append(slices.Clip(sample.Commits), schema.StoredCommit{At: sample.At, Offset: sample.Committed}) {
		// A commit from before a truncation stays behind until the group makes another.
		if commit.Offset == previous && (known || (s.Truncated && b.Highest.At == 0)) {
			continue
		}
		seen, moved := marks.SeenAt(commit.At, 0, s.Day), schema.Range{Start: min(previous, commit.Offset), End: max(previous, commit.Offset)}
		switch fell := commit.Offset < previous; {
		case !known || b.Highest.At == 0:
		case fell && commit.Memberless:
			Falls.Insert(s.Marks, Fall{OperatorReset, manual}, seen, moved)
			s.Reset(moved)
		case fell:
			Falls.Insert(s.Marks, Fall{Cause: StaleCommit}, seen, moved)
		case commit.Memberless:
			Jumps.Insert(s.Marks, Jump{Cause: OperatorReset, Probable: manual}, seen, moved)
		}
		if b.adrift != nil {
			Jumps.Insert(s.Marks, Jump{Cause: b.adrift.cause, Probable: true}, seen, schema.Range{Start: b.adrift.from, End: commit.Offset})
			b.adrift = nil
		}
		if commit.Offset > b.Highest.Offset || b.Highest.At == 0 {
			b.Highest = marks.Point{At: commit.At, Offset: commit.Offset}
		}
		b.store(commit, s)
		b.Active = b.Active || known
		previous, known = commit.Offset, true
	}
}

// followLogStart marks the records that left the log before the group had committed them.
func (b *State) followLogStart(sample schema.Sample, s Stream) {
	switch before := b.Live; {
	case sample.Members == schema.Retired:
	case sample.Committed < sample.LogStart:
		markDeleted(s, sample, Deletion{}, unread(sample, sample.LogStart))
		b.adrift = &drift{sample.LogStart, ResetToLatest}
	case b.Committing() && sample.LogStart > max(before.LogStart, before.Committed):
		// Between two samples a consumer can fall behind the log start, reset and commit again. Only its spans then show the jump.
		seen, gone := marks.SeenAt(sample.At, 0, s.Day), unread(before, sample.LogStart)
		gone.Start = max(gone.Start, before.LogStart)
		Deleted.Insert(s.Marks, Deletion{SuspectedAt: sample.At}, seen, gone)
		Jumps.Insert(s.Marks, Jump{ResetToLatest, true, sample.At}, seen, schema.Range{Start: sample.LogStart, End: sample.Committed})
	}
}

func markDeleted(s Stream, sample schema.Sample, fact Deletion, gone schema.Range) {
	// A lone offset at the end of the log may be a transaction marker, unless the broker has shown it.
	if gone.Len() > 1 || sample.Probed || gone.End < sample.LogEnd {
		known := Deleted.Where(s.Marks, func(d Deletion) bool { return !d.Suspected() })
		for _, r := range schema.SetOf(gone).Subtract(known) {
			Deleted.Insert(s.Marks, fact, marks.SeenAt(sample.At, 0, s.Day), r)
		}
	}
}

// EndEra marks the unread records that a reset of the log took, and returns the state that the next era starts with.
func (b *State) EndEra(reset schema.LogReset, s Stream) *State {
	if b.Active && b.Live.Members != schema.Retired {
		gone := unread(b.Live, reset.OldEnd)
		gone.Start = max(gone.Start, reset.From)
		markDeleted(s, b.Live, Deletion{Cause: LogReset}, gone)
	}
	next := &State{adrift: &drift{reset.From, LogReset}}
	if reset.Truncated {
		next.Live.Committed = b.Live.Committed
	}
	return next
}

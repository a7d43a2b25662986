package analyzers

import (
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

type markKind string

const (
	// Join leaves these, and replaces them when it reads their offsets again.
	markEarly      markKind = "early"
	markUndisposed markKind = "undisposed"
	markRepeated   markKind = "repeated"
	// markShared holds records that two instances worked on at about the same time.
	markShared markKind = "shared"
	// markUnseen holds records that the watcher found in the log and no span names.
	markUnseen  markKind = "unseen"
	markAborted markKind = "aborted"
	markInDoubt markKind = "in_doubt"
	// markParked holds records that wait at a copy. Its cause is the outcome that put them there.
	markParked       markKind = "parked"
	markDeadLetters  markKind = "dead_letters"
	markRepeatedCopy markKind = "repeated_copy"
	markNewOperation markKind = "new_operation"
	markAmplified    markKind = "amplified"
	// markInverted holds overtaken records. Other had them before and showed no disposal, and Returned is set if it overtook them.
	markInverted markKind = "inverted"

	// JoinOperations leaves this one.
	markSameOperation markKind = "same_operation"

	// No later evidence removes these.
	markRewound markKind = "rewound"
	// markLate holds records that were begun after the broker had stored a commit past them. Since is by how much.
	markLate markKind = "late"
	// markReset is a fall of the committed offset, as the broker showed it.
	markReset markKind = "reset"
	// markOvertaken holds offsets that left the log at or above the committed offset.
	markOvertaken markKind = "overtaken"
	// markForgotten holds the records that were unread when the group's offsets expired.
	markForgotten markKind = "forgotten"
	// markJumped holds offsets that the broker saw the group's position pass without reading.
	markJumped markKind = "jumped"
)

// mark says one thing about some records.
type mark struct {
	fact
	Ranges schema.Ranges
	schema.Period
	// Commit is the highest covering commit, for the summary.
	Commit uint64 `json:",omitempty"`
	// Attempts is the most that one of the records took.
	Attempts int      `json:",omitempty"`
	Example  *example `json:",omitempty"`
	Parking  *parking `json:",omitempty"`
	// HolderUntil and OtherUntil bound the events, by Holder and by other
	// instances, that can still change the mark: those that began no later.
	HolderUntil int64 `json:",omitempty"`
	OtherUntil  int64 `json:",omitempty"`
}

// example is one of a mark's records, and the record that it is marked because of.
type example struct {
	Offset uint64
	Other  schema.Record
}

// fact is what a mark says. Marks with equal facts fold into one.
type fact struct {
	Kind   markKind
	Holder schema.ID `json:",omitempty"`
	// Other repeated the work, or may have done it unseen.
	Other schema.ID    `json:",omitempty"`
	Cause schema.Cause `json:",omitempty"`
	// Day is when the evidence arrived, so that a mark can outlive it.
	Day      int32 `json:",omitempty"`
	Probable bool  `json:",omitempty"`
	// Stock is set where stock spans may hide what would clear the records.
	Stock bool `json:",omitempty"`
	// Empty is set for records without a value.
	Empty bool `json:",omitempty"`
	// Inverted is set where a repeat, by the raw clocks, is instead a replay that has yet to commit.
	Inverted bool `json:",omitempty"`
	// Open is set while a commit or release that would change the mark is still to come.
	Open bool `json:",omitempty"`
	// Reread is set when Holder read the records again.
	Reread bool `json:",omitempty"`
	// Copy identifies the place of Parking, and Gone is set once the copies have left it.
	Copy schema.ID `json:",omitempty"`
	Gone bool      `json:",omitempty"`
	abandonment
}

// abandonment is how a delivery left its records undisposed.
type abandonment struct {
	// Since and Seq place the poll, or the last failed attempt.
	Since int64  `json:",omitempty"`
	Seq   uint64 `json:",omitempty"`
	// Trace and Attempted are the trace and the start of a failed stock attempt.
	Trace     schema.ID `json:",omitempty"`
	Attempted int64     `json:",omitempty"`
	// CoveredAt is when Holder committed past the records, or 0.
	CoveredAt int64 `json:",omitempty"`
	// Passed is set when another instance committed past them.
	Passed bool `json:",omitempty"`
	// Returned is set when Holder polled again before its commit, and so may have been away.
	Returned bool `json:",omitempty"`
	// Paused is set when an instance without an id did so after long enough to be another process.
	Paused bool `json:",omitempty"`
	// OtherReleased is set when Other gave the partition up, so that its spans had time to leave.
	OtherReleased bool `json:",omitempty"`
	Failed        bool `json:",omitempty"`
	// Unwritten is set where what failed last was the write of a copy.
	Unwritten bool `json:",omitempty"`
	Dropped   bool `json:",omitempty"`
	Disposed  bool `json:",omitempty"`
	Recovered bool `json:",omitempty"`
	// Settled marks have outlived every doubt about time, and keep none so that they fold.
	Settled bool `json:",omitempty"`
}

func (m *mark) fromJoin() bool {
	switch m.Kind {
	case markRewound, markLate, markReset, markOvertaken, markForgotten, markJumped, markSameOperation:
		return false
	}
	return true
}

// reopenedBelow is the offset below which new events by sender can change m, or 0.
func (m *mark) reopenedBelow(sender schema.ID, all, settling reach) uint64 {
	if m.Kind != markUndisposed && m.Kind != markRepeated && m.Kind != markUnseen {
		return 0
	}
	until := m.OtherUntil
	switch {
	case sender == m.Holder && m.Kind == markUndisposed:
		// After its release, a holder can come back as a later owner.
		until = max(until, m.HolderUntil)
	case sender == m.Holder:
		until = m.HolderUntil
	case m.Kind == markRepeated && sender != m.Other:
		return 0
	}
	if until == never {
		return settling.End
	}
	if all.From <= until {
		return all.End
	}
	return 0
}

// markSet folds marks as they are added.
type markSet struct {
	marks  []*mark
	byFact map[fact]*mark
	// last spares a run of like records the hashing.
	last *mark
}

func (set *markSet) add(m mark, ranges ...schema.Range) {
	if len(ranges) == 0 {
		return
	}
	folded := set.last
	if folded == nil || folded.fact != m.fact {
		folded = set.byFact[m.fact]
	}
	if folded == nil {
		if set.byFact == nil {
			set.byFact = map[fact]*mark{}
		}
		folded = new(m)
		folded.Ranges = nil
		set.byFact[m.fact] = folded
		set.marks = append(set.marks, folded)
	}
	set.last, folded.Period = folded, folded.Extend(m.Period)
	folded.Commit = max(folded.Commit, m.Commit)
	folded.Attempts = max(folded.Attempts, m.Attempts)
	if folded.Example == nil || (m.Example != nil && m.Example.Offset < folded.Example.Offset && schema.Ranges(ranges).Contains(m.Example.Offset)) {
		folded.Example = m.Example
	}
	if m.Parking != nil {
		folded.Parking = &parking{m.Parking.Place, m.Parking.Offsets.Hull(folded.Parking.Offsets)}
	}
	folded.HolderUntil = max(folded.HolderUntil, m.HolderUntil)
	folded.OtherUntil = max(folded.OtherUntil, m.OtherUntil)
	for _, r := range ranges {
		if n := len(folded.Ranges); n > 0 && folded.Ranges[n-1].End == r.Start {
			folded.Ranges[n-1].End = r.End
		} else {
			folded.Ranges = append(folded.Ranges, r)
		}
	}
}

func (set *markSet) done() []*mark {
	for _, m := range set.marks {
		m.Ranges = schema.Normalize(m.Ranges)
	}
	return set.marks
}

// addMark folds m into a mark of the stream with the same fact.
func (s *stream) addMark(m mark, r schema.Range) {
	if r.Empty() {
		return
	}
	i := slices.IndexFunc(s.Marks, func(other *mark) bool { return other.fact == m.fact })
	if i < 0 {
		m.Ranges = schema.Ranges{r}
		s.Marks = append(s.Marks, &m)
		return
	}
	folded := s.Marks[i]
	folded.Period = folded.Extend(m.Period)
	folded.Ranges = folded.Ranges.Insert(r)
}

// addMarks folds a set into the stream's marks.
func (s *stream) addMarks(set *markSet) {
	if len(set.marks) == 0 {
		return
	}
	for _, m := range s.Marks {
		set.add(*m, m.Ranges...)
	}
	s.Marks = set.done()
}

// marked is the set of offsets under the marks that match.
func (s *stream) marked(match func(*mark) bool) schema.Ranges {
	var all []schema.Range
	for _, m := range s.Marks {
		if match(m) {
			all = append(all, m.Ranges...)
		}
	}
	return schema.Normalize(all)
}

// coarse is the step of the times that need not be exact. Stock emitters would otherwise leave a mark per record.
const coarse = int64(10 * time.Second)

func roundUp(at int64) int64 { return at + (coarse-at%coarse)%coarse }

func dayOf(at int64) int32 { return int32(at / int64(24*time.Hour)) }

// olderThan reports whether anything from that day may be more than age old. Zero is no limit.
func olderThan(age time.Duration, day int32, now int64) bool {
	return age > 0 && day > 0 && day <= dayOf(now-int64(age))
}

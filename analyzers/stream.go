package analyzers

import (
	"cmp"
	"math"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	never   int64 = math.MaxInt64
	longAgo int64 = math.MinInt64
)

// stream is what stays in memory about one stream between passes. Exported
// fields, here and in the types below it, are stored in checkpoints.
type stream struct {
	ID schema.Stream
	// Era counts the resets of the log before this history, which Began and Ended bound.
	Era   int32            `json:",omitempty"`
	Began *schema.LogReset `json:",omitempty"`
	Ended *schema.LogReset `json:",omitempty"`
	// Widened is the skew bound, where the clocks were measured to differ by more than the configured one.
	Widened int64 `json:",omitempty"`
	Holders map[schema.ID]*holder
	// Followers have attempted copies of the records. They are known by followerID.
	Followers map[schema.ID]*holder `json:",omitempty"`
	// KeyedUntil is the end of the latest attempt with a key, or at a copy.
	KeyedUntil int64   `json:",omitempty"`
	Marks      []*mark `json:",omitempty"`
	// Top is the highest end of any event.
	Top uint64 `json:",omitempty"`
	// Seen holds the delivered offsets, Accounted also those that the watcher
	// has read, and Undecided those committed inside a stock span.
	Accounted tally   `json:",omitempty"`
	Seen      tally   `json:",omitempty"`
	Undecided tally   `json:",omitempty"`
	Broker    *broker `json:",omitempty"`
	// Sent holds the records whose stock failure was followed by a send, and Late is set once a late start has been reported.
	Sent schema.Ranges `json:",omitempty"`
	Late bool          `json:",omitempty"`
	// Doubtful counts the records that were begun after the broker's commit, by less than the clocks may differ.
	Doubtful uint64 `json:",omitempty"`
	// Waiting holds when each silence was first judged, on the auditor's clock, or 0 once its grace is over.
	Waiting map[schema.ID]int64 `json:",omitempty"`
	Pending uint64              `json:",omitempty"`

	owed  []schema.Owed
	asked schema.Question
	// unobserved is set for a new era, whose first evidence was observed as the old one's.
	unobserved bool
	group      *group
	dirty      []schema.Range
	published  map[string]schema.Finding
	// consulted lists the instances whose state the last verdicts rested on.
	consulted []*instance
	// due is when a wait ends. A stale stream is judged again, but not before restUntil.
	due, restUntil int64
	stale          bool
	sealed         bool
	unsaved        bool
}

func newStream(id schema.Stream) *stream {
	return &stream{ID: id, Holders: map[schema.ID]*holder{}, published: map[string]schema.Finding{}, due: never}
}

// holder sums up one instance's events on one stream. Apart from Trail and the
// auditor's own times, nothing here depends on the order of arrival.
type holder struct {
	Instance schema.Instance
	// First is where the earliest poll or attempt began.
	First *point `json:",omitempty"`
	// LastCommit and HighestCommit leave out commits that count for nothing.
	LastCommit      *point `json:",omitempty"`
	HighestCommit   *point `json:",omitempty"`
	HighestAnswered *point `json:",omitempty"`
	// Attempted is one past the highest offset attempted.
	Attempted uint64 `json:",omitempty"`
	// Effective is the same, leaving out records that were filtered.
	Effective uint64 `json:",omitempty"`
	// Forwards is set once it has dead-lettered or deferred a record, or tried to.
	Forwards bool `json:",omitempty"`
	// Flags is every flag that its spans have had.
	Flags schema.Flags `json:",omitempty"`
	// LastAt is the end of the latest event, on the instance's clock.
	LastAt int64
	// HeardAt and WorkedAt are when any event, and an attempt, last arrived.
	HeardAt  int64
	WorkedAt int64 `json:",omitempty"`
	Trail    trail

	id schema.ID
}

// anonymous reports whether nothing tells this instance from the service's others.
func (h *holder) anonymous() bool {
	return h.Instance.Name == cmp.Or(h.Instance.Service, schema.UnknownService) && h.Instance.Run == ""
}

// mayReach reports whether the holder can have got as far as e. One wrong offset must not make all that follows a read that went back.
func (h *holder) mayReach(e *schema.Event) bool {
	const uncommitted = 1 << 32
	return h.HighestCommit == nil || e.Start <= h.HighestCommit.Offset+uncommitted
}

// point is an offset at a moment of its holder's clock.
type point struct {
	At      int64
	Seq     uint64 `json:",omitempty"`
	Offset  uint64
	Unknown bool `json:",omitempty"`
}

func pointOf(e *schema.Event) point {
	return point{At: e.Began, Seq: e.Seq, Offset: e.Start, Unknown: e.Outcome == schema.Unknown}
}

func (s *stream) holder(of schema.Instance) *holder {
	id := of.ID()
	h := s.Holders[id]
	if h == nil {
		h = &holder{Instance: of}
		s.Holders[id] = h
	}
	h.id = id
	return h
}

// named returns the holder or follower that a mark names, if it is known.
func (s *stream) named(id schema.ID) *holder { return cmp.Or(s.Holders[id], s.Followers[id]) }

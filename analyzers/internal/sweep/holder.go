package sweep

import (
	"cmp"
	"maps"
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/schema"
)

// Holder sums up one instance's events on one stream. Apart from Trail and the
// auditor's own times, nothing here depends on the order of arrival.
type Holder struct {
	ID       schema.ID
	Instance schema.Instance
	// First is where the earliest poll or attempt began.
	First *marks.Point
	// These leave out the commits that count for nothing.
	LastCommit, HighestCommit, HighestAnswered *marks.Point
	// Attempted is one past the highest offset attempted. Effective is the same, leaving out records that were filtered.
	Attempted, Effective uint64
	// Forwards is set once it has dead-lettered or deferred a record, or tried to.
	Forwards bool
	// Flags is every flag that its spans have had.
	Flags schema.Flags
	// LastAt is the end of the latest event, on the instance's clock.
	LastAt int64
	// HeardAt and WorkedAt are when any event, and an attempt, last arrived.
	HeardAt, WorkedAt int64
	Trail             Trail
}

func (h *Holder) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list,
		"Instance", &h.Instance, "First", &h.First, "LastCommit", &h.LastCommit, "HighestCommit", &h.HighestCommit, "HighestAnswered", &h.HighestAnswered,
		"Attempted", &h.Attempted, "Effective", &h.Effective, "Forwards", &h.Forwards, "Flags", &h.Flags,
		"LastAt", &h.LastAt, "HeardAt", &h.HeardAt, "WorkedAt", &h.WorkedAt, "Trail", &h.Trail,
	)
}

// Anonymous reports whether nothing tells an instance from its service's others.
func Anonymous(i schema.Instance) bool {
	return i.Name == cmp.Or(i.Service, schema.UnknownService) && i.Run == ""
}

// MayReach reports whether the holder can have got as far as e. One wrong offset must not make all that follows a read that went back.
func (h *Holder) MayReach(e *schema.Event) bool {
	const uncommitted = 1 << 32
	return h.HighestCommit == nil || e.Start <= h.HighestCommit.Offset+uncommitted
}

// Holders holds a stream's holders by the ids of their instances.
type Holders map[schema.ID]*Holder

// Of returns an instance's holder, which it adds if need be.
func (all Holders) Of(i schema.Instance) *Holder {
	id := i.ID()
	if all[id] == nil {
		all[id] = &Holder{Instance: i}
	}
	all[id].ID = id
	return all[id]
}

// Latest is the one that last worked on the stream, or nil.
func (all Holders) Latest() *Holder {
	if len(all) == 0 {
		return nil
	}
	return slices.MinFunc(slices.Collect(maps.Values(all)), func(a, b *Holder) int {
		return cmp.Or(cmp.Compare(b.LastAt, a.LastAt), cmp.Compare(a.Instance.Name, b.Instance.Name))
	})
}

// LackCommits reports whether an instance has attempts here, and only the broker shows its commits.
func (all Holders) LackCommits() bool {
	for _, h := range all {
		if h.Attempted > 0 && h.LastCommit == nil {
			return true
		}
	}
	return false
}

// FollowerID tells apart an instance's work on each partition of copies, since each is at another place in the origin.
func FollowerID(links *schema.Chunk) schema.ID { return links.Instance.ID() ^ links.Peer.ID()<<1 }

// Timeline starts the timeline that a chunk belongs to.
func (all Holders) Timeline(chunk *schema.Chunk) *Timeline {
	if chunk.Peer != (schema.Stream{}) {
		return &Timeline{Holder: &Holder{Instance: chunk.Instance, ID: FollowerID(chunk)}, Clock: chunk.Instance.ID(), Peer: chunk.Peer}
	}
	h := all.Of(chunk.Instance)
	return &Timeline{Holder: h, Clock: h.ID}
}

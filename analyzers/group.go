package analyzers

import (
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// group is what one stream's verdicts take from the group's other streams.
type group struct {
	// early and attempting hold the streams with an early commit, and with any attempt.
	early, attempting map[*stream]bool
	// forwarding holds those that write copies, and forwardingLate those that have done so after their commit.
	forwarding, forwardingLate map[*stream]bool
	// news is set when a set has emptied or ceased to be empty since the last Judge.
	news bool
}

type groupKey struct{ cluster, group string }

func (a *Auditor) groupOf(of schema.Stream) *group {
	key := groupKey{of.Cluster, of.Group}
	if a.groups[key] == nil {
		a.groups[key] = &group{early: map[*stream]bool{}, attempting: map[*stream]bool{}, forwarding: map[*stream]bool{}, forwardingLate: map[*stream]bool{}}
	}
	return a.groups[key]
}

// updateGroup keeps the group in step with the stream's marks and holders.
func (s *stream) updateGroup() {
	attempting, forwarding := false, false
	for _, h := range s.Holders {
		attempting, forwarding = attempting || h.Attempted > 0, forwarding || h.Forwards
	}
	s.group.set(s.group.forwarding, s, forwarding)
	s.group.set(s.group.forwardingLate, s, slices.ContainsFunc(s.Marks, func(m *mark) bool { return m.Kind == markEarly && m.Cause == causeCommitBeforeDeadLetter }))
	s.group.set(s.group.attempting, s, attempting)
	s.group.set(s.group.early, s, s.Late || slices.ContainsFunc(s.Marks, func(m *mark) bool { return m.Kind == markEarly && m.Cause != causeCommitBeforeDeadLetter }))
}

func (g *group) set(streams map[*stream]bool, s *stream, member bool) {
	wasEmpty := len(streams) == 0
	if member {
		streams[s] = true
	} else {
		delete(streams, s)
	}
	g.news = g.news || wasEmpty != (len(streams) == 0)
}

package analyzers

import (
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// group is what one stream's verdicts take from the group's other streams.
type group struct {
	// early and attempting hold the streams with an early commit, and with any attempt.
	early, attempting map[*stream]bool
	// news is set when either set has emptied or ceased to be empty since the last Judge.
	news bool
}

type groupKey struct{ cluster, group string }

func (a *Auditor) groupOf(of schema.Stream) *group {
	key := groupKey{of.Cluster, of.Group}
	if a.groups[key] == nil {
		a.groups[key] = &group{early: map[*stream]bool{}, attempting: map[*stream]bool{}}
	}
	return a.groups[key]
}

// updateGroup keeps the group in step with the stream's marks and holders.
func (s *stream) updateGroup() {
	attempting := false
	for _, h := range s.Holders {
		attempting = attempting || h.Attempted > 0
	}
	s.group.set(s.group.attempting, s, attempting)
	s.group.set(s.group.early, s, s.Late || slices.ContainsFunc(s.Marks, func(m *mark) bool { return m.Kind == markEarly }))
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

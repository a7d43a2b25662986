package health

import (
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// How much of a stream or a group the evidence shows.
const (
	Audited   = "audited"
	Partial   = "partial"
	Unaudited = "unaudited"
)

// Coverage is Audited, Partial or Unaudited. Records in flight, which every working consumer has, do not count.
func Coverage(c schema.Coverage) string {
	switch {
	case !c.Spans:
		return Unaudited
	case !c.Commits || c.Gaps > 0 || c.Unverified > 0 || c.Undecided+c.WithinSkew+c.InDoubt > 0 || c.LoopSpans:
		return Partial
	}
	return Audited
}

// Lag is nil unless the broker has shown a commit on a topic that the group still reads.
func Lag(c schema.Coverage) *uint64 {
	if c.Position == nil || c.Position.Gone != "" || c.Position.Members == schema.Retired {
		return nil
	}
	return &c.Position.Lag
}

// Group is what a group's health rests on.
type Group struct {
	// Streams holds the current era of each.
	Streams []schema.Coverage
	// Critical and Warnings count open findings.
	Critical, Warnings, Acknowledged uint64
	blind                            bool
	Activity
}

// Activity is when a group last sent a span, and when the broker last saw its commit move.
type Activity struct{ SpanAt, CommitAt time.Time }

// Count adds n findings of f's kind, severity and state.
func (g *Group) Count(f schema.Finding, n uint64) {
	if f.State == schema.Acknowledged {
		g.Acknowledged += n
	}
	if f.State != schema.Open {
		return
	}
	g.blind = g.blind || f.Kind == schema.BlindSpot
	if f.Severity == schema.Critical {
		g.Critical += n
	}
	if f.Severity == schema.Warning {
		g.Warnings += n
	}
}

// Coverage is Audited only if every stream is, and no blind spot is open.
func (g *Group) Coverage() string {
	all := func(want string) bool {
		return !slices.ContainsFunc(g.Streams, func(c schema.Coverage) bool { return Coverage(c) != want })
	}
	switch {
	case all(Unaudited):
		return Unaudited
	case all(Audited) && !g.blind:
		return Audited
	}
	return Partial
}

// Lag is the sum over the streams. It is nil if none has one, or the watcher has never shown one of them.
func (g *Group) Lag() *uint64 {
	var sum uint64
	for _, c := range g.Streams {
		if c.Position == nil {
			return nil
		}
		if lag := Lag(c); lag != nil {
			sum += *lag
		}
	}
	if !g.commitsShow() {
		return nil
	}
	return &sum
}

func (g *Group) commitsShow() bool {
	return slices.ContainsFunc(g.Streams, func(c schema.Coverage) bool { return Lag(c) != nil })
}

func (g *Group) commitsWithoutSpans() bool { return g.CommitAt.Sub(g.SpanAt) > SpanSilence }

// SilentAfter is when the group is silent unless a span comes. An idle group never is, but only the broker can show that it is idle.
func (g *Group) SilentAfter() *time.Time {
	if g.commitsShow() && !g.commitsWithoutSpans() {
		return nil
	}
	return new(g.SpanAt.Add(SpanSilence))
}

// AlertUntil is set for a group that goes on committing without spans.
func (g *Group) AlertUntil() *time.Time {
	if !g.commitsWithoutSpans() {
		return nil
	}
	return new(g.SpanAt.Add(abandonedAfter))
}

// Verdict is a group's health in a word. The worst has the lowest rank.
type Verdict struct {
	Name string
	Rank uint64
}

// Verdict is the first that applies. Failing says that the analysis, or the cluster's watcher, is not ok.
func (g *Group) Verdict(failing, silent bool) Verdict {
	coverage := g.Coverage()
	switch {
	case g.Critical > 0:
		return Verdict{"critical", 1}
	case g.Warnings > 0:
		return Verdict{"warning", 2}
	case failing:
		return Verdict{"unknown", 3}
	case coverage == Unaudited:
		return Verdict{Unaudited, 5}
	case silent:
		return Verdict{"silent", 4}
	case coverage == Partial:
		return Verdict{Partial, 6}
	case g.Acknowledged > 0:
		return Verdict{"acknowledged", 7}
	}
	return Verdict{"clean", 8}
}

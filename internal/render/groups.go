package render

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/internal/health"
	"github.com/commitaudit/commitaudit/schema"
)

// Group is one row of `groups`.
type Group struct {
	Cluster string `json:"cluster"`
	Group   string `json:"group"`
	// State is that of its liveliest partition.
	State string `json:"state"`
	// Lag is summed over the partitions, and LagSeconds is the worst of them. Both are null where unknown.
	Lag        *uint64  `json:"lag,string"`
	LagSeconds *float64 `json:"lag_seconds"`
	// Coverage is "audited", "partial" or "unaudited".
	Coverage     string          `json:"coverage"`
	OpenFindings int             `json:"open_findings"`
	Worst        schema.Severity `json:"worst,omitempty"`
	Partitions   []partition     `json:"partitions"`
	Health       health.Group    `json:"-"`
}

type partition struct {
	schema.Coverage
	State      string   `json:"state"`
	Lag        *uint64  `json:"lag,string"`
	LagSeconds *float64 `json:"lag_seconds"`
}

// groupStates are in order of liveliness.
var groupStates = []string{"active", "manual", "empty", "undescribed", "retired", "gone", "unwatched"}

func partitionOf(c schema.Coverage, watched bool, now time.Time) partition {
	p, at := partition{Coverage: c, State: "unwatched"}, c.Position
	if at == nil || !watched {
		return p
	}
	if at.Gone != "" {
		p.State = "gone"
		return p
	}
	p.State, p.Lag = cmp.Or(string(at.Members), "undescribed"), health.Lag(c)
	if at.Members == schema.Subscribed {
		p.State = "active"
	}
	if p.Lag == nil {
		return p
	}
	if !at.Waiting {
		now = at.SampledAt
	}
	if at.Lag == 0 {
		p.LagSeconds = new(0.0)
	} else if !at.OldestAt.IsZero() {
		p.LagSeconds = new(max(now.Sub(at.OldestAt), 0).Round(time.Millisecond).Seconds())
	}
	return p
}

// PartitionsWith counts the group's partitions that have this coverage.
func (g *Group) PartitionsWith(coverage string) (n int) {
	for _, p := range g.Partitions {
		if health.Coverage(p.Coverage) == coverage {
			n++
		}
	}
	return n
}

// GroupsOf sums up each group, the one with the worst finding first.
func GroupsOf(audit Audit, now time.Time) []*Group {
	groups, byName := []*Group{}, map[[2]string]*Group{}
	for _, c := range audit.Coverage.Streams {
		if c.Superseded {
			continue
		}
		p, name := partitionOf(c, audit.Coverage.Watched(c.Cluster, now), now), [2]string{c.Cluster, c.Group}
		g := byName[name]
		if g == nil {
			g = &Group{Cluster: c.Cluster, Group: c.Group, State: p.State}
			groups, byName[name] = append(groups, g), g
		}
		if slices.Index(groupStates, p.State) < slices.Index(groupStates, g.State) {
			g.State = p.State
		}
		if p.LagSeconds != nil && (g.LagSeconds == nil || *p.LagSeconds > *g.LagSeconds) {
			g.LagSeconds = p.LagSeconds
		}
		g.Partitions, g.Health.Streams = append(g.Partitions, p), append(g.Health.Streams, c)
	}
	for _, f := range audit.Findings {
		if g := byName[[2]string{f.Cluster, f.Group}]; g != nil && f.State == schema.Open {
			g.Health.Count(f, 1)
			g.OpenFindings++
			if f.Severity.Rank() > g.Worst.Rank() {
				g.Worst = f.Severity
			}
		}
	}
	for _, g := range groups {
		g.Coverage, g.Lag = g.Health.Coverage(), g.Health.Lag()
		if g.Lag == nil || !audit.Coverage.Watched(g.Cluster, now) {
			g.Lag, g.LagSeconds = nil, nil
		}
	}
	slices.SortStableFunc(groups, func(a, b *Group) int { return b.Worst.Rank() - a.Worst.Rank() })
	return groups
}

// Groups writes each group's state, lag and coverage, the one with the worst finding first.
func Groups(w, notes io.Writer, format Format, audit Audit, perPartition bool, now time.Time) error {
	groups := GroupsOf(audit, now)
	if format == JSON {
		return Indented(w, map[string]any{"groups": groups, "clusters": append([]schema.WatchReport{}, audit.Coverage.Clusters...)})
	}
	lag := func(records *uint64, seconds *float64) []any {
		cells := []any{"unknown", "unknown"}
		if records != nil {
			cells[0] = *records
		}
		if seconds != nil {
			cells[1] = fmt.Sprintf("%.0f", *seconds)
		}
		return cells
	}
	header := []any{"cluster", "group", "state", "partitions", "lag", "lag_seconds", "coverage", "open_findings", "worst"}
	if perPartition {
		header = []any{"cluster", "group", "topic", "partition", "state", "committed", "log_end", "lag", "lag_seconds", "coverage", "client", "host"}
	}
	rows := newGrid(w, format, header...)
	for _, g := range groups {
		if !perPartition {
			rows.add(slices.Concat([]any{g.Cluster, g.Group, g.State, len(g.Partitions)}, lag(g.Lag, g.LagSeconds), []any{g.Coverage, g.OpenFindings, g.Worst})...)
			continue
		}
		for _, p := range g.Partitions {
			at, offsets := cmp.Or(p.Position, &schema.Position{}), []any{"", ""}
			if p.Position != nil && at.Gone == "" {
				offsets = []any{at.Committed, at.LogEnd}
			}
			rows.add(slices.Concat([]any{g.Cluster, g.Group, p.Topic, p.Partition, p.State}, offsets, lag(p.Lag, p.LagSeconds), []any{health.Coverage(p.Coverage), at.Owner.ClientID, at.Owner.Host})...)
		}
	}
	return audit.Coverage.after(rows, w, notes, format)
}

// after writes the rows and then the coverage, which has no place in a CSV file.
func (c Coverage) after(rows grid, w, notes io.Writer, format Format) error {
	err := rows.flush()
	if format != CSV {
		_, more := fmt.Fprintln(w)
		notes, err = w, errors.Join(err, more)
	}
	c.write(notes)
	return err
}

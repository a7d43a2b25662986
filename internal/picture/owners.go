package picture

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	maxLanes   = 6
	laneHeight = 24
	// maxChanges is how many changes of owner are drawn. More would hide all else, and the lanes still show them.
	maxChanges = 20
)

// Lane shows, below the plot, from when to when an instance worked on these records.
type Lane struct {
	schema.Instance
	X, Y, Width int
	// End is set where the name has more room to the left of the lane's end.
	End   bool
	first int64
}

func (p *Picture) drawOwners(work []delivery, times axis) {
	type turn struct {
		at int64
		by *Lane
	}
	lanes := map[schema.Instance]*Lane{}
	// Of each column's work, the first and the last to begin tell who had the partition.
	var turns [width/column + 1][2]turn
	var lane *Lane
	var by *schema.Instance
	for _, w := range work {
		if w.Op == schema.OpLinked {
			continue
		}
		at := w.began()
		x := times.x(at)
		if w.by != by {
			by, lane = w.by, lanes[*w.by]
			if lane == nil {
				lane = &Lane{Instance: *by, X: x, first: at}
				lanes[*by] = lane
			}
		}
		right := max(lane.X+lane.Width, times.x(w.Ended)+column)
		lane.X, lane.first = min(lane.X, x), min(lane.first, at)
		lane.Width = right - lane.X
		here := &turns[x/column]
		if here[0].by == nil || at < here[0].at {
			here[0] = turn{at, lane}
		}
		if here[1].by == nil || at > here[1].at {
			here[1] = turn{at, lane}
		}
	}

	ordered := slices.SortedFunc(maps.Values(lanes), func(a, b *Lane) int { return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(a.Name, b.Name)) })
	p.MoreInstances = max(len(ordered)-maxLanes, 0)
	for _, lane := range ordered[:len(ordered)-p.MoreInstances] {
		p.Height += laneHeight
		lane.Y, lane.End = p.Height-8, lane.X > width/2
		p.Lanes = append(p.Lanes, *lane)
	}

	var changes []string
	var owner *Lane
	for cell, here := range turns {
		for _, t := range here {
			if t.by != nil && t.by != owner {
				if owner != nil {
					changes = append(changes, fmt.Sprintf("M%d %dV%d", (cell-2)*column, p.Top-16, p.Bottom))
				}
				owner = t.by
			}
		}
	}
	if len(changes) <= maxChanges {
		p.add("handover", strings.Join(changes, ""))
	}
}

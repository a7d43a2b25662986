package picture

import (
	"fmt"
	"strings"

	"github.com/commitaudit/commitaudit/schema"
)

// delivery is a poll, an attempt, or an attempt at a copy.
type delivery struct {
	*schema.Event
	by *schema.Instance
}

// began is its end for a poll, which hands nothing over while it waits.
func (d delivery) began() int64 {
	if d.Op == schema.OpPoll {
		return d.Ended
	}
	return min(d.Began, d.Ended)
}

func deliveries(evidence Evidence) (all []delivery) {
	for i := range evidence.Chunks {
		chunk := &evidence.Chunks[i]
		for k := range chunk.Events {
			e := &chunk.Events[k]
			if (e.Op == schema.OpPoll || e.Op == schema.OpProcess || e.Op == schema.OpLinked) && !e.Intersect(evidence.Offsets).Empty() {
				all = append(all, delivery{e, &chunk.Instance})
			}
		}
	}
	return all
}

// grid marks rectangles of cells in constant time each: it holds their corners, which runs sums up.
type grid [MaxRows + 1][width/column + 2]int32

func (g *grid) mark(firstRow, lastRow, left, right int) {
	left, right = left/column, right/column+1
	g[firstRow][left]++
	g[firstRow][right]--
	g[lastRow+1][left]--
	g[lastRow+1][right]++
}

// runs yields each run of marked cells, by its row, x and width.
func (g *grid) runs(yield func(row, x, width int)) {
	var edges [len(g[0])]int32
	for row := range g {
		var depth int32
		start := 0
		for cell := range edges {
			edges[cell] += g[row][cell]
			before := depth
			depth += edges[cell]
			if before == 0 {
				start = cell
			} else if depth == 0 {
				yield(row, start*column, (cell-start)*column)
			}
		}
	}
}

func (p *Picture) drawWork(work []delivery, times axis) {
	var polls, running, done, failed, forwarded grid
	for _, w := range work {
		shown := w.Intersect(p.Offsets)
		first, last, left, right := p.rowOf(shown.Start), p.rowOf(shown.End-1), times.x(w.began()), times.x(w.Ended)
		switch {
		case w.Op == schema.OpPoll:
			polls.mark(first, last, left, right)
		case w.Outcome == schema.OK || w.Outcome == schema.Filtered:
			done.mark(first, last, left, right)
		case w.Outcome.Disposes():
			running.mark(first, last, left, right)
			forwarded.mark(first, last, right, right)
		default:
			running.mark(first, last, left, right)
			failed.mark(first, last, right, right)
		}
	}
	// A poll's bar ends where its first attempt may begin, so that both show.
	p.add("poll", p.bars(&polls, -column, p.RowHeight))
	p.add("running", p.bars(&running, 0, 2))
	p.add("done", p.bars(&done, 0, p.RowHeight*2/3))
	p.add("forwarded", p.symbols(&forwarded, "m-4 0l4-4 4 4-4 4z"))
	p.add("failed", p.symbols(&failed, "m-3-3l6 6m0-6l-6 6"))
}

func (p *Picture) bars(g *grid, shift, height int) string {
	var path strings.Builder
	g.runs(func(row, x, width int) {
		fmt.Fprintf(&path, "M%d %dh%dv%dh-%[3]dz", x+shift, p.rowTop(row)+(p.RowHeight-height)/2, width, height)
	})
	return path.String()
}

// symbols leaves out those that would overlap.
func (p *Picture) symbols(g *grid, shape string) string {
	const spacing = 3 * column
	var path strings.Builder
	var free [MaxRows]int
	g.runs(func(row, left, width int) {
		for x := max(left, free[row]); x < left+width; x += spacing {
			fmt.Fprintf(&path, "M%d %d%s", x+1, p.rowTop(row)+p.RowHeight/2, shape)
			free[row] = x + spacing
		}
	})
	return path.String()
}

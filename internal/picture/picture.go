// Package picture lays out a stream's evidence as offsets against time. Marks
// are gathered on a grid, so the size of a picture does not depend on the evidence.
package picture

import (
	"fmt"

	"github.com/commitaudit/commitaudit/schema"
)

// MaxRows is how many rows a picture has at most. With more offsets than that, rows hold several.
const MaxRows = 60

// Sizes are in the units of the SVG's viewBox.
const (
	width       = 840
	topMargin   = 44
	rightMargin = 16
	axisHeight  = 40
	plotHeight  = 480
	tallestRow  = 16
	digitWidth  = 7
	// column is the width of a cell of the grid.
	column = 3
)

// Evidence is what a picture shows.
type Evidence struct {
	Offsets  schema.Range
	Affected schema.Ranges
	Chunks   []schema.Chunk
	Samples  []schema.Sample
}

// Picture is the geometry of one drawing. Offsets rise from Bottom to Top.
type Picture struct {
	Offsets                  schema.Range
	Width, Height            int
	Left, Right, Top, Bottom int
	// PerRow is how many offsets share a row.
	PerRow    uint64
	RowHeight int
	Rows      []Row
	Layers    []Layer
	Ticks     []Label
	// Breaks are where idle time is left out.
	Breaks       []Label
	CommitLabels []Label
	Lanes        []Lane
	// MoreInstances counts those without a lane.
	MoreInstances int
}

// Row is a band of offsets.
type Row struct {
	schema.Range
	Y        int
	Affected uint64
	// Record stands for the row: its first affected offset, or else its first.
	Record   uint64
	Labelled bool
}

// Layer is all the marks of one sort, as an SVG path.
type Layer struct{ Class, Path string }

// Label is text at a point. Detail is a second line.
type Label struct {
	X, Y         int
	Text, Detail string
	// End is set where the text ends at the point.
	End bool
}

// Around widens some affected offsets by a few on either side.
func Around(affected schema.Ranges) schema.Range {
	const margin = 12
	hull := affected.Hull()
	pad := hull.Len() / 10
	if hull.Len() <= MaxRows {
		pad = min(margin, (MaxRows-hull.Len())/2)
	}
	return schema.Range{Start: hull.Start - min(pad, hull.Start), End: hull.End + min(pad, schema.MaxEnd-hull.End)}
}

// Draw lays out the evidence. Its offsets may not be empty.
func Draw(evidence Evidence) Picture {
	p := Picture{Offsets: evidence.Offsets, Width: width, Top: topMargin, Right: width - rightMargin}
	p.layRows(evidence.Affected)
	p.Height = p.Bottom + axisHeight

	work := deliveries(evidence)
	commits := commitsOf(evidence, work)
	begins, ends := make([]int64, 0, len(work)+len(commits)), make([]int64, 0, len(work)+len(commits))
	for _, w := range work {
		begins, ends = append(begins, w.began()), append(ends, w.Ended)
	}
	for _, c := range commits {
		begins, ends = append(begins, c.at), append(ends, c.at)
	}
	if len(begins) == 0 {
		return p
	}
	times := newAxis(begins, ends, p.Left+4*column, p.Right-4*column)
	p.Ticks, p.Breaks = times.ticks(), times.breaks()
	p.drawOwners(work, times)
	p.drawWork(work, times)
	p.drawCommits(commits, times)
	return p
}

func (p *Picture) layRows(affected schema.Ranges) {
	p.PerRow = (p.Offsets.Len()-1)/MaxRows + 1
	rows := p.rowOf(p.Offsets.End-1) + 1
	p.RowHeight = min(tallestRow, plotHeight/rows)
	p.Left, p.Bottom = digitWidth*max(len(fmt.Sprint(p.Offsets.End)), 5)+22, p.Top+rows*p.RowHeight
	for i := range rows {
		start := p.Offsets.Start + uint64(i)*p.PerRow
		row := Row{Range: p.Offsets.Intersect(schema.Range{Start: start, End: start + p.PerRow}), Y: p.rowTop(i), Record: start}
		if own := schema.SetOf(row.Range).Intersect(affected); len(own) > 0 {
			row.Affected, row.Record = own.Len(), own[0].Start
		}
		row.Labelled = p.RowHeight >= 12 || i%2 == 0
		p.Rows = append(p.Rows, row)
	}
}

func (p *Picture) rowOf(offset uint64) int { return int((offset - p.Offsets.Start) / p.PerRow) }

func (p *Picture) rowTop(row int) int { return p.Bottom - (row+1)*p.RowHeight }

func (p *Picture) add(class, path string) {
	if path != "" {
		p.Layers = append(p.Layers, Layer{class, path})
	}
}

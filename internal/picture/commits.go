package picture

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// markedCommits is how many commits get a symbol and a label. More are shown by their line alone.
	markedCommits = 24
	// sameCommit is how near a span's commit of the same offset must be to stand for the broker's.
	sameCommit = int64(time.Minute)
)

type commit struct {
	at     int64
	offset uint64
	class  string
}

// The classes of commits.
const (
	sent    = "commit"
	stored  = "stored"
	refused = "refused"
)

// commitsOf lists, in order of time, the commits within the offsets and those that first passed them.
func commitsOf(evidence Evidence, work []delivery) (commits []commit) {
	offsets := evidence.Offsets
	first, passing := map[schema.Instance]int64{}, map[schema.Instance]commit{}
	for _, w := range work {
		if at, seen := first[*w.by]; !seen || w.began() < at {
			first[*w.by] = w.began()
		}
	}
	for _, chunk := range evidence.Chunks {
		since, worked := first[chunk.Instance]
		for i := range chunk.Events {
			e := &chunk.Events[i]
			switch {
			case e.Op != schema.OpCommit || e.Start < offsets.Start:
			case e.Start <= offsets.End && e.Covers():
				commits = append(commits, commit{e.Began, e.Start, sent})
			case e.Start <= offsets.End:
				commits = append(commits, commit{e.Began, e.Start, refused})
			case e.Covers() && worked && e.Began >= since:
				if earlier, found := passing[chunk.Instance]; !found || e.Began < earlier.at {
					passing[chunk.Instance] = commit{e.Began, e.Start, sent}
				}
			}
		}
	}
	for _, c := range passing {
		commits = append(commits, c)
	}
	commits = append(commits, storedOnly(evidence, commits, len(passing) > 0)...)
	slices.SortFunc(commits, func(a, b commit) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.offset, b.offset)) })
	return slices.Compact(commits)
}

// storedOnly lists the broker's commits that no span shows.
func storedOnly(evidence Evidence, spans []commit, passed bool) (commits []commit) {
	if len(evidence.Samples) == 0 {
		return nil
	}
	sentAt := map[uint64][]int64{}
	for _, c := range spans {
		if c.class == sent {
			sentAt[c.offset] = append(sentAt[c.offset], c.at)
		}
	}
	previous := schema.MaxEnd + 1
	for _, sample := range slices.SortedFunc(slices.Values(evidence.Samples), func(a, b schema.Sample) int { return cmp.Compare(a.At, b.At) }) {
		if sample.Gone != "" {
			continue
		}
		for _, c := range append(slices.Clip(sample.Commits), schema.StoredCommit{At: sample.At, Offset: sample.Committed}) {
			above := c.Offset > evidence.Offsets.End
			reset := c.Memberless && c.Offset < previous && previous <= schema.MaxEnd
			shown := !reset && slices.ContainsFunc(sentAt[c.Offset], func(at int64) bool { return max(at-c.At, c.At-at) < sameCommit })
			if c.Offset != previous && c.Offset >= evidence.Offsets.Start && !shown && (!above || !passed) {
				commits = append(commits, commit{c.At, c.Offset, stored})
			}
			previous, passed = c.Offset, passed || above
		}
	}
	return commits
}

// commitY is the lower edge of the next record to read. Any commit above the offsets is just above the plot.
func (p *Picture) commitY(offset uint64) int {
	if offset > p.Offsets.End {
		return p.Top - 8
	}
	return p.Bottom - int(float64(offset-p.Offsets.Start)/float64(p.PerRow)*float64(p.RowHeight))
}

func (p *Picture) drawCommits(commits []commit, times axis) {
	// step is what the committed offset did within one column.
	type step struct{ x, top, bottom, last int }
	var line []step
	var refusals grid
	symbols := map[string]string{}
	for _, c := range commits {
		x, y := times.x(c.at), p.commitY(c.offset)
		switch n := len(line) - 1; {
		case c.class == refused:
			row := p.rowOf(max(c.offset, p.Offsets.Start+1) - 1)
			refusals.mark(row, row, x, x)
		case n >= 0 && line[n].x == x:
			line[n] = step{x, min(line[n].top, y), max(line[n].bottom, y), y}
		default:
			line = append(line, step{x, y, y, y})
		}
		if len(commits) <= markedCommits && c.class != refused {
			symbols[c.class] += fmt.Sprintf("M%d %dm-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", x, y)
			p.labelCommit(x, y, c.offset)
		}
	}
	if len(line) > 0 {
		var path strings.Builder
		fmt.Fprintf(&path, "M%d %d", line[0].x, line[0].bottom)
		for _, s := range line {
			fmt.Fprintf(&path, "H%dV%dV%dV%d", s.x, s.bottom, s.top, s.last)
		}
		p.add("committed", fmt.Sprintf("%sH%d", &path, p.Right))
	}
	p.add(sent, symbols[sent])
	p.add(stored, symbols[stored])
	p.add(refused, p.symbols(&refusals, "m-5 4l5-9 5 9z"))
}

// labelCommit puts a label above and before the commit, where little else is drawn, unless another is there.
func (p *Picture) labelCommit(x, y int, offset uint64) {
	label := Label{X: x - 7, Y: y - 4, Text: fmt.Sprint("commit ", offset), End: true}
	room := digitWidth * len(label.Text)
	if label.X-room < p.Left {
		label.X, label.End = x+7, false
	}
	if !slices.ContainsFunc(p.CommitLabels, func(l Label) bool { return max(l.Y-label.Y, label.Y-l.Y) < 12 && label.X-l.X < 2*room }) {
		p.CommitLabels = append(p.CommitLabels, label)
	}
}

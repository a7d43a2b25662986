package recorder

import "github.com/commitaudit/commitaudit/schema"

// maxGapRanges bounds what a gap remembers about one partition.
const maxGapRanges = 64

// gap remembers enough about a run of dropped spans that their absence accuses nobody.
type gap map[Partition]*partitionGap

type partitionGap struct {
	dropped span
	// releases holds the first, which ends the ownership that began before the
	// gap, and the latest, which stands for all that began inside it.
	releases []span
}

// add calls save with each span of the gap that it changes.
func (g gap) add(s span, save func(*span)) {
	p := g[s.partition]
	if p == nil {
		p = &partitionGap{dropped: span{op: schema.OpDropped, partition: s.partition, start: s.start}}
		g[s.partition] = p
	}
	switch {
	case s.op == schema.OpRelease && len(p.releases) < 2:
		p.releases = append(p.releases, s)
		save(&p.releases[len(p.releases)-1])
	case s.op == schema.OpRelease:
		s.position, s.entry = max(s.position, p.releases[1].position), p.releases[1].entry
		p.releases[1] = s
		save(&p.releases[1])
	default:
		d := &p.dropped
		d.start, d.end = min(d.start, s.start), max(d.end, s.end)
		d.offsets = d.offsets.Union(s.offsets)
		if n := len(d.offsets); n > maxGapRanges {
			d.offsets = schema.Ranges{{Start: d.offsets[0].Start, End: d.offsets[n-1].End}}
		}
		if len(d.offsets) > 0 {
			save(d)
		}
	}
}

// declareDropped returns what stands in for spans that already have their numbers.
// Releases and the run's end keep theirs, the dropped spans get none, and the rest leave a gap in the numbers.
func declareDropped(spans []span) []span {
	g := gap{}
	var closing []span
	for _, s := range spans {
		if s.op == opClose || s.op == opKilled || s.op == opRunning {
			closing = append(closing, s)
		} else {
			g.add(s, func(*span) {})
		}
	}
	return append(g.spans(), closing...)
}

// spans declares the gap.
func (g gap) spans() []span {
	var spans []span
	for _, p := range g {
		if len(p.dropped.offsets) > 0 {
			spans = append(spans, p.dropped)
		}
		spans = append(spans, p.releases...)
	}
	return spans
}

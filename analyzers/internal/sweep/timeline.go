package sweep

import (
	"cmp"
	"math/bits"
	"slices"
	"sort"

	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/schema"
)

// Timeline indexes one holder's events in an extent by time. Most indexes serve
// faults only, so each is built on first use.
type Timeline struct {
	*Holder
	// Clock is the id of its instance. Peer is set where the events are links.
	Clock  schema.ID
	Peer   schema.Stream
	chunks [][]schema.Event

	// Rewound holds the offsets that the holder's commits went back over.
	Rewound schema.Ranges

	polls, commits, answered, refused, releases firsts
	reads, disposals                            peaks
	commitsAt                                   map[uint64][]int64
}

func (t *Timeline) filter(match func(*schema.Event) bool) []*schema.Event {
	events := []*schema.Event{}
	for _, chunk := range t.chunks {
		for i := range chunk {
			if match(&chunk[i]) {
				events = append(events, &chunk[i])
			}
		}
	}
	return events
}

// CommitPast is the first commit that counts, from that time on, above offset.
func (t *Timeline) CommitPast(offset uint64, from int64) *schema.Event {
	return t.commits.of(t, (*schema.Event).Covers).above(offset, from)
}

func (t *Timeline) answeredPast(offset uint64, from int64) *schema.Event {
	return t.answered.of(t, func(e *schema.Event) bool { return e.Op == schema.OpCommit && e.Outcome == schema.OK }).above(offset, from)
}

func (t *Timeline) refusedPast(offset uint64, from int64) *schema.Event {
	return t.refused.of(t, func(e *schema.Event) bool { return e.Op == schema.OpCommit && e.Outcome != schema.OK }).above(offset, from)
}

func (t *Timeline) releasePast(offset uint64, from int64) *schema.Event {
	return t.releases.of(t, func(e *schema.Event) bool { return e.Op == schema.OpRelease }).above(offset, from)
}

// fellTo is when a commit after cover and before until first left offset uncovered.
func (t *Timeline) fellTo(offset uint64, cover *schema.Event, until int64) (at int64, found bool) {
	commits := t.commits.of(t, (*schema.Event).Covers).events
	next, _ := slices.BinarySearchFunc(commits, marks.PointOf(cover), func(e *schema.Event, p marks.Point) int { return marks.PointOf(e).Compare(p) })
	for ; next < len(commits) && commits[next].Began < until; next++ {
		if commits[next].Start <= offset {
			return commits[next].Began, true
		}
	}
	// The holder's last commit may lie below the extent.
	if last := t.LastCommit; last != nil && last.Offset <= offset && last.At > cover.Began && last.At < until {
		return last.At, true
	}
	return 0, false
}

// readBefore is one past the highest offset of the polls and attempts that began before at.
func (t *Timeline) readBefore(at int64) uint64 {
	return t.reads.of(t, func(e *schema.Event) bool {
		return (e.Op == schema.OpPoll || e.Op == schema.OpProcess) && t.MayReach(e)
	}, began).before(at).Offset
}

func (t *Timeline) PollPast(offset uint64, from int64) *schema.Event {
	return t.polls.of(t, func(e *schema.Event) bool { return e.Op == schema.OpPoll }).above(offset, from)
}

// DisposedBy is one past the highest offset disposed of by at.
func (t *Timeline) DisposedBy(at int64) uint64 { return t.highestDisposal(at).Offset }

// lastDisposalBy is when that offset was disposed of.
func (t *Timeline) lastDisposalBy(at int64) int64 { return t.highestDisposal(at).At }

func (t *Timeline) highestDisposal(at int64) marks.Point {
	return t.disposals.of(t, func(e *schema.Event) bool { return e.Op == schema.OpProcess && e.Outcome.Disposes() && t.MayReach(e) }, ended).before(at + 1)
}

// commitsOf lists when exactly this offset was committed, whatever the outcome.
func (t *Timeline) commitsOf(offset uint64) []int64 {
	if t.commitsAt == nil {
		t.commitsAt = map[uint64][]int64{}
		for _, commit := range t.filter(func(e *schema.Event) bool { return e.Op == schema.OpCommit }) {
			t.commitsAt[commit.Start] = append(t.commitsAt[commit.Start], commit.Began)
		}
		for _, times := range t.commitsAt {
			slices.Sort(times)
		}
	}
	return t.commitsAt[offset]
}

func began(e *schema.Event) int64 { return e.Began }
func ended(e *schema.Event) int64 { return e.Ended }

// firsts finds the first event above an offset in logarithmic time, however often the offsets fall.
type firsts struct {
	events []*schema.Event
	// tree is a binary heap of maxima, with the events' offsets as its leaves.
	tree []uint64
}

func (f *firsts) of(t *Timeline, match func(*schema.Event) bool) *firsts {
	if f.events != nil {
		return f
	}
	f.events = t.filter(match)
	slices.SortFunc(f.events, func(a, b *schema.Event) int { return marks.PointOf(a).Compare(marks.PointOf(b)) })
	leaves := 1 << bits.Len(uint(len(f.events)))
	f.tree = make([]uint64, 2*leaves)
	for i, e := range f.events {
		f.tree[leaves+i] = e.Start
	}
	for node := leaves - 1; node > 0; node-- {
		f.tree[node] = max(f.tree[2*node], f.tree[2*node+1])
	}
	return f
}

func (f *firsts) above(offset uint64, from int64) *schema.Event {
	if f.tree[1] <= offset {
		return nil
	}
	leaves, node := len(f.tree)/2, 1
	if from != schema.LongAgo {
		node = leaves + sort.Search(len(f.events), func(i int) bool { return f.events[i].Began >= from })
	}
	for f.tree[node] <= offset {
		// Climb out of right children, then step to the next subtree.
		if node >>= bits.TrailingZeros(^uint(node)); node == 0 {
			return nil
		}
		node++
	}
	for node < leaves {
		node *= 2
		if f.tree[node] <= offset {
			node++
		}
	}
	return f.events[node-leaves]
}

// peaks holds each moment at which some events reached a new highest end.
type peaks struct {
	built  bool
	points []marks.Point
}

func (p *peaks) of(t *Timeline, match func(*schema.Event) bool, when func(*schema.Event) int64) *peaks {
	if p.built {
		return p
	}
	p.built = true
	events := t.filter(match)
	slices.SortFunc(events, func(a, b *schema.Event) int { return cmp.Compare(when(a), when(b)) })
	var highest uint64
	p.points = make([]marks.Point, 0, len(events))
	for _, e := range events {
		if e.End > highest {
			highest = e.End
			p.points = append(p.points, marks.Point{At: when(e), Offset: highest})
		}
	}
	return p
}

func (p *peaks) before(at int64) marks.Point {
	i := sort.Search(len(p.points), func(i int) bool { return p.points[i].At >= at })
	if i == 0 {
		return marks.Point{}
	}
	return p.points[i-1]
}

package analyzers

import (
	"cmp"
	"math/bits"
	"slices"
	"sort"

	"github.com/commitaudit/commitaudit/schema"
)

// timeline indexes one holder's events in a window by time. Most indexes serve
// faults only, so each is built on first use.
type timeline struct {
	*holder
	// clock is the id of its instance. peer is set where the events are links.
	clock  schema.ID
	peer   schema.Stream
	chunks [][]schema.Event

	// rewound holds the offsets that the holder's commits went back over.
	rewound schema.Ranges

	polls, commits, answered, refused, releases firsts
	reads, disposals                            peaks
	commitsAt                                   map[uint64][]int64
}

// timeline starts the timeline that a chunk belongs to.
func (s *stream) timeline(chunk *schema.Chunk) *timeline {
	if chunk.Peer != (schema.Stream{}) {
		return &timeline{holder: &holder{Instance: chunk.Instance, id: followerID(chunk)}, clock: chunk.Instance.ID(), peer: chunk.Peer}
	}
	h := s.holder(chunk.Instance)
	return &timeline{holder: h, clock: h.id}
}

func (t *timeline) filter(match func(*schema.Event) bool) []*schema.Event {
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

// commitPast is the first commit that counts, from that time on, above offset.
func (t *timeline) commitPast(offset uint64, from int64) *schema.Event {
	return t.commits.of(t, (*schema.Event).Covers).above(offset, from)
}

func (t *timeline) answeredPast(offset uint64, from int64) *schema.Event {
	return t.answered.of(t, func(e *schema.Event) bool { return e.Op == schema.OpCommit && e.Outcome == schema.OK }).above(offset, from)
}

func (t *timeline) refusedPast(offset uint64, from int64) *schema.Event {
	return t.refused.of(t, func(e *schema.Event) bool { return e.Op == schema.OpCommit && e.Outcome != schema.OK }).above(offset, from)
}

func (t *timeline) releasePast(offset uint64, from int64) *schema.Event {
	return t.releases.of(t, func(e *schema.Event) bool { return e.Op == schema.OpRelease }).above(offset, from)
}

// fellTo is when a commit after cover and before until first left offset uncovered.
func (t *timeline) fellTo(offset uint64, cover *schema.Event, until int64) (at int64, found bool) {
	commits := t.commits.of(t, (*schema.Event).Covers).events
	next, _ := slices.BinarySearchFunc(commits, pointOf(cover), func(e *schema.Event, p point) int { return pointOf(e).compare(p) })
	for ; next < len(commits) && commits[next].Began < until; next++ {
		if commits[next].Start <= offset {
			return commits[next].Began, true
		}
	}
	// The holder's last commit may lie below the window.
	if last := t.LastCommit; last != nil && last.Offset <= offset && last.At > cover.Began && last.At < until {
		return last.At, true
	}
	return 0, false
}

// readBefore is one past the highest offset of the polls and attempts that began before at.
func (t *timeline) readBefore(at int64) uint64 {
	return t.reads.of(t, func(e *schema.Event) bool {
		return (e.Op == schema.OpPoll || e.Op == schema.OpProcess) && t.mayReach(e)
	}, began).before(at).Offset
}

func (t *timeline) pollPast(offset uint64, from int64) *schema.Event {
	return t.polls.of(t, func(e *schema.Event) bool { return e.Op == schema.OpPoll }).above(offset, from)
}

// disposedBy is one past the highest offset disposed of by at.
func (t *timeline) disposedBy(at int64) uint64 { return t.highestDisposal(at).Offset }

// lastDisposalBy is when that offset was disposed of.
func (t *timeline) lastDisposalBy(at int64) int64 { return t.highestDisposal(at).At }

func (t *timeline) highestDisposal(at int64) point {
	return t.disposals.of(t, func(e *schema.Event) bool { return e.Op == schema.OpProcess && e.Outcome.Disposes() && t.mayReach(e) }, ended).before(at + 1)
}

// commitsOf lists when exactly this offset was committed, whatever the outcome.
func (t *timeline) commitsOf(offset uint64) []int64 {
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

func (p point) compare(other point) int {
	if p.At != other.At {
		return cmp.Compare(p.At, other.At)
	}
	return cmp.Or(cmp.Compare(p.Seq, other.Seq), cmp.Compare(p.Offset, other.Offset))
}

// firsts finds the first event above an offset in logarithmic time, however often the offsets fall.
type firsts struct {
	events []*schema.Event
	// tree is a binary heap of maxima, with the events' offsets as its leaves.
	tree []uint64
}

func (f *firsts) of(t *timeline, match func(*schema.Event) bool) *firsts {
	if f.events != nil {
		return f
	}
	f.events = t.filter(match)
	slices.SortFunc(f.events, func(a, b *schema.Event) int { return pointOf(a).compare(pointOf(b)) })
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
	if from != longAgo {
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
		if node *= 2; f.tree[node] <= offset {
			node++
		}
	}
	return f.events[node-leaves]
}

// peaks holds each moment at which some events reached a new highest end.
type peaks struct {
	built  bool
	points []point
}

func (p *peaks) of(t *timeline, match func(*schema.Event) bool, when func(*schema.Event) int64) *peaks {
	if p.built {
		return p
	}
	p.built = true
	events := t.filter(match)
	slices.SortFunc(events, func(a, b *schema.Event) int { return cmp.Compare(when(a), when(b)) })
	var highest uint64
	p.points = make([]point, 0, len(events))
	for _, e := range events {
		if e.End > highest {
			highest = e.End
			p.points = append(p.points, point{At: when(e), Offset: highest})
		}
	}
	return p
}

func (p *peaks) before(at int64) point {
	i := sort.Search(len(p.points), func(i int) bool { return p.points[i].At >= at })
	if i == 0 {
		return point{}
	}
	return p.points[i-1]
}

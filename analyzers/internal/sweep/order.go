package sweep

import (
	"iter"
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/broker"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/schema"
)

// How a commit came to cover unfinished work.
const (
	CommitBeforeProcess  schema.Cause = "commit_before_process"
	CommitBeforeHandOver schema.Cause = "commit_before_handover"
	HighestOffsetWins    schema.Cause = "highest_offset_wins"
)

func (d *Delivery) CoverCause() schema.Cause {
	switch {
	case d.Op == schema.OpPoll && d.Cover.Began < d.HandedOver():
		return CommitBeforeHandOver
	case d.By.DisposedBy(d.Cover.Began) >= d.Cover.Start:
		return HighestOffsetWins
	}
	return CommitBeforeProcess
}

// precedesDisposal reports whether a commit is known to have been sent before anyone disposed of the record.
func (r *Run) precedesDisposal(commit *schema.Event, of *Delivery) bool {
	for i := range r.Deliveries {
		switch d := &r.Deliveries[i]; {
		case d.Disposal == nil:
		case d.By == of.By && !sentBefore(commit, d.Disposal):
			return false
		case d.By != of.By && d.Disposal.Ended-r.Skew <= commit.Began && !d.replays(of) && !r.resetBetween(commit, d):
			return false
		}
	}
	return true
}

// resetBetween reports whether the broker saw the group's offset fall below a record after a commit, and before d got it.
func (r *Run) resetBetween(commit *schema.Event, d *Delivery) bool {
	return !d.By.Rewound.Contains(d.Offset) && slices.ContainsFunc(r.resets, func(m marks.Mark[broker.Fall]) bool {
		return commit.Began < m.Until && m.From < d.HandedOver() && commit.Began < d.Began && m.Ranges.Contains(d.Offset)
	})
}

// Unanswered reports whether only commits of unknown outcome covered the record before its disposal.
func (r *Run) Unanswered(d *Delivery) bool {
	if d.Cover.Outcome == schema.OK {
		return false
	}
	answered := d.By.answeredPast(d.Offset, d.From)
	return answered == nil || !d.Holds(answered) || !r.precedesDisposal(answered, d)
}

// LaterCommits yields each owner's first commit past the record that it can have sent after taking over from d.
func (r *Run) LaterCommits(d *Delivery) iter.Seq2[*Timeline, *schema.Event] {
	return func(yield func(*Timeline, *schema.Event) bool) {
		for _, owner := range r.timelines {
			var commit *schema.Event
			if owner != d.By {
				commit = owner.CommitPast(d.Offset, d.Began-r.Skew)
			} else if d.Release != nil {
				commit = owner.CommitPast(d.Offset, d.Release.Began)
			}
			if commit != nil && !yield(owner, commit) {
				return
			}
		}
	}
}

// CameFirst orders two deliveries. Where clocks cannot, the one that left the
// record uncommitted came first, since that is why it was read again.
func (r *Run) CameFirst(a, b *Delivery) bool {
	switch gap := b.Began - a.Began; {
	case a.By == b.By || gap > r.Skew || -gap > r.Skew:
		return gap > 0
	case a.Undone != b.Undone:
		return a.Undone
	case a.Cover != nil && r.resetBetween(a.Cover, b):
		return true
	case b.Cover != nil && r.resetBetween(b.Cover, a):
		return false
	}
	if rankA, rankB := a.commitRank(), b.commitRank(); rankA != rankB {
		return rankA < rankB
	}
	return a.Began < b.Began
}

// commitRank grows with how surely a delivery committed its record. The weightiest sign is first.
func (d *Delivery) commitRank() int {
	rank, covered := 0, d.Cover != nil && !d.By.Rewound.Contains(d.Offset)
	for _, sign := range []bool{d.Cover != nil, covered, covered && !d.Returned(), !d.OffByOne(), !d.Refused(), d.Release == nil} {
		rank *= 2
		if sign {
			rank++
		}
	}
	return rank
}

// OffByOne reports whether the holder committed the record's own offset once it was done with it.
func (d *Delivery) OffByOne() bool {
	if d.Disposal == nil {
		return false
	}
	times := d.By.commitsOf(d.Offset)
	next, _ := slices.BinarySearch(times, d.Disposal.Ended)
	if next == len(times) || times[next] >= d.EndsAt() {
		return false
	}
	past := d.By.refusedPast(d.Offset, d.Began)
	return d.By.DisposedBy(times[next]) == d.Offset+1 && (past == nil || past.Began > times[next])
}

// Refusal is the delivery's first commit past the record that was refused or not answered, if any.
func (d *Delivery) Refusal() *schema.Event {
	if commit := d.By.refusedPast(d.Offset, max(d.From, d.Began)); commit != nil && d.Holds(commit) {
		return commit
	}
	return nil
}

// Refused reports whether a refusal may have left the record to the next owner.
func (d *Delivery) Refused() bool {
	return d.Refusal() != nil && (d.Cover == nil || d.Cover.Outcome != schema.OK || d.Returned())
}

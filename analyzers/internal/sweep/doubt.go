package sweep

import (
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/schema"
)

// InDoubt holds the records of a transaction whose commit got no answer. If they
// are read again it aborted. If the group goes on above them it held.
var InDoubt = &marks.Table[marks.Plain]{Name: "in_doubt"}

// settleDoubts takes back the work of the deliveries whose transaction turned out to have aborted.
func (s *Sweep) settleDoubts(all []Delivery) {
	for i := range all {
		d := &all[i]
		d.Undone = d.Doubtful && slices.ContainsFunc(all[max(i-RivalsCompared, 0):min(i+RivalsCompared, len(all))], func(other Delivery) bool {
			return other.Event != d.Event && other.Op != schema.OpDropped && s.rereads(&other, d)
		})
	}
	for i := range all {
		if d := &all[i]; d.Undone {
			d.Disposal, d.Successes = nil, 0
		} else if d.Doubtful {
			InDoubt.Writer(&s.Marks).Add(marks.Plain{}, marks.SeenAt(d.Last.Ended, d.By.ID, d.Day), s.Records)
		}
	}
}

// rereads reports whether other got the record because d's commit did not hold.
func (r *Run) rereads(other, d *Delivery) bool {
	switch gap := other.Began - d.Began; {
	case d.Cover != nil && r.resetBetween(d.Cover, other):
		return false
	case r.wentOnBefore(other, d):
		return false
	case other.By == d.By || gap > r.Skew || -gap > r.Skew:
		return gap > 0
	default:
		// Had the other's certain work come first, d would not have got the record.
		return gap > 0 || (other.Disposal != nil && !other.Doubtful && other.Cover != nil)
	}
}

// wentOnBefore reports whether other's holder had committed past the record since d, so that other is a replay.
func (r *Run) wentOnBefore(other, d *Delivery) bool {
	from := d.Began
	if other.By != d.By {
		from += r.Skew
	}
	commit := other.By.answeredPast(d.Offset, from)
	return commit != nil && commit.Ended < other.Began
}

// undoneAtCopy tells the same of the attempts at one copy, whose polls and commits are on another stream.
func undoneAtCopy(attempts []Entry) func(Entry) bool {
	lastRun, disposed := schema.LongAgo, false
	for _, w := range attempts {
		if w.Flags&schema.Forwarding == 0 {
			lastRun = max(lastRun, w.Began)
		}
		disposed = disposed || (w.Flags&schema.InDoubt == 0 && w.Outcome.Disposes())
	}
	return func(w Entry) bool { return w.Flags&schema.InDoubt != 0 && (disposed || lastRun > w.Ended) }
}

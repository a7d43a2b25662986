package analyzers

import (
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// A transaction whose commit got no answer leaves its attempts in doubt. If
// its records are read again it aborted. If the group goes on above them it held.

// settleDoubts takes back the work of the deliveries whose transaction turned out to have aborted.
func (j *join) settleDoubts(records schema.Range, all []delivery) {
	for i := range all {
		d := &all[i]
		d.undone = d.doubtful && slices.ContainsFunc(all[max(i-rivalsCompared, 0):min(i+rivalsCompared, len(all))], func(other delivery) bool {
			return other.Event != d.Event && other.Op != schema.OpDropped && j.rereads(&other, d)
		})
	}
	for i := range all {
		if d := &all[i]; d.undone {
			d.disposal, d.successes = nil, 0
		} else if d.doubtful {
			j.marks.add(seenAt(d.last.Ended, fact{Kind: markInDoubt, Holder: d.by.id, Day: d.day}), records)
		}
	}
}

// rereads reports whether other got the record because d's commit did not hold.
func (j *join) rereads(other, d *delivery) bool {
	switch gap := other.Began - d.Began; {
	case d.cover != nil && j.resetBetween(d.cover, other):
		return false
	case j.wentOnBefore(other, d):
		return false
	case other.by == d.by || gap > j.skew || -gap > j.skew:
		return gap > 0
	default:
		// Had the other's certain work come first, d would not have got the record.
		return gap > 0 || (other.disposal != nil && !other.doubtful && other.cover != nil)
	}
}

// wentOnBefore reports whether other's holder had committed past the record since d, so that other is a replay.
func (j *join) wentOnBefore(other, d *delivery) bool {
	from := d.Began
	if other.by != d.by {
		from += j.skew
	}
	commit := other.by.answeredPast(d.offset, from)
	return commit != nil && commit.Ended < other.Began
}

// undoneAtCopy tells the same of the attempts at one copy, whose polls and commits are on another stream.
func undoneAtCopy(attempts []witness) func(witness) bool {
	lastRun, disposed := longAgo, false
	for _, w := range attempts {
		if w.Flags&schema.Forwarding == 0 {
			lastRun = max(lastRun, w.Began)
		}
		disposed = disposed || (w.Flags&schema.InDoubt == 0 && w.Outcome.Disposes())
	}
	return func(w witness) bool { return w.Flags&schema.InDoubt != 0 && (disposed || lastRun > w.Ended) }
}

// inDoubt is the set of records whose transaction neither the broker nor a later owner has settled.
func (s *stream) inDoubt() schema.Ranges {
	doubtful := s.marked(func(m *mark) bool { return m.Kind == markInDoubt })
	if len(doubtful) == 0 {
		return nil
	}
	var held uint64
	if s.Broker != nil {
		held = s.Broker.Highest.Offset
	}
	for _, h := range s.Holders {
		for _, past := range []*point{h.First, h.HighestAnswered} {
			if past != nil {
				held = max(held, past.Offset)
			}
		}
	}
	return doubtful.Subtract(below(held))
}

package analyzers

import (
	"cmp"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// delivery is one hand-over of a record to an instance, and what came of it.
type delivery struct {
	// witness is the poll, or the first attempt where no poll names the record.
	witness
	// firstWitness and witnesses locate its poll and attempts in the record's sorted evidence.
	firstWitness, witnesses int
	// Commits sent in [from, until) belong to this delivery.
	from, until int64
	// disposal is the first attempt to dispose of the record, and last the last to end.
	disposal, last *schema.Event
	// failure is the first attempt to fail.
	failure *schema.Event
	// doubtful is set where its work was in a transaction with no answer, and undone if that turned out to have aborted.
	doubtful, undone bool
	// successes counts the attempts that ended ok.
	successes    int
	hidesFailure bool
	dropped      bool
	// cover is the first commit past the record, unless release came before it.
	cover, release *schema.Event
	offset         uint64
}

// handedOver is when the application got the record.
func (d *delivery) handedOver() int64 {
	if d.Op == schema.OpPoll {
		return d.Ended
	}
	return d.Began
}

// knownBy is when the delivery's commit or release was seen: no later event changes either.
func (d *delivery) knownBy() int64 {
	if d.cover != nil {
		return max(d.cover.Began, d.handedOver())
	}
	return d.end()
}

// returned reports whether the holder polled further before it covered the record.
func (d *delivery) returned() bool {
	next := d.by.pollPast(d.offset, d.Began+1)
	return d.cover != nil && next != nil && next.Ended < d.cover.Began
}

// idle is how long the holder had shown no work when it sent the cover.
func (d *delivery) idle() int64 {
	since := max(d.handedOver(), d.by.lastDisposalBy(d.cover.Began))
	if d.last != nil && d.last.Ended <= d.cover.Began {
		since = max(since, d.last.Ended)
	}
	return d.cover.Began - since
}

// undisturbedBy reports whether the holder went from its poll to its commit with no pause in which all of other fits.
func (d *delivery) undisturbedBy(other *delivery) bool {
	return d.cover != nil && d.cover.Outcome == schema.OK && !d.returned() && d.idle() < other.cover.Ended-other.Began
}

// replays reports whether d was a second reading of a record that first had committed. Each held the
// partition from its poll to its commit, so no handover explains it, and the clocks only pick the order.
func (d *delivery) replays(first *delivery) bool {
	return d.cover != nil && d.Began > first.cover.Began && !d.by.rewound.Contains(d.offset) &&
		d.undisturbedBy(first) && (first.disposal != nil || first.undisturbedBy(d))
}

// deliveriesOf sorts a record's evidence into deliveries. They are valid until the next call.
func (j *join) deliveriesOf(offset uint64, evidence []witness) []delivery {
	slices.SortFunc(evidence, func(a, b witness) int {
		if a.by != b.by {
			return cmp.Compare(a.by.id, b.by.id)
		}
		if a.Began != b.Began {
			return cmp.Compare(a.Began, b.Began)
		}
		return cmp.Or(cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.Op, b.Op), compareSpans(a.Event, b.Event))
	})
	all := j.deliveries[:0]
	for i, w := range evidence {
		var d *delivery
		if n := len(all); n > 0 && all[n-1].by == w.by {
			d = &all[n-1]
		}
		if d == nil || d.endedBy(w) {
			next := delivery{witness: w, offset: offset, firstWitness: i, from: longAgo, until: never}
			if d != nil {
				d.until, next.from = next.handedOver(), next.handedOver()
			}
			all = append(all, next)
			d = &all[len(all)-1]
		}
		d.add(w)
	}
	for i := range all {
		all[i].findCover(slices.ContainsFunc(all[i+1:min(i+1+rivalsCompared, len(all))], func(later delivery) bool {
			return later.by == all[i].by && later.disposal != nil
		}))
	}
	j.deliveries = all
	return all
}

// endedBy reports whether w starts a new delivery of the same record to the same instance.
func (d *delivery) endedBy(w witness) bool {
	if w.Op != schema.OpProcess {
		return w.Op == schema.OpPoll
	}
	// Without polls, a repeat after higher offsets is a read that went back, and any other a retry.
	return d.Op == schema.OpProcess && d.by.readBefore(w.Began) > max(d.last.End, d.by.readBefore(d.last.Began))
}

func (d *delivery) add(w witness) {
	d.day, d.witnesses = min(d.day, w.day), d.witnesses+1
	if w.Op != schema.OpProcess {
		d.dropped = d.dropped || w.Op == schema.OpDropped
		return
	}
	if d.last == nil || w.Ended >= d.last.Ended {
		d.last = w.Event
	}
	if w.Outcome.Disposes() && (d.disposal == nil || w.Ended < d.disposal.Ended) {
		d.disposal = w.Event
	}
	if d.doubtful = d.doubtful || w.Flags&schema.InDoubt != 0; d.failure == nil && !w.Outcome.Disposes() {
		d.failure = w.Event
	}
	if w.Outcome == schema.OK {
		d.successes++
		d.hidesFailure = d.hidesFailure || w.Flags&schema.HidesFailure != 0
	}
}

// findCover takes back a cover that a lower commit replaced before the hand-over, or soon enough
// to lose nothing. If the holder had to read the record again to dispose of it, it was lost until then.
func (d *delivery) findCover(redone bool) {
	d.cover = d.by.commitPast(d.offset, d.from)
	// A commit may precede the hand-over, unless it belongs to the reading that this delivery went back from.
	if d.cover != nil && d.cover.Began < d.handedOver() && d.wentBack() {
		d.from = d.handedOver()
		d.cover = d.by.commitPast(d.offset, d.from)
	}
	if d.release = d.by.releasePast(d.offset, d.Began); d.release != nil && d.release.Began >= d.until {
		d.release = nil
	}
	if d.cover != nil && !d.holds(d.cover) {
		d.cover = nil
	}
	for d.cover != nil && d.by.rewound.Contains(d.offset) {
		until := d.handedOver()
		if d.disposal == nil && !redone {
			until = max(until, min(d.end(), d.cover.Began+withdrawal))
		}
		at, withdrawn := d.by.fellTo(d.offset, d.cover, until)
		if !withdrawn {
			break
		}
		if d.cover = d.by.commitPast(d.offset, at+1); d.cover != nil && !d.holds(d.cover) {
			d.cover = nil
		}
	}
}

// withdrawal is how soon a lower commit has to follow a cover to take it back.
// A cover that stood longer was a loss, which a replay then recovers.
const withdrawal = int64(time.Minute)

// end is the first moment at which a commit no longer belongs to this delivery.
func (d *delivery) end() int64 {
	if d.release != nil {
		return d.release.Began + 1
	}
	return d.until
}

// holds reports whether a commit was sent before this delivery had ended.
func (d *delivery) holds(commit *schema.Event) bool {
	return commit.Began < d.end()
}

func (d *delivery) wentBack() bool {
	if d.Op == schema.OpPoll {
		return d.by.readBefore(d.Began) > d.offset
	}
	// Workers start out of order, so without polls only a read below the very first one is known to go back.
	return d.by.First != nil && d.offset < d.by.First.Offset && d.by.First.At < d.cover.Began
}

// sentBefore reports whether a commit was sent before an attempt by the same instance ended.
func sentBefore(commit, attempt *schema.Event) bool {
	if commit.Began != attempt.Ended {
		return commit.Began < attempt.Ended
	}
	// On a coarse clock the sequence breaks the tie.
	return commit.Seq != 0 && commit.Seq < attempt.Seq
}

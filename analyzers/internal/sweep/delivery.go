package sweep

import (
	"cmp"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// Delivery is one hand-over of a record to an instance, and what came of it.
type Delivery struct {
	// Entry is the poll, or the first attempt where no poll names the record. Entries holds the poll and every attempt.
	Entry
	Entries []Entry
	Offset  uint64
	// Commits sent in [From, Until) belong to this delivery.
	From, Until int64
	// Disposal is the first attempt to dispose of the record, Failure the first to fail, and Last the last to end.
	Disposal, Failure, Last *schema.Event
	// Cover is the first commit past the record, unless Release came before it.
	Cover, Release *schema.Event
	// Successes counts the attempts that ended ok.
	Successes             int
	HidesFailure, dropped bool
	// Doubtful is set where its work was in a transaction with no answer, and Undone if that turned out to have aborted.
	Doubtful, Undone bool
	// CommittedFirst is set where it disposed of the record, but only after its cover, and before anybody else did.
	CommittedFirst bool
}

// HandedOver is when the application got the record.
func (d *Delivery) HandedOver() int64 {
	if d.Op == schema.OpPoll {
		return d.Ended
	}
	return d.Began
}

// KnownBy is when the delivery's commit or release was seen: no later event changes either.
func (d *Delivery) KnownBy() int64 {
	if d.Cover != nil {
		return max(d.Cover.Began, d.HandedOver())
	}
	return d.EndsAt()
}

// Returned reports whether the holder polled further before it covered the record.
func (d *Delivery) Returned() bool {
	next := d.By.PollPast(d.Offset, d.Began+1)
	return d.Cover != nil && next != nil && next.Ended < d.Cover.Began
}

// idle is how long the holder had shown no work when it sent the cover.
func (d *Delivery) idle() int64 {
	since := max(d.HandedOver(), d.By.lastDisposalBy(d.Cover.Began))
	if d.Last != nil && d.Last.Ended <= d.Cover.Began {
		since = max(since, d.Last.Ended)
	}
	return d.Cover.Began - since
}

// undisturbedBy reports whether the holder went from its poll to its commit with no pause in which all of other fits.
func (d *Delivery) undisturbedBy(other *Delivery) bool {
	return d.Cover != nil && d.Cover.Outcome == schema.OK && !d.Returned() && d.idle() < other.Cover.Ended-other.Began
}

// replays reports whether d was a second reading of a record that first had committed. Each held the
// partition from its poll to its commit, so no handover explains it, and the clocks only pick the order.
func (d *Delivery) replays(first *Delivery) bool {
	return d.Cover != nil && d.Began > first.Cover.Began && !d.By.Rewound.Contains(d.Offset) &&
		d.undisturbedBy(first) && (first.Disposal != nil || first.undisturbedBy(d))
}

// deliveriesOf sorts a record's evidence into deliveries. They are valid until the next call.
func (r *Run) deliveriesOf(offset uint64, evidence []Entry) []Delivery {
	slices.SortFunc(evidence, func(a, b Entry) int {
		if a.By != b.By {
			return cmp.Compare(a.By.ID, b.By.ID)
		}
		if a.Began != b.Began {
			return cmp.Compare(a.Began, b.Began)
		}
		return cmp.Or(cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.Op, b.Op), compareSpans(a.Event, b.Event))
	})
	all := r.Deliveries[:0]
	for i, w := range evidence {
		var d *Delivery
		if n := len(all); n > 0 && all[n-1].By == w.By {
			d = &all[n-1]
		}
		if d == nil || d.endedBy(w) {
			next := Delivery{Entry: w, Entries: evidence[i:i], Offset: offset, From: schema.LongAgo, Until: schema.Never}
			if d != nil {
				d.Until, next.From = next.HandedOver(), next.HandedOver()
			}
			all = append(all, next)
			d = &all[len(all)-1]
		}
		d.add(w)
	}
	for i := range all {
		all[i].findCover(slices.ContainsFunc(all[i+1:min(i+1+RivalsCompared, len(all))], func(later Delivery) bool {
			return later.By == all[i].By && later.Disposal != nil
		}))
	}
	r.Deliveries = all
	return all
}

// endedBy reports whether w starts a new delivery of the same record to the same instance.
func (d *Delivery) endedBy(w Entry) bool {
	if w.Op != schema.OpProcess {
		return w.Op == schema.OpPoll
	}
	// Without polls, a repeat after higher offsets is a read that went back, and any other a retry.
	return d.Op == schema.OpProcess && d.By.readBefore(w.Began) > max(d.Last.End, d.By.readBefore(d.Last.Began))
}

func (d *Delivery) add(w Entry) {
	d.Day, d.Entries = min(d.Day, w.Day), d.Entries[:len(d.Entries)+1]
	if w.Op != schema.OpProcess {
		d.dropped = d.dropped || w.Op == schema.OpDropped
		return
	}
	if d.Last == nil || w.Ended >= d.Last.Ended {
		d.Last = w.Event
	}
	if w.Outcome.Disposes() && (d.Disposal == nil || w.Ended < d.Disposal.Ended) {
		d.Disposal = w.Event
	}
	d.Doubtful = d.Doubtful || w.Flags&schema.InDoubt != 0
	if d.Failure == nil && !w.Outcome.Disposes() {
		d.Failure = w.Event
	}
	if w.Outcome == schema.OK {
		d.Successes++
		d.HidesFailure = d.HidesFailure || w.Flags&schema.HidesFailure != 0
	}
}

// findCover takes back a cover that a lower commit replaced before the hand-over, or soon enough
// to lose nothing. If the holder had to read the record again to dispose of it, it was lost until then.
func (d *Delivery) findCover(redone bool) {
	d.Cover = d.By.CommitPast(d.Offset, d.From)
	// A commit may precede the hand-over, unless it belongs to the reading that this delivery went back from.
	if d.Cover != nil && d.Cover.Began < d.HandedOver() && d.wentBack() {
		d.From = d.HandedOver()
		d.Cover = d.By.CommitPast(d.Offset, d.From)
	}
	d.Release = d.By.releasePast(d.Offset, d.Began)
	if d.Release != nil && d.Release.Began >= d.Until {
		d.Release = nil
	}
	if d.Cover != nil && !d.Holds(d.Cover) {
		d.Cover = nil
	}
	for d.Cover != nil && d.By.Rewound.Contains(d.Offset) {
		until := d.HandedOver()
		if d.Disposal == nil && !redone {
			until = max(until, min(d.EndsAt(), d.Cover.Began+Withdrawal))
		}
		at, withdrawn := d.By.fellTo(d.Offset, d.Cover, until)
		if !withdrawn {
			break
		}
		d.Cover = d.By.CommitPast(d.Offset, at+1)
		if d.Cover != nil && !d.Holds(d.Cover) {
			d.Cover = nil
		}
	}
}

// Withdrawal is how soon a lower commit has to follow a cover to take it back.
// A cover that stood longer was a loss, which a replay then recovers.
const Withdrawal = int64(time.Minute)

// EndsAt is the first moment at which a commit no longer belongs to this delivery.
func (d *Delivery) EndsAt() int64 {
	if d.Release != nil {
		return d.Release.Began + 1
	}
	return d.Until
}

// Holds reports whether a commit was sent before this delivery had ended.
func (d *Delivery) Holds(commit *schema.Event) bool {
	return commit.Began < d.EndsAt()
}

func (d *Delivery) wentBack() bool {
	if d.Op == schema.OpPoll {
		return d.By.readBefore(d.Began) > d.Offset
	}
	// Workers start out of order, so without polls only a read below the very first one is known to go back.
	return d.By.First != nil && d.Offset < d.By.First.Offset && d.By.First.At < d.Cover.Began
}

// sentBefore reports whether a commit was sent before an attempt by the same instance ended.
func sentBefore(commit, attempt *schema.Event) bool {
	if commit.Began != attempt.Ended {
		return commit.Began < attempt.Ended
	}
	// On a coarse clock the sequence breaks the tie.
	return commit.Seq != 0 && commit.Seq < attempt.Seq
}

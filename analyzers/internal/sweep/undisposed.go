package sweep

import (
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/analyzers/internal/instance"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/schema"
)

// Undisposed holds the records that a delivery left undisposed, even where that gives no finding, so that a late commit finds them.
var Undisposed = &marks.Table[Abandonment]{
	Name: "undisposed",
	Awaits: func(m *marks.Mark[Abandonment], sender schema.ID) int64 {
		// After its release, a holder can come back as a later owner.
		if sender == m.Holder {
			return max(m.HolderUntil, m.OtherUntil)
		}
		return m.OtherUntil
	},
	ReadTwice: func(a Abandonment) bool { return a.Disposed },
	Outlive: func(m marks.Mark[Abandonment], since marks.Progress, into marks.Writer[Abandonment]) {
		into.Add(m.Fact, m.Basis, m.Ranges.Subtract(since.Disposed)...)
		if !m.Fact.Disposed {
			m.Fact.Disposed, m.Fact.Recovered = true, m.Fact.CoveredAt != 0 || m.Fact.Passed
		}
		into.Add(m.Fact, m.Basis, m.Ranges.Intersect(since.Disposed)...)
	},
}

// Abandonment is how a delivery left its records undisposed.
type Abandonment struct {
	// Since and Seq place the poll, or the last failed attempt.
	Since int64
	Seq   uint64
	// Failed is set if an attempt did. Stock is set if that was a stock span, and Unwritten if it was the write of a copy.
	Failed, Stock, Unwritten bool
	// Trace and Attempted are the trace and the start of a failed stock attempt.
	Trace     schema.ID
	Attempted int64
	// Dropped is set if the exporter dropped evidence of the records.
	Dropped bool
	// CoveredAt is when the holder committed past the records, or 0, and Cause how it came to. Passed is set when another instance did.
	CoveredAt          int64
	Cause              schema.Cause
	Unanswered, Passed bool
	// Returned is set when the holder polled again before its commit, and so may have been away.
	// Paused is set when an instance without an id did so after long enough to be another process.
	Returned, Paused bool
	// RivalReleased is set when the rival gave the partition up, so that its spans had time to leave.
	RivalReleased bool
	// Disposed is set if another delivery or a copy disposed of the records, and Recovered if that was after their commit.
	Disposed, Recovered bool
	// Settled marks have outlived every doubt about time, and keep none so that they fold.
	Settled bool
}

func (a *Abandonment) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list,
		"Since", &a.Since, "Seq", &a.Seq, "Failed", &a.Failed, "Stock", &a.Stock, "Unwritten", &a.Unwritten, "Trace", &a.Trace, "Attempted", &a.Attempted,
		"Dropped", &a.Dropped, "CoveredAt", &a.CoveredAt, "Cause", &a.Cause, "Unanswered", &a.Unanswered, "Passed", &a.Passed, "Returned", &a.Returned,
		"Paused", &a.Paused, "RivalReleased", &a.RivalReleased, "Disposed", &a.Disposed, "Recovered", &a.Recovered, "Settled", &a.Settled,
	)
}

// Moot reports whether the records were disposed of before any commit could lose them.
func (a Abandonment) Moot() bool { return a.Disposed && !a.Recovered }

// coarse is the step of the times that need not be exact. Stock emitters would otherwise leave a mark per record.
const coarse = int64(10 * time.Second)

func roundUp(at int64) int64 { return at + (coarse-at%coarse)%coarse }

// markUndisposed reports whether d's holder committed past the records, and another delivery then recovered them.
func (s *Sweep) markUndisposed(d *Delivery) bool {
	a := Abandonment{Since: d.Ended, Seq: d.Seq, Dropped: d.dropped}
	m := marks.Basis{Holder: d.By.ID, Day: d.Day, Period: schema.Period{From: d.Began, Until: d.Ended}, HolderUntil: d.KnownBy()}
	if d.Last != nil {
		a.Failed, a.Stock, a.Unwritten = true, d.Last.Flags&schema.Stock != 0, d.Last.Flags&schema.Forwarding != 0
		a.Since, a.Seq, m.Until = d.Last.Ended, d.Last.Seq, d.Last.Ended
		if a.Stock {
			a.Trace, a.Attempted = schema.TraceKey(d.Last.TraceID), d.Last.Began
		}
	}
	disposedAt := schema.Never
	for i := range s.Deliveries {
		if other := &s.Deliveries[i]; other.Disposal != nil {
			a.Disposed, disposedAt = true, min(disposedAt, other.Began)
			// The other's commit can show that it was a replay.
			if d.Cover != nil && other.By != d.By && other.Began > d.Cover.Began && other.Began-s.Skew <= d.Cover.Began {
				m.OtherUntil = max(m.OtherUntil, min(other.KnownBy(), other.Disposal.Ended+instance.LateAttempt))
			}
		} else if other.By != d.By && !other.Undone && (d.Cover == nil || other.Began-s.Skew <= d.Cover.Began) && (m.Rival == 0 || a.RivalReleased) {
			m.Rival, a.RivalReleased = other.By.ID, other.Release != nil
		}
	}
	switch {
	case d.Cover != nil:
		a.CoveredAt, m.Commit, m.Until = d.Cover.Began, d.Cover.Start, max(m.Until, d.Cover.Began)
		a.Cause, a.Returned, a.Unanswered = d.CoverCause(), d.Returned(), s.Unanswered(d)
		if a.Returned && Anonymous(d.By.Instance) {
			next := d.By.PollPast(d.Offset, d.Began+1)
			a.Paused = next.Began-max(a.Since, d.By.lastDisposalBy(next.Began)) >= instance.SessionTimeout
		}
		if a.Unanswered {
			m.HolderUntil = d.Until
		}
		// When a record is read again after an unanswered commit, that commit did not land.
		a.Recovered = a.Disposed && !a.Unanswered && s.precedesDisposal(d.Cover, d)
	case s.passed(d):
		a.Passed, a.Recovered = true, a.Disposed
	default:
		m.OtherUntil = disposedAt
	}
	if w := s.Journey.LinkedDisposal(); w != nil && !a.Disposed {
		// A framework that stock spans show failing wrote the copy before it committed.
		a.Disposed, m.OtherUntil = true, 0
		a.Recovered = d.Cover != nil && !a.Unanswered && !a.Stock && IsAfter(w.Ended, w.By, d.Cover.Began, d.By, s.Skew)
	}
	if a.Seq == 0 {
		a.Since, a.CoveredAt = a.Since-a.Since%coarse, roundUp(a.CoveredAt)
	}
	Undisposed.Writer(&s.Marks).Add(a, m, s.Records)
	return a.Recovered && d.Cover != nil
}

// passed reports whether a later owner committed past a record before anyone else got it.
func (r *Run) passed(d *Delivery) bool {
	for owner, commit := range r.LaterCommits(d) {
		taken := func(other Delivery) bool {
			if other.By == owner {
				// An owner that got the record as well answers for its own commit.
				return other.Event != d.Event && (other.Disposal != nil || commit.Began < other.EndsAt()) && commit.Began >= other.From
			}
			return other.Disposal != nil && other.Began-r.Skew <= commit.Began
		}
		if !slices.ContainsFunc(r.Deliveries, taken) {
			return true
		}
	}
	return false
}

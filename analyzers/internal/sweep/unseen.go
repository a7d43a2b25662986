package sweep

import (
	"cmp"
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/analyzers/internal/instance"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/schema"
)

// ClientJump is the cause of a hole that one instance read or committed across.
const ClientJump schema.Cause = "client_jump"

// Unseen holds the records that the watcher found in the log, and that no span from before then names. Their holder read the record below them.
var Unseen = &marks.Table[Absence]{
	Name: "unseen",
	Awaits: func(m *marks.Mark[Absence], sender schema.ID) int64 {
		if sender == m.Holder {
			return m.HolderUntil
		}
		return 0
	},
	ReadTwice: func(h Absence) bool { return h.Disposed },
	Outlive: func(m marks.Mark[Absence], since marks.Progress, into marks.Writer[Absence]) {
		into.Add(m.Fact, m.Basis, m.Ranges.Subtract(since.Disposed)...)
		if !m.Fact.Disposed {
			m.Fact.Disposed, m.Fact.Recovered = true, m.Fact.ReadAt != 0
		}
		into.Add(m.Fact, m.Basis, m.Ranges.Intersect(since.Disposed)...)
	},
}

// Absence is what is known about records that no span names.
type Absence struct {
	// ReadAt is about when the watcher read them, and Empty is set if they have no value.
	ReadAt int64
	Empty  bool
	// Stock is set if the holder does not number its spans.
	Stock bool
	// Cause is ClientJump if the holder went straight across, after its span at Since and Seq.
	Cause schema.Cause
	Since int64
	Seq   uint64
	// Recovered is set if a replay disposed of them, and Disposed if one did so after their evidence had expired.
	Recovered, Disposed bool
	// Settled is as in an Abandonment.
	Settled bool
}

func (h *Absence) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list,
		"ReadAt", &h.ReadAt, "Empty", &h.Empty, "Stock", &h.Stock, "Cause", &h.Cause, "Since", &h.Since, "Seq", &h.Seq,
		"Recovered", &h.Recovered, "Disposed", &h.Disposed, "Settled", &h.Settled,
	)
}

// WatcherSaw reports whether the watcher's read of the records gave an event of this operation.
func (r *Run) WatcherSaw(op schema.Op) bool {
	return slices.ContainsFunc(r.Read, func(w Entry) bool { return w.Op == op })
}

// compareWithLog sets what the watcher read against what the spans say.
func (s *Sweep) compareWithLog(disposed bool) {
	var logged Entry
	for _, w := range s.Read {
		if w.Op == schema.OpLogged && (logged.Event == nil || w.Began < logged.Began) {
			logged = w
		}
	}
	// A delivery that began well after the watcher's read is a replay and no late span, unless it
	// carries on the only reading of the record below: then a slow handler had yet to reach it.
	all := s.Deliveries
	carriesOn := len(all) == 1 && len(s.below) == 1 && all[0].Op == schema.OpProcess && all[0].By == s.below[0].By &&
		all[0].By.readBefore(all[0].Began) <= s.Records.End
	if logged.Event != nil && !carriesOn && !slices.ContainsFunc(all, func(d Delivery) bool { return d.HandedOver()-s.Skew <= logged.Began }) {
		s.markUnseen(logged, disposed)
	} else if len(all) > 0 {
		s.below = append(s.below[:0], all...)
	}
}

func (s *Sweep) markUnseen(logged Entry, disposed bool) {
	h, m := Absence{ReadAt: roundUp(logged.Began), Empty: s.WatcherSaw(schema.OpEmpty), Recovered: disposed}, marks.SeenAt(logged.Began, 0, logged.Day)
	for i := range s.below {
		d := &s.below[i]
		next := d.By.PollPast(s.Records.Start, d.Began)
		if commit := d.By.CommitPast(s.Records.Start, d.Began); next == nil || (commit != nil && commit.Began < next.Began) {
			next = commit
		}
		m.Holder, m.HolderUntil, h.Stock = d.By.ID, d.EndsAt(), d.Seq == 0
		if next == nil {
			continue
		}
		m.HolderUntil = next.Began
		// Without a run id the instance may not report releases, and a pause may hide another owner.
		paused := d.By.Instance.Run == "" && next.Began-max(d.Ended, cmp.Or(d.Last, d.Event).Ended) >= instance.SessionTimeout
		if next.Began < d.EndsAt() && !paused {
			h.Cause, h.Since, h.Seq, m.Period = ClientJump, d.Ended, d.Seq, schema.Period{From: d.Ended, Until: next.Began}
			break
		}
	}
	Unseen.Writer(&s.Marks).Add(h, m, s.Records)
}

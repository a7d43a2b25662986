package simulator

import (
	"math"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// gapReach is how long after a commit a gap in the sequence may still hide an attempt.
	gapReach = 10 * time.Minute
	// gapMargin is how near that edge a record is undecided.
	gapMargin = time.Minute
	// atOnce is how soon a lower commit must come to leave no loss.
	atOnce = 2 * time.Second
	never  = time.Duration(math.MaxInt64)
)

// fate is what the order of commits and attempts made of a record.
type fate int

const (
	sound fate = iota
	early
	lost
	recovered
	blind
	// silent is covered by a later owner alone: blind, or lost in a group that commits early.
	silent
	// silentAndBlind is silent, with a reason to doubt that it could be called lost.
	silentAndBlind
	// undecided is for a record that the evidence leaves open to two readings.
	undecided
)

// given settles a silent tail by whether the group has been seen committing early.
func (f fate) given(commitsEarly bool) fate {
	switch {
	case f != silent && f != silentAndBlind:
		return f
	case !commitsEarly:
		return blind
	case f == silent:
		return lost
	default:
		return undecided
	}
}

// hold is one delivery's part in a record's story.
type hold struct {
	*passage
	poll *span
	// latest is the poll, or else the last attempt that failed.
	latest   *span
	disposal *span
}

// story is a record's account, divided by delivery.
type story struct {
	reading
	offset uint64
	holds  []hold
	// disposedAt is the first exported disposal.
	disposedAt time.Duration
	// hidden holds the disposals that were not exported.
	hidden    []*span
	attempted bool
}

func (r reading) storyOf(offset uint64) story {
	st := story{reading: r, offset: offset, disposedAt: never}
	for _, s := range r.partition.accounts[offset] {
		switch {
		case !s.exported && s.disposes():
			st.hidden = append(st.hidden, s)
		case !s.exported:
		case s.op == schema.OpPoll:
			st.holds = append(st.holds, hold{passage: r.passages[s.index], poll: s, latest: s})
		case s.disposes():
			st.holdOf(s).disposal, st.disposedAt = s, min(st.disposedAt, s.ended)
		default:
			st.holdOf(s).latest, st.attempted = s, true
		}
	}
	return st
}

// holdOf finds the delivery of a span among those that had the record, or nil.
func (st *story) holdOf(s *span) *hold {
	for i := range st.holds {
		if st.holds[i].passage == st.passages[s.index] {
			return &st.holds[i]
		}
	}
	return nil
}

// premature reports whether a commit covered the record before anyone had disposed of it.
func (st *story) premature(c *span) bool { return c.offset > st.offset && c.began < st.disposedAt }

func (r reading) fateOf(offset uint64) fate {
	st := r.storyOf(offset)
	if len(st.holds) == 0 {
		return sound
	}
	// A stranger's commit covers a record that its delivery never had.
	stranger := first(r.commits, func(c *span) bool { return st.premature(c) && st.holdOf(c) == nil })
	withdrawn := false
	for i, h := range st.holds {
		if stranger != nil && stranger.began < h.poll.began {
			return undecided
		}
		cover := first(h.commits, st.premature)
		if cover == nil {
			continue
		}
		if h.disposal != nil {
			return st.disposedAfter(cover, h)
		}
		last := len(h.commits) - 1
		for h.commits[last].offset <= offset {
			last--
		}
		if last+1 < len(h.commits) {
			lower := h.commits[last+1]
			if lower.began-cover.began <= atOnce {
				if slices.ContainsFunc(st.holds[i+1:], func(l hold) bool { return l.holder == h.holder && l.disposal != nil }) {
					return st.readAgain(h, cover)
				}
				withdrawn = true
				continue
			}
			if lower.began-h.commits[last].began < replayGap {
				return undecided
			}
		}
		return st.abandoned(i, cover, h.commits[last])
	}
	switch {
	case stranger == nil:
		return sound
	case withdrawn:
		return undecided
	default:
		return st.coveredByStranger(stranger)
	}
}

// readAgain judges a record that its holder covered, uncovered, and disposed of in a later delivery.
func (st *story) readAgain(h hold, cover *span) fate {
	if st.disposedAfter(cover, h) != early || h.hasGap() {
		return undecided
	}
	return recovered
}

// disposedAfter judges a record that its holder committed first and disposed of afterwards.
func (st *story) disposedAfter(cover *span, h hold) fate {
	for _, other := range st.holds {
		// On another clock, that disposal might have come before the commit.
		if other.holder != h.holder && other.disposal != nil && other.disposal.ended-cover.began < replayGap {
			return undecided
		}
	}
	if slices.ContainsFunc(st.hidden, func(s *span) bool { return s.ended < cover.began }) {
		return undecided
	}
	return early
}

// abandoned judges a record that the i-th delivery covered and left undisposed.
func (st *story) abandoned(i int, cover, lastCover *span) fate {
	h, earlier, later := st.holds[i], st.holds[:i], st.holds[i+1:]
	if len(later) > 0 && later[0].poll.began-lastCover.began < replayGap ||
		slices.ContainsFunc(earlier, func(e hold) bool { return e.disposal != nil }) ||
		st.disposedAt == never && !st.staysCovered() {
		return undecided
	}
	if opens, found := h.latest.process.firstGapAfter(h.latest); found && opens < lastCover.began+gapReach+gapMargin {
		if len(later) > 0 || opens > cover.began+gapReach-gapMargin {
			return undecided
		}
		return blind
	}
	switch {
	case slices.ContainsFunc(earlier, hold.hasGap):
		return undecided
	case st.disposedAt != never:
		return recovered
	case slices.ContainsFunc(later, func(l hold) bool { return l.hasGap() || first(l.commits, st.premature) == nil }):
		return undecided
	case len(st.hidden) > 0 && (st.attempted || len(st.holds) > 1 || st.hidden[0].process != h.poll.process):
		// The evidence would confirm a loss that the ledger denies.
		return undecided
	default:
		return lost
	}
}

// coveredByStranger judges a record whose holders exported no commit that covers it.
func (st *story) coveredByStranger(cover *span) fate {
	// Only a release tells a holder's later commit from the one that went missing.
	ownCommit := slices.ContainsFunc(st.holds, func(h hold) bool {
		return !h.released && h.poll.process.identity == cover.process.identity
	})
	switch {
	case ownCommit || st.disposedAt != never || !st.staysCovered():
		return undecided
	case slices.ContainsFunc(st.holds, hold.hasGap) || st.attempted && len(st.hidden) > 0:
		return silentAndBlind
	default:
		return silent
	}
}

func (st *story) staysCovered() bool { return st.commits[len(st.commits)-1].offset > st.offset }

func (h hold) hasGap() bool {
	_, found := h.poll.process.firstGapAfter(h.poll)
	return found
}

func first(spans []*span, matches func(*span) bool) *span {
	if i := slices.IndexFunc(spans, matches); i >= 0 {
		return spans[i]
	}
	return nil
}

package stream

import (
	"cmp"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/broker"
	"github.com/commitaudit/commitaudit/analyzers/internal/instance"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

// View is one era of one stream, as a rule sees it. Its methods change nothing but when the stream is
// judged again. The slices that they return are shared, so a test checks that no rule writes to them.
type View struct {
	marks.Reader
	Stream schema.Stream
	Era    int32
	Policy schema.Policy
	// Now is on the auditor's clock, and Skew is the bound beyond which two instances' clocks compare.
	Now, Skew int64

	s       *Era
	waiting map[schema.ID]int64
	// These are set while the stream is being judged.
	abandoned []Abandoned
	unseen    []Unseen
	deletions []marks.Mark[broker.Deletion]
	// interrupted holds Interrupted, once it is needed.
	interrupted *schema.Ranges
}

// View is valid until the Set makes its next.
func (s *Era) View(now int64) *View { return s.view(s.set.policy(s.id), now) }

func (s *Era) view(policy schema.Policy, now int64) *View {
	s.set.view = View{Reader: s.marks.Reader(), Stream: s.id, Era: s.number, Policy: policy, Now: now, Skew: s.skew(), s: s}
	return &s.set.view
}

// Instance is what an instance's evidence is worth. The stream is judged again when that changes.
func (v *View) Instance(id schema.ID) instance.Worth {
	i := v.s.set.instance(id)
	if n := len(v.s.consulted); n == 0 || v.s.consulted[n-1] != i {
		v.s.consulted = append(v.s.consulted, i)
	}
	return i.Worth()
}

// Holder is zero for an instance that has no events on the stream.
func (v *View) Holder(id schema.ID) sweep.Holder {
	if h := v.s.holders[id]; h != nil {
		return *h
	}
	return sweep.Holder{}
}

func (v *View) Holders(yield func(sweep.Holder) bool) {
	for _, h := range v.s.holders {
		if !yield(*h) {
			return
		}
	}
}

func (v *View) AnyHolder(match func(sweep.Holder) bool) bool {
	for h := range v.Holders {
		if match(h) {
			return true
		}
	}
	return false
}

// HasSpans reports whether any instance has events on the stream, and HasFollowers whether any has attempted a copy of its records.
func (v *View) HasSpans() bool     { return len(v.s.holders) > 0 }
func (v *View) HasFollowers() bool { return len(v.s.followers) > 0 }

// Named is the holder or follower that a mark names, if it is known.
func (v *View) Named(id schema.ID) (schema.Instance, bool) {
	if h := cmp.Or(v.s.holders[id], v.s.followers[id]); h != nil {
		return h.Instance, true
	}
	return schema.Instance{}, false
}

// Owner is who to ask about the stream, if anybody: its latest instance, or else the broker's member.
func (v *View) Owner() []schema.Instance {
	if h := v.s.holders.Latest(); h != nil {
		return []schema.Instance{h.Instance}
	}
	if member := v.Broker().Live.Owner; member != (schema.Member{}) {
		return []schema.Instance{{Name: member.ClientID, Host: member.Host}}
	}
	return nil
}

// Settings is what the latest instance, or else the policy, says of the consumer's isolation and of a missing position.
func (v *View) Settings() (isolation, resetPolicy string) {
	var latest instance.Worth
	if h := v.s.holders.Latest(); h != nil {
		latest = v.Instance(h.ID)
	}
	return cmp.Or(latest.Isolation, v.Policy.Isolation), cmp.Or(latest.ResetPolicy, v.Policy.ResetPolicy)
}

// Group reports whether any stream of the group shows a habit.
func (v *View) Group(habit *Habit) bool { return v.s.group.showing[habit] > 0 }

// Sampled reports whether the watcher has sampled the stream.
func (v *View) Sampled() bool { return v.s.broker != nil }

// Broker is what its samples show.
func (v *View) Broker() *broker.Shown {
	if v.s.broker == nil {
		return &broker.Shown{}
	}
	return new(v.s.broker.Shown)
}

// Committing reports whether the group has a committed offset in this era now.
func (v *View) Committing() bool {
	return v.s.broker != nil && v.s.broker.Committing() && v.s.ended == nil
}

func (v *View) WatchReport() schema.WatchReport { return v.s.set.reports[v.Stream.Cluster] }

// Began and Ended are the resets of the log that bound the era.
func (v *View) Began() (reset schema.LogReset, found bool) {
	return *cmp.Or(v.s.began, &schema.LogReset{}), v.s.began != nil
}
func (v *View) Ended() (reset schema.LogReset, found bool) {
	return *cmp.Or(v.s.ended, &schema.LogReset{}), v.s.ended != nil
}

// StallAfter is how long a commit may stand still while a record waits. Zero is forever.
func (v *View) StallAfter() time.Duration {
	return cmp.Or(v.Policy.StallAfter, v.s.set.config.StallAfter)
}

// Seen holds the delivered offsets.
func (v *View) Seen() marks.Counted { return v.s.seen }

// Unfinished is the set of records that were delivered, and that nobody has disposed of.
func (v *View) Unfinished() schema.Ranges {
	return sweep.Undisposed.Where(v, func(a sweep.Abandonment) bool { return !a.Disposed })
}

// Abandoned returns the undisposed records that a commit has lost, or could.
func (v *View) Abandoned() []Abandoned { return v.abandoned }

// Unseen returns the records that the log holds and no span names.
func (v *View) Unseen() []Unseen { return v.unseen }

// Deletions returns the records that left the log unread, as far as the spans bear that out.
func (v *View) Deletions() []marks.Mark[broker.Deletion] { return v.deletions }

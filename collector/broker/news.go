package broker

import (
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// eagerPasses is for how many intervals a waiting record is told of at every pass.
const eagerPasses = 4

// news reports whether a sample could change a verdict that rests on the stream's last.
// What drifts all the time, such as rates and ages, is news only when it matters.
func (w *Watcher) news(s *stream, next *schema.Sample) bool {
	last := &s.last
	if !s.sampled() || len(next.Commits) > 0 || next.Reset != nil || factsOf(last) != factsOf(next) ||
		!sameCopies(last.Copies, next.Copies) {
		return true
	}
	if wait := time.Duration(next.At - next.WaitingSince); next.WaitingSince != 0 {
		if told := time.Duration(last.At - last.WaitingSince); wait <= eagerPasses*w.cfg.Interval || wait >= told+told/4 {
			return true
		}
	}
	// A stream that has come to rest says so once.
	if next.Rated && (last.AppendRate > 0 && next.AppendRate == 0 || last.CommitRate > 0 && next.CommitRate == 0) {
		return true
	}
	return w.expiryNews(last, next) || s.ageNews(next)
}

// facts are the parts of a sample of which any change is news.
type facts struct {
	gone                                schema.Gone
	committed, start, stable, end, next uint64
	members                             schema.Members
	owner                               schema.Member
	topicID                             string
	epoch                               int32
	waitingSince                        int64
	settings                            schema.TopicSettings
	probed, hasSettings, sized          bool
}

func factsOf(s *schema.Sample) facts {
	f := facts{
		gone: s.Gone, committed: s.Committed, start: s.LogStart, stable: s.LastStable, end: s.LogEnd, next: s.NextRecord,
		members: s.Members, owner: s.Owner, topicID: s.TopicID, epoch: s.LeaderEpoch, waitingSince: s.WaitingSince,
		probed: s.Probed, hasSettings: s.Settings != nil, sized: s.LogBytes > 0,
	}
	if s.Settings != nil {
		f.settings = *s.Settings
	}
	return f
}

// expiryNews lets the deadline recede untold for a while, as it does with each repeat of an idle consumer's commit.
func (w *Watcher) expiryNews(last, next *schema.Sample) bool {
	was, is := last.OffsetsExpireAt, next.OffsetsExpireAt
	if was <= 0 || is <= 0 {
		return was != is
	}
	moved := time.Duration(is - was)
	return moved < -expirySlack || moved >= schema.Horizon(w.offsetsRetention) ||
		w.expiryIsNear(was, last.At) != w.expiryIsNear(is, next.At) || (was <= last.At) != (is <= next.At)
}

// ageNews tells at once of a boundary that passes the first unread record or a mark, soon
// of one that moves on beyond them, and otherwise only a few times within a horizon.
func (s *stream) ageNews(next *schema.Sample) bool {
	last := &s.last
	if !slices.EqualFunc(last.Ages, next.Ages, func(a, b schema.AgeBoundary) bool { return a.Age == b.Age }) {
		return true
	}
	s.marks = slices.DeleteFunc(s.marks, func(offset uint64) bool {
		return offset < next.LogStart && !slices.ContainsFunc(last.Ages, func(b schema.AgeBoundary) bool { return b.PastBelow <= offset })
	})
	for i, is := range next.Ages {
		was := last.Ages[i]
		if was == is {
			continue
		}
		patience := schema.Horizon(is.Age) / 4
		for _, offset := range append([]uint64{next.Committed, unread(next)}, s.marks...) {
			if (was.PastBelow > offset) != (is.PastBelow > offset) || (was.NearBelow > offset) != (is.NearBelow > offset) {
				return true
			}
			if is.NearBelow > offset {
				patience = min(time.Minute, schema.Horizon(is.Age)/10)
			}
		}
		if time.Duration(next.At-last.At) >= patience {
			return true
		}
	}
	return false
}

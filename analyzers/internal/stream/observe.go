package stream

import (
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/broker"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

// observe updates the chunk's holder, and marks dirty every offset whose verdict the chunk can change.
func (s *Era) observe(chunk schema.Chunk, now int64) {
	if chunk.Instance == schema.Watcher || chunk.Peer != (schema.Stream{}) {
		for i := range chunk.Events {
			s.touch(chunk.Events[i].Start, chunk.Events[i].End)
			s.top = max(s.top, chunk.Events[i].End)
		}
		s.observeFollower(&chunk, now)
		return
	}
	h := s.holders.Of(chunk.Instance)
	h.HeardAt = now
	all, settling := emptyReach, emptyReach
	var commits []marks.Point
	for i := range chunk.Events {
		e := &chunk.Events[i]
		all.add(e)
		h.Flags |= e.Flags
		switch e.Op {
		case schema.OpCommit, schema.OpRelease:
			settling.add(e)
			// The record at the committed offset itself shows an off-by-one commit.
			s.touch(max(e.Start, 1)-1, e.Start+1)
			if e.Covers() {
				commits = append(commits, marks.PointOf(e))
			}
		case schema.OpProcess:
			h.WorkedAt, h.Forwards = now, h.Forwards || e.Flags&schema.Forwarding != 0 || sweep.Entry{Event: e}.Forwards()
			if h.MayReach(e) {
				h.Attempted = max(h.Attempted, e.End)
				if e.Outcome != schema.Filtered {
					h.Effective = max(h.Effective, e.End)
				}
			}
			fallthrough
		case schema.OpPoll:
			s.observeRead(h, marks.PointOf(e))
			fallthrough
		default:
			s.touch(e.Start, e.End)
		}
	}
	s.top = max(s.top, all.End)

	// An event bears on the lower records that its holder worked on afterwards.
	low, overlaps := h.Trail.LowestSince(all.From)
	if overlaps {
		s.touch(low, all.End)
	}
	if late := s.observeCommits(h, commits, marks.DayOf(chunk.Arrived)); late {
		s.touch(min(low, all.Start), schema.MaxEnd)
	}
	s.marks.Awaiting(h.ID, func(until int64, records schema.Ranges) {
		end := all.End
		if until == schema.Never {
			end = settling.End
		} else if all.From > until {
			return
		}
		for _, r := range records {
			s.touch(r.Start, min(r.End, end))
		}
	})
	h.Trail, h.LastAt = h.Trail.Add(all.Until, max(all.Start, 1)-1), max(h.LastAt, all.Until)
}

func (s *Era) observeRead(h *sweep.Holder, read marks.Point) {
	if h.First != nil && read.Compare(*h.First) >= 0 {
		return
	}
	if h.First != nil {
		s.touch(min(read.Offset, h.First.Offset), max(read.Offset, h.First.Offset))
	}
	h.First = new(read)
}

// observeCommits follows a holder's commits while they arrive in order. It
// reports whether one came late, which leaves its rewinds to the sweep.
func (s *Era) observeCommits(h *sweep.Holder, commits []marks.Point, day int32) (late bool) {
	slices.SortFunc(commits, marks.Point.Compare)
	for _, commit := range commits {
		if h.LastCommit != nil && commit.Compare(*h.LastCommit) < 0 {
			late = true
		} else {
			h.MarkRewinds(commit, &s.marks, day)
			s.reopenCovers(h, commit)
			h.LastCommit = new(commit)
		}
		h.Raise(commit)
	}
	return late
}

// reopenCovers marks dirty the records whose cover a holder's next commit may withdraw.
func (s *Era) reopenCovers(h *sweep.Holder, next marks.Point) {
	if h.LastCommit == nil || next.Offset >= h.LastCommit.Offset {
		return
	}
	reopen := func(holder schema.ID, coveredAt int64, records schema.Range) {
		if holder == h.ID && coveredAt != 0 && next.At-coveredAt <= sweep.Withdrawal {
			s.touch(max(next.Offset, records.Start), records.End)
		}
	}
	for _, m := range sweep.Undisposed.All(&s.marks) {
		reopen(m.Holder, m.Fact.CoveredAt, m.Ranges.Hull())
	}
	for _, m := range sweep.Unseen.All(&s.marks) {
		reopen(m.Holder, m.Fact.ReadAt, m.Ranges.Hull())
	}
}

// observeFollower notes an instance's attempts at copies of the records.
func (s *Era) observeFollower(links *schema.Chunk, now int64) {
	attempts := reachOf(links, func(e *schema.Event) bool { return e.Op == schema.OpLinked })
	if attempts.Empty() {
		return
	}
	if s.followers == nil {
		s.followers = sweep.Holders{}
	}
	id := sweep.FollowerID(links)
	if s.followers[id] == nil {
		s.followers[id] = &sweep.Holder{Instance: links.Instance}
	}
	f := s.followers[id]
	f.HeardAt, f.LastAt, f.Attempted = now, max(f.LastAt, attempts.Until), max(f.Attempted, attempts.End)
	f.Trail = f.Trail.Add(attempts.Until, attempts.Start)
}

// observeOvertakers marks dirty the lower records that are already known to have succeeded after a chunk's keyed ones.
func (s *Era) observeOvertakers(chunk *schema.Chunk) {
	keyed := reachOf(chunk, func(e *schema.Event) bool { return e.Key != 0 || e.Op == schema.OpLinked })
	if keyed.From < s.keyedUntil {
		for _, holders := range []sweep.Holders{s.holders, s.followers} {
			for _, h := range holders {
				since := keyed.From
				if h.Instance != chunk.Instance {
					since += s.skew()
				}
				low, _ := h.Trail.LowestSince(since)
				s.touch(low, min(keyed.End, h.Attempted))
			}
		}
	}
	s.keyedUntil = max(s.keyedUntil, keyed.Until)
}

func (s *Era) observeSample(sample schema.Sample, now int64) {
	if s.broker == nil {
		s.broker = &broker.State{}
	}
	if sample.At <= s.broker.Latest().At {
		return
	}
	if reset := sample.Reset; reset != nil && (s.began == nil || reset.At > s.began.At) {
		s = s.end(*reset, now)
	}
	for _, log := range sample.Copies {
		s.observeCopyLog(log)
	}
	sample.Copies = nil
	s.broker.Observe(sample, broker.Stream{
		Marks: &s.marks, Day: marks.DayOf(now), Truncated: s.began != nil && s.began.Truncated,
		Rose: func(covered schema.Range) {
			if s.holders.LackCommits() {
				s.touch(covered.Start, min(covered.End, s.top))
			}
		},
		Reset: func(moved schema.Range) {
			s.touchAll(s.marks.Where(func(m marks.Entry) bool { return m.ReadTwice }).Intersect(schema.SetOf(moved)))
		},
	})
}

// observeCopyLog marks dirty the forwarded records that the watcher's word on their copies parts differently.
func (s *Era) observeCopyLog(log schema.CopyLog) {
	retimed := s.broker.ObserveCopyLog(log)
	for _, m := range sweep.Forwarded.All(&s.marks) {
		if m.Fact.Place == log.Place && (m.Fact.Gone != sweep.Left(m.Copies, &log) || (!m.Fact.Gone && (retimed || log.LogStart > m.Copies.Start))) {
			s.touchAll(m.Ranges)
		}
	}
}

// reach bounds some events in offsets and in time.
type reach struct {
	schema.Range
	schema.Period
}

var emptyReach = reach{schema.Range{Start: schema.MaxEnd}, schema.Period{From: schema.Never, Until: schema.LongAgo}}

func (r *reach) add(e *schema.Event) {
	r.Range = r.Hull(e.Range)
	r.From, r.Until = min(r.From, e.Began), max(r.Until, e.Ended)
}

func reachOf(chunk *schema.Chunk, match func(*schema.Event) bool) reach {
	r := emptyReach
	for i := range chunk.Events {
		if match(&chunk.Events[i]) {
			r.add(&chunk.Events[i])
		}
	}
	return r
}

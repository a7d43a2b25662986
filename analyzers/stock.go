package analyzers

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// Stock emitters trace no commits, sample unseen and hide dead letters. This file
// holds what the broker and their producer spans can add.

const (
	// exportDelay is how late the freshest span of an export is taken to be at most: the SDKs export every 5 s.
	exportDelay = int64(6 * time.Second)
	// storedCommits are kept for a stream whose spans lack commits, and fewCommits for any other.
	storedCommits, fewCommits = 1024, 8
	maxSends                  = 1024
	// scattered runs of unseen records, with the same reader around them, show sampling.
	scattered = 3
)

// needsStoredCommits reports whether an instance has attempts here, and only the broker shows its commits.
func (s *stream) needsStoredCommits() bool {
	for _, h := range s.Holders {
		if h.Attempted > 0 && h.LastCommit == nil {
			return true
		}
	}
	return false
}

// observeStored keeps the rise of the committed offset since it last fell.
func (s *stream) observeStored(commit schema.StoredCommit) {
	b := s.Broker
	if n := len(b.Stored); n > 0 && commit.Offset < b.Stored[n-1].Offset {
		b.Stored, b.FromStart = nil, false
	} else if n > 0 && s.needsStoredCommits() {
		s.touch(b.Stored[n-1].Offset, min(commit.Offset, s.Top))
	} else if s.needsStoredCommits() && b.FromStart {
		s.touch(*b.From, min(commit.Offset, s.Top))
	}
	b.Stored = append(b.Stored, point{At: commit.At, Offset: commit.Offset})
}

func (s *stream) trimStored() {
	if b := s.Broker; b != nil {
		keep := fewCommits
		if s.needsStoredCommits() {
			keep = storedCommits
		}
		if extra := len(b.Stored) - keep; extra > 0 {
			b.Stored, b.FromStart = slices.Delete(b.Stored, 0, extra), false
		}
	}
}

// markLate marks records whose only delivery began its work after the broker had stored a commit
// past them. How much after is kept to within a quarter, until the clock has been measured.
func (j *join) markLate(records schema.Range, d *delivery) {
	if d.disposal == nil || d.by.LastCommit != nil {
		return
	}
	i, _ := slices.BinarySearchFunc(j.stored, records.Start+1, func(p point, offset uint64) int { return cmp.Compare(p.Offset, offset) })
	// What the first known commit covers may have been processed before the audit began.
	if i == len(j.stored) || (i == 0 && !j.storedFromStart) || d.disposal.Began <= j.stored[i].At {
		return
	}
	late := d.disposal.Began - j.stored[i].At
	shift := max(bits.Len64(uint64(late))-3, 0)
	m := mark{fact: fact{Kind: markLate, Holder: d.by.id, Day: d.day}, Period: schema.Period{From: j.stored[i].At, Until: d.disposal.Ended}}
	m.Since = late >> shift << shift
	j.marks.add(m, records)
}

// lateStarts claims the records that were begun later after their commit than the clocks can explain.
func (j *judgement) lateStarts() {
	var explained schema.Ranges
	late := false
	j.Doubtful = 0
	for _, m := range j.Marks {
		// A commit span of the holder's own says more.
		if m.Kind != markLate || j.Holders[m.Holder].LastCommit != nil {
			continue
		}
		clock, c := j.consult(m.Holder).Clock, claim{kind: schema.EarlyCommit, severity: schema.Warning, cause: causeCommitBeforeProcess, probable: true}
		if bound := j.skew(j.stream); m.Since <= bound+clock.offset() && (clock.Anchor == 0 || m.Since <= max(clock.Lead, clock.offset())+exportDelay) {
			j.Doubtful += m.Ranges.Len()
			continue
		}
		if explained == nil {
			// A second reading is a duplicate or a recovery.
			explained = j.marked(func(m *mark) bool { return m.Kind == markRepeated || m.Kind == markUndisposed || m.Kind == markUnseen })
		}
		late = j.claim(c, m, m.Ranges.Subtract(explained)) != nil || late
	}
	if late != j.Late {
		j.Late = late
		j.updateGroup()
	}
}

func (i *instance) observeSends(sends []schema.Send) {
	i.Sends = append(i.Sends, sends...)
	i.Sends = slices.Delete(i.Sends, 0, max(len(i.Sends)-maxSends, 0))
}

// sentOn reports whether a send followed a stock failure in its trace: the framework dead-lettered the record.
func (j *judgement) sentOn(m *mark) bool {
	if m.Trace == 0 || j.Sent.Contains(m.Ranges[0].Start) {
		return m.Trace != 0
	}
	if !slices.ContainsFunc(j.consult(m.Holder).Sends, func(send schema.Send) bool { return send.Trace == m.Trace && send.Began >= m.Attempted }) {
		return false
	}
	j.Sent = j.Sent.Union(m.Ranges)
	return true
}

// unseenCause tells sampling from a silent tail, for records that no span names.
func (j *judgement) unseenCause() schema.Cause {
	var runs []schema.Range
	for _, m := range j.Marks {
		if h := j.Holders[m.Holder]; m.Kind == markUnseen && !m.Recovered && !m.Empty && m.Stock && h != nil {
			runs = append(runs, m.Ranges.Intersect(below(h.Attempted))...)
		}
	}
	if len(schema.Normalize(runs)) < scattered {
		return causeUnseen
	}
	for _, h := range j.Holders {
		if h.Flags&schema.BootSampled != 0 {
			return causeBootSampling
		}
	}
	return causeSampling
}

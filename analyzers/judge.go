package analyzers

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// restPerRange spaces out the judging of a stream with very many marks, so that
// one long-running fault cannot take over the analysis.
const restPerRange = int64(10 * time.Microsecond)

// judgement is one judging of one stream.
type judgement struct {
	*Auditor
	*stream
	now int64
	// reported holds the records that are already published as lost or in a blind spot.
	reported schema.Ranges
	waiting  map[schema.ID]int64
	drafts   []*draft
	byClaim  map[claim]*draft
}

func (a *Auditor) judge(s *stream, now int64) []schema.Finding {
	j := &judgement{Auditor: a, stream: s, now: now, waiting: map[schema.ID]int64{}, byClaim: map[claim]*draft{}}
	j.reported = s.publishedAs(schema.Lost).Union(s.publishedAs(schema.BlindSpot))
	s.consulted, s.due = nil, never

	j.earlyCommits()
	j.losses()
	j.duplicates()
	j.rewinds()
	j.replayWindow()
	changed := j.publish()

	s.Marks = slices.DeleteFunc(s.Marks, func(m *mark) bool { return len(m.Ranges) == 0 })
	s.Seen, s.Undecided = s.Seen.coarsen(), s.Undecided.coarsen()
	judged := s.publishedAs(schema.Lost).Union(s.publishedAs(schema.BlindSpot))
	pending := s.marked(func(m *mark) bool { return m.Kind == markUndisposed && !m.Disposed }).Subtract(judged).Len()
	if len(changed) > 0 || pending != s.Pending || !maps.Equal(j.waiting, s.Waiting) || s.sealed {
		s.unsaved = true
	}
	s.Waiting, s.Pending, s.stale, s.sealed, s.restUntil = j.waiting, pending, false, false, now
	for _, m := range s.Marks {
		s.restUntil += restPerRange * int64(len(m.Ranges))
	}
	s.restUntil -= int64(100 * time.Millisecond)
	return changed
}

// consult returns an instance's state, and has the stream judged again when that changes.
func (j *judgement) consult(id schema.ID) *instance {
	i := j.lookUp(id)
	if !slices.Contains(j.consulted, i) {
		j.consulted = append(j.consulted, i)
	}
	return i
}

// wait reports whether less than the grace has passed since the later of since
// and the first call with this key. With wake set, the stream is judged again when it has.
func (j *judgement) wait(key schema.ID, since int64, wake bool) bool {
	first, known := j.Waiting[key]
	if !known {
		first = j.now
	}
	end := max(first, since, j.resumedAt) + int64(j.config.Grace)
	if first == 0 || j.now >= end || (j.sealed && wake) {
		j.waiting[key] = 0
		return false
	}
	j.waiting[key] = first
	if wake {
		j.due = min(j.due, end)
	}
	return true
}

// afterSpans holds back what only the broker has shown, while spans that would explain it may be on their way.
func (j *judgement) afterSpans(kind schema.Kind, m *mark, records schema.Ranges) schema.Ranges {
	if len(records) == 0 {
		return nil
	}
	for id, h := range j.Holders {
		if j.now-h.HeardAt < int64(j.config.Grace) && !j.consult(id).complete() {
			if j.wait(schema.Hash(fmt.Sprint(m.fact, records[0].Start)), 0, true) {
				return records.Intersect(j.publishedAs(kind))
			}
			break
		}
	}
	return records
}

// publishedAs is the set of records in standing findings of one kind.
func (s *stream) publishedAs(kind schema.Kind) schema.Ranges {
	var all []schema.Range
	for _, f := range s.published {
		if f.Kind == kind && (f.State == schema.Open || f.State == schema.Recovered) {
			all = append(all, f.Ranges...)
		}
	}
	return schema.Normalize(all)
}

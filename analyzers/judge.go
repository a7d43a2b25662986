package analyzers

import (
	"cmp"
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
	now    int64
	policy schema.Policy
	grace  time.Duration
	// reported holds the records that are already published as lost, skipped or in a blind spot.
	reported schema.Ranges
	// fell holds the offsets that the broker saw the commit fall over.
	fell    schema.Ranges
	waiting map[schema.ID]int64
	drafts  []*draft
	byClaim map[claim]*draft
	// anyInterrupted holds everInterrupted, once it is needed.
	anyInterrupted *schema.Ranges
	// refold is set when marks have come to say the same.
	refold bool
}

func (a *Auditor) judge(s *stream, now int64) []schema.Finding {
	j := &judgement{Auditor: a, stream: s, now: now, waiting: map[schema.ID]int64{}, byClaim: map[claim]*draft{}}
	j.policy = a.policy(s.ID)
	j.grace = cmp.Or(j.policy.Grace, a.config.Grace)
	j.reported = s.publishedAs(unprocessed...)
	j.fell = s.marked(func(m *mark) bool { return m.Kind == markReset })
	s.consulted, s.due = nil, never
	if s.unobserved {
		s.unobserved, s.dirty = false, nil
	}

	j.earlyCommits()
	j.lateStarts()
	j.losses()
	j.overtaken()
	j.skips()
	j.duplicates()
	j.unseenDuplicates()
	j.operations()
	j.deadLetters()
	j.amplifications()
	j.inversions()
	j.rewinds()
	j.concurrentOwners()
	j.abortedReads()
	j.conditions()
	j.makeExclusive()
	debts := j.debts()
	s.owed, s.asked = j.replayWindow(debts), j.question(debts)
	j.makeExclusive()
	changed := j.publish()
	for i, d := range debts {
		if d.of != nil {
			s.owed[i].Finding = d.of.id
		}
	}
	j.tidy(len(changed) > 0)
	return changed
}

// unprocessed are the kinds that exclude each other for a record.
var unprocessed = []schema.Kind{schema.Lost, schema.Skipped, schema.BlindSpot}

// tidy bounds the stream's state, and notes when it is to be saved and judged again.
func (j *judgement) tidy(changed bool) {
	s := j.stream
	s.Marks = slices.DeleteFunc(s.Marks, func(m *mark) bool { return len(m.Ranges) == 0 })
	if j.refold {
		var folded markSet
		for _, m := range s.Marks {
			folded.add(*m, m.Ranges...)
		}
		s.Marks = folded.done()
	}
	s.trimStored()
	s.Seen, s.Accounted, s.Undecided = s.Seen.coarsen(), s.Accounted.coarsen(), s.Undecided.coarsen()
	pending := s.unfinished().Subtract(s.publishedAs(unprocessed...)).Len()
	if changed || pending != s.Pending || !maps.Equal(j.waiting, s.Waiting) || s.sealed {
		s.unsaved = true
	}
	s.Waiting, s.Pending, s.stale, s.sealed = j.waiting, pending, false, false
	s.restUntil = j.now - int64(100*time.Millisecond)
	for _, m := range s.Marks {
		s.restUntil += restPerRange * int64(len(m.Ranges))
	}
}

// consult returns an instance's state, and has the stream judged again when that changes.
func (j *judgement) consult(id schema.ID) *instance {
	i := j.lookUp(id)
	if n := len(j.consulted); n == 0 || j.consulted[n-1] != i {
		j.consulted = append(j.consulted, i)
	}
	return i
}

// wait reports whether less than length has passed since the later of since and
// the first call with this key. If so, the stream is judged again when it has.
func (j *judgement) wait(key schema.ID, since int64, length time.Duration) bool {
	if j.sealed {
		j.waiting[key] = 0
		return false
	}
	end := j.waitEnd(key, since, length)
	return end != 0 && !j.reached(end)
}

// waitEnd is when a wait ends, or 0 if it has.
func (j *judgement) waitEnd(key schema.ID, since int64, length time.Duration) int64 {
	first, known := j.Waiting[key]
	if !known {
		first = j.now
	}
	end := max(first, since, j.resumedAt) + int64(length)
	if first == 0 || j.now >= end {
		first, end = 0, 0
	}
	j.waiting[key] = first
	return end
}

// reached reports whether a moment has come. If not, the stream is judged again when it does.
func (j *judgement) reached(at int64) bool {
	if j.now < at {
		j.due = min(j.due, at)
	}
	return j.now >= at
}

// afterSample holds back what a reset, of the log or by an operator, would explain until the watcher has had a look.
func (j *judgement) afterSample(kind schema.Kind, m *mark) schema.Ranges {
	// A watcher with no news speaks once a minute, so one that is silent for slowLook has stopped.
	const look, slowLook = 15 * time.Second, 90 * time.Second
	// A new stream's spans can come before its first sample.
	witness, watched := j.witnesses[j.ID.Cluster]
	if (!watched && j.Broker == nil) || len(m.Ranges.Subtract(j.fell)) == 0 {
		return m.Ranges
	}
	key, length := schema.Hash(fmt.Sprint(m.fact)), min(j.grace, look)
	first, known := j.Waiting[key]
	unseen := !known || max(witness.At, j.sampledAt[j.ID.Cluster]) < first
	if unseen {
		length = min(slowLook, 6*j.grace)
	}
	if !j.wait(key, 0, length) {
		return m.Ranges
	}
	if unseen {
		// The watcher's next word may be of another stream, which would not have this one judged again.
		j.due = min(j.due, j.now+int64(time.Second))
	}
	return m.Ranges.Intersect(j.publishedAs(kind))
}

// afterSpans holds back what only the broker has shown, while spans that would explain it may be on their way.
func (j *judgement) afterSpans(kind schema.Kind, m *mark, records schema.Ranges) schema.Ranges {
	if len(records) == 0 {
		return nil
	}
	for id, h := range j.Holders {
		if j.now-max(h.HeardAt, j.resumedAt) < int64(j.grace) && !j.consult(id).complete() {
			if j.wait(schema.Hash(fmt.Sprint(m.fact, records[0].Start)), 0, j.grace) {
				return records.Intersect(j.publishedAs(kind))
			}
			break
		}
	}
	return records
}

// publishedAs is the set of records in standing findings of these kinds.
func (s *stream) publishedAs(kinds ...schema.Kind) schema.Ranges {
	var all []schema.Range
	for _, f := range s.published {
		if slices.Contains(kinds, f.Kind) && (f.State == schema.Open || f.State == schema.Recovered) {
			all = append(all, f.Ranges...)
		}
	}
	return schema.Normalize(all)
}

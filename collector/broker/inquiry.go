package broker

import (
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// An answer is given again if it is still asked for after answerLife.
const answerLife = time.Minute

// inquiry is the work on one stream's questions.
type inquiry struct {
	// holes and stamps are what is still to be answered.
	holes  schema.Ranges
	stamps []uint64
	// trails are the aborted transactions whose markers were in holes, and whose records are still to be found.
	trails []trail
	// found is what this pass has read, and answers what the last ones sent.
	found   findings
	answers []answer
	served  int64
}

type trail struct {
	abortion
	rest schema.Range
}

type findings struct{ verified, logged, empty, aborted []schema.Range }

type answer struct {
	at     int64
	holes  schema.Ranges
	stamps []uint64
}

// pose sets this pass's work: what is asked, can be read, and has not just been answered.
func (q *inquiry) pose(question schema.Question, log *partitionLog) {
	q.holes = q.holes.Union(question.Holes).Intersect(schema.SetOf(schema.Range{Start: log.start, End: log.stable}))
	q.stamps = append(q.stamps, question.Stamps...)
	for _, a := range q.answers {
		q.holes = q.holes.Subtract(a.holes)
		q.stamps = slices.DeleteFunc(q.stamps, func(offset uint64) bool {
			_, answered := slices.BinarySearch(a.stamps, offset)
			return answered
		})
	}
	slices.Sort(q.stamps)
	q.stamps = slices.Compact(q.stamps)
}

func (q *inquiry) turn() *int64 { return &q.served }

func (q *inquiry) wants(log *partitionLog) schema.Range {
	for i := range q.trails {
		q.trails[i].rest.Start = max(q.trails[i].rest.Start, log.start)
	}
	q.trails = slices.DeleteFunc(q.trails, func(t trail) bool { return t.rest.Empty() })
	switch {
	case len(q.trails) > 0:
		return q.trails[0].rest
	case len(q.holes) > 0:
		// One fetch may as well reach the holes that lie close behind the first.
		wanted := q.holes[0]
		for _, hole := range q.holes[1:] {
			if hole.Start-wanted.End > minFetch/bytesPerOffset || wanted.Len() > maxFetch/bytesPerOffset {
				break
			}
			wanted.End = hole.End
		}
		return wanted
	}
	return schema.Range{}
}

func (q *inquiry) take(read *page) {
	covered := schema.Ranges{read.Range}
	for _, hole := range covered.Intersect(q.holes) {
		q.found.verified = append(q.found.verified, hole)
		for _, r := range read.within(hole) {
			switch {
			case r.kind == deliverable:
				q.found.logged = extend(q.found.logged, r.offset)
				if r.empty {
					q.found.empty = extend(q.found.empty, r.offset)
				}
			case r.kind == aborted:
				q.found.aborted = extend(q.found.aborted, r.offset)
			case r.abortion != nil && r.abortion.first < hole.Start:
				q.trails = append(q.trails, trail{*r.abortion, schema.Range{Start: r.abortion.first, End: hole.Start}})
			}
		}
	}
	q.holes = q.holes.Subtract(covered)
	for i := range q.trails {
		if t := &q.trails[i]; read.Contains(t.rest.Start) {
			for _, r := range read.within(t.rest) {
				if r.kind == aborted && *r.abortion == t.abortion {
					q.found.aborted = extend(q.found.aborted, r.offset)
				}
			}
			t.rest.Start = read.End
		}
	}
}

func extend(runs []schema.Range, offset uint64) []schema.Range {
	if n := len(runs); n > 0 && runs[n-1].End == offset {
		runs[n-1].End++
		return runs
	}
	return append(runs, schema.Range{Start: offset, End: offset + 1})
}

// chunks gives one for each verified range. Aborted records outside them go with the next, or else alone.
func (f findings) chunks(key schema.Stream, at int64) (chunks []schema.Chunk, verified schema.Ranges) {
	verified = schema.Normalize(f.verified)
	logged, empty, aborted := schema.Normalize(f.logged), schema.Normalize(f.empty), schema.Normalize(f.aborted)
	var events []schema.Event
	add := func(op schema.Op, runs schema.Ranges, below uint64) schema.Ranges {
		for ; len(runs) > 0 && runs[0].Start < below; runs = runs[1:] {
			events = append(events, schema.Event{Range: schema.Range{Start: runs[0].Start, End: min(runs[0].End, below)}, Op: op, Began: at, Ended: at})
			if runs[0].End > below {
				runs[0].Start = below
				break
			}
		}
		return runs
	}
	flush := func() {
		if len(events) > 0 {
			chunks, events = append(chunks, schema.Chunk{Stream: key, Instance: schema.Watcher, Events: events}), nil
		}
	}
	for _, r := range verified {
		add(schema.OpVerified, schema.Ranges{r}, r.End)
		logged, aborted = add(schema.OpLogged, logged, r.End), add(schema.OpAborted, aborted, r.End)
		empty = add(schema.OpEmpty, empty, r.End)
		flush()
	}
	add(schema.OpAborted, aborted, schema.MaxEnd)
	flush()
	return chunks, verified
}

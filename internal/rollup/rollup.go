// Package rollup sums evidence up for the dashboards, in steps of ten seconds. It gives no verdict.
package rollup

import (
	"cmp"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	stepNanos = int64(schema.ProgressStep)
	// revisableTakes is how long late evidence can still correct a step's exposure: a minute of checkpoints.
	revisableTakes = 12
	// silentTakes is how long the unfinished work of a silent instance is remembered: a day of checkpoints.
	silentTakes = 17_280
)

// Progress turns evidence into rows of schema.Progress. The zero value is ready.
type Progress struct {
	tracks  map[schema.Stream][]*track
	sampled map[sampleKey]schema.Progress
	takes   int
}

type sampleKey struct {
	stream schema.Stream
	owner  schema.Member
	at     int64
}

// track is one instance's recent steps on one stream, oldest first.
type track struct {
	instance schema.Instance
	steps    []openStep
	work     workload
	// heard is the number of takes before its last evidence.
	heard int
}

// openStep holds what has not been taken yet, and the exposure that has.
type openStep struct {
	at                      int64
	heard                   int
	polled, done, committed uint64
	attempts, commits       schema.Timing
	measured                bool
	exposure                schema.Exposure
}

// Observe takes note of new evidence.
func (p *Progress) Observe(batch schema.Batch) {
	if p.tracks == nil {
		p.tracks, p.sampled = map[schema.Stream][]*track{}, map[sampleKey]schema.Progress{}
	}
	p.observeSamples(batch.Samples)
	// Commits go first, since they decide which attempts can be kept as one.
	tracks := make([]*track, len(batch.Chunks))
	for i := range batch.Chunks {
		chunk := &batch.Chunks[i]
		if chunk.Instance == schema.Watcher || len(chunk.Events) == 0 || chunk.Events[0].Op.Links() {
			continue
		}
		tracks[i] = p.trackOf(chunk)
		tracks[i].heard = p.takes
		tracks[i].work.observeCommits(chunk.Events)
	}
	for i, t := range tracks {
		if t != nil {
			t.observe(batch.Chunks[i].Events)
			t.work.shelve()
		}
	}
}

func (p *Progress) trackOf(chunk *schema.Chunk) *track {
	tracks := p.tracks[chunk.Stream]
	for _, t := range tracks {
		if t.instance == chunk.Instance {
			return t
		}
	}
	t := &track{instance: chunk.Instance}
	p.tracks[chunk.Stream] = append(tracks, t)
	return t
}

func (p *Progress) observeSamples(samples []schema.Sample) {
	for i := range samples {
		sample := &samples[i]
		note := func(at int64, committed, logEnd, moves uint64) {
			key := sampleKey{sample.Stream, sample.Owner, at - at%stepNanos}
			row := p.sampled[key]
			row.Committed, row.LogEnd, row.Commits.Count = max(row.Committed, committed), max(row.LogEnd, logEnd), row.Commits.Count+moves
			p.sampled[key] = row
		}
		note(sample.At, sample.Committed, sample.LogEnd, 0)
		for _, commit := range sample.Commits {
			note(cmp.Or(commit.At, sample.At), commit.Offset, 0, 1)
		}
		if sample.Reset != nil {
			for _, t := range p.tracks[sample.Stream] {
				t.work = workload{}
			}
		}
	}
}

func (t *track) observe(events []schema.Event) {
	t.work.sortCommits()
	var s *openStep
	for i := range events {
		e := &events[i]
		at := e.Ended
		switch e.Op {
		case schema.OpPoll, schema.OpProcess:
		case schema.OpCommit:
			at = e.Began
		case schema.OpRelease:
			t.work.release(e)
			continue
		case schema.OpDropped:
			t.work.unseen = append(t.work.unseen, e.Range)
			continue
		default:
			continue
		}
		if s == nil || uint64(at-s.at) >= uint64(stepNanos) {
			s = t.stepAt(at)
		}
		switch took := time.Duration(max(e.Ended-e.Began, 0)); e.Op {
		case schema.OpPoll:
			s.polled = max(s.polled, e.End)
			t.work.poll(e)
		case schema.OpCommit:
			s.commits.Add(took)
			if e.Covers() {
				s.committed = max(s.committed, e.Start)
			}
		default:
			s.attempts.Add(took)
			if e.Outcome.Disposes() {
				s.done = max(s.done, e.End)
				t.work.finish(e)
			} else {
				t.work.deliver(e.Range)
			}
		}
	}
}

func (t *track) stepAt(at int64) *openStep {
	at -= at % stepNanos
	i, found := slices.BinarySearchFunc(t.steps, at, func(s openStep, at int64) int { return cmp.Compare(s.at, at) })
	if !found {
		t.steps = slices.Insert(t.steps, i, openStep{at: at})
	}
	t.steps[i].heard = t.heard
	return &t.steps[i]
}

// Take returns the rows that are new or have changed. Call it at each checkpoint.
func (p *Progress) Take() []schema.Progress {
	rows := make([]schema.Progress, 0, len(p.sampled))
	for key, row := range p.sampled {
		row.Stream, row.At, row.Broker, row.Instance, row.Host = key.stream, key.at, true, key.owner.ClientID, key.owner.Host
		rows = append(rows, row)
	}
	clear(p.sampled)
	var scale gauge
	for stream, tracks := range p.tracks {
		if slices.ContainsFunc(tracks, p.changes) {
			p.tidy(tracks)
			for _, t := range tracks {
				if t.heard == p.takes {
					rows = t.take(rows, stream, scale.measure(&t.work, t.steps))
				}
				t.forget(p.takes - revisableTakes)
				t.work.shelve()
			}
		}
		kept := slices.DeleteFunc(tracks, func(t *track) bool {
			return len(t.steps) == 0 && (t.work.settled() || p.takes-t.heard > silentTakes)
		})
		if len(kept) == 0 {
			delete(p.tracks, stream)
		} else if len(kept) < len(tracks) {
			p.tracks[stream] = kept
		}
	}
	p.takes++
	return rows
}

// changes reports whether a track has news for this take, or a step to forget.
func (p *Progress) changes(t *track) bool {
	return t.heard == p.takes || (len(t.steps) > 0 && t.steps[0].heard <= p.takes-revisableTakes)
}

// tidy unshelves one stream's workloads and brings them up to date, with their own news and with each other's.
func (p *Progress) tidy(tracks []*track) {
	for _, t := range tracks {
		t.work.unshelve()
		if t.heard == p.takes {
			t.work.tidy()
		}
	}
	for _, t := range tracks {
		if t.heard != p.takes {
			continue
		}
		for _, other := range tracks {
			if other != t {
				t.work.yield(other.work.stints)
			}
			if other.heard != p.takes {
				other.work.yield(t.work.stints)
			}
		}
	}
}

// take appends the track's news. There is an exposure for each step, or none at all.
func (t *track) take(rows []schema.Progress, stream schema.Stream, exposures []schema.Exposure) []schema.Progress {
	for i := range t.steps {
		s := &t.steps[i]
		taken := openStep{at: s.at, heard: s.heard, measured: s.measured, exposure: s.exposure}
		if exposures != nil && s.at >= t.work.forgotten {
			taken.measured, taken.exposure = true, exposures[i]
		}
		if taken != *s {
			rows = append(rows, schema.Progress{
				Stream: stream, At: s.at, Instance: t.instance.Name, Host: t.instance.Host,
				Polled: s.polled, Done: s.done, Committed: s.committed, Attempts: s.attempts, Commits: s.commits,
				Measured: taken.measured, Exposure: taken.exposure,
			})
		}
		*s = taken
	}
	return rows
}

// forget drops the oldest steps, as far as they have had no evidence since that take.
func (t *track) forget(take int) {
	n := 0
	for n < len(t.steps) && t.steps[n].heard <= take {
		n++
	}
	if n > 0 {
		t.work.forget(t.steps[n-1].at + stepNanos)
		t.steps = slices.Delete(t.steps, 0, n)
	}
}

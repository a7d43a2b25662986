// Package analyzers joins evidence record by record and gives the verdicts. It
// does no I/O and has no clock: callers bring the evidence and the time.
//
// An Auditor works in three steps, so that cost follows new evidence:
//
//   - Observe notes which offsets some new evidence can change (dirty.go).
//   - Join reads all evidence for those offsets, and leaves a mark on each
//     record that is not plainly healthy (join.go, records.go, journey.go).
//     Keys and operation ids can need a lookup beyond them (keys.go, operations.go).
//   - Judge turns marks into findings, given how complete each instance's
//     evidence is and how long a silence has lasted (judge.go, a file per kind).
package analyzers

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// Config holds the bounds that verdicts rest on.
type Config struct {
	// Skew is how far two clocks may disagree.
	Skew time.Duration
	// Grace is how long a silence lasts before it is judged.
	Grace time.Duration
	// StallAfter is how long a commit may stand still while a record waits. Zero is forever.
	StallAfter time.Duration
	// Policy, if set, returns what the user has declared about a stream.
	Policy func(schema.Stream) schema.Policy
	// EvidenceKept and FindingsKept are the store's retention. Zero is forever.
	EvidenceKept, FindingsKept time.Duration
}

// Auditor holds what is known about every stream. It is not safe for concurrent use.
type Auditor struct {
	config Config
	// streams holds the eras of each stream, oldest first.
	streams   map[schema.Stream][]*stream
	witnesses map[string]schema.WatchReport
	// sampledAt holds the time of each cluster's latest sample.
	sampledAt map[string]int64
	instances map[schema.ID]*instance
	groups    map[groupKey]*group
	// successes and searches wait for the store's answers.
	successes []schema.Success
	searches  map[schema.Extent]keySearch
	// whole is set where all evidence is joined at once.
	whole bool
	// resumedAt is when a restored auditor started. Spans held back by the outage get a full grace from then.
	resumedAt int64
	// sweptDay is the day on which old state was last forgotten.
	sweptDay int32
}

// New returns an Auditor that has seen nothing.
func New(config Config) *Auditor {
	return &Auditor{
		config:    config,
		streams:   map[schema.Stream][]*stream{},
		witnesses: map[string]schema.WatchReport{},
		sampledAt: map[string]int64{},
		instances: map[schema.ID]*instance{},
		groups:    map[groupKey]*group{},
		searches:  map[schema.Extent]keySearch{},
	}
}

// Observe takes note of new evidence. Observing the same evidence again changes no verdict.
func (a *Auditor) Observe(batch schema.Batch, now time.Time) {
	at := now.UnixNano()
	for i := range batch.Chunks {
		if chunk := &batch.Chunks[i]; chunk.Instance != schema.Watcher && len(chunk.Events) > 0 {
			a.instance(chunk.Instance.ID(), at).Calendar.observe(chunk)
		}
	}
	for _, presence := range batch.Presence {
		a.instance(presence.Instance.ID(), at).observe(presence)
	}
	for _, witness := range batch.WatchReports {
		if witness.At > a.witnesses[witness.Cluster].At {
			a.witnesses[witness.Cluster] = witness
		}
	}
	for _, sample := range slices.SortedStableFunc(slices.Values(batch.Samples), func(a, b schema.Sample) int { return cmp.Compare(a.At, b.At) }) {
		a.sampledAt[sample.Stream.Cluster] = max(a.sampledAt[sample.Stream.Cluster], sample.At)
		a.observeSample(sample, at)
	}
	for _, stamp := range batch.Stamps {
		if b := a.eraAt(stamp.Stream, stamp.At).Broker; b != nil {
			b.observeStamp(stamp)
		}
	}
	for _, chunk := range batch.Chunks {
		a.observeChunk(chunk, at)
	}
	for _, id := range batch.Seals {
		a.currentEra(id)
		for _, s := range a.streams[id] {
			s.sealed = true
		}
	}
}

func (a *Auditor) observeChunk(chunk schema.Chunk, now int64) {
	if len(chunk.Events) == 0 {
		return
	}
	if chunk.Instance != schema.Watcher {
		sender, began, ended := a.instance(chunk.Instance.ID(), now), never, longAgo
		for i := range chunk.Events {
			e := &chunk.Events[i]
			began, ended, sender.Attempts = min(began, e.Began), max(ended, e.Ended), sender.Attempts || e.Op == schema.OpProcess
		}
		if c := &sender.Calendar; c.stray(began) || c.stray(ended) {
			c.Strays = true
			a.observeChunk(c.mended(chunk), now)
			return
		}
		if sender.LastAt = max(sender.LastAt, ended); chunk.Arrived != 0 && !chunk.Imported {
			sender.Clock.observe(ended, chunk.Arrived)
		}
	}
	a.observeOperations(&chunk)
	a.currentEra(chunk.Stream)
	for _, s := range a.streams[chunk.Stream] {
		if own := a.ofEra(s, chunk); len(own.Events) > 0 {
			if !a.whole {
				s.observeOvertakers(&own, a.skew(s))
			}
			a.era(s.ID, s.Era).observe(own, now)
		}
	}
}

// Windows returns the offsets that have to be joined again, and forgets them.
func (a *Auditor) Windows() []schema.Extent {
	var windows []schema.Extent
	for s := range a.all {
		if s.stale {
			a.updateSkew(s)
		}
		for _, r := range s.takeDirty() {
			windows = append(windows, schema.Extent{Stream: s.ID, Era: s.Era, Range: r, AtHead: r.End > s.Top})
		}
	}
	return windows
}

// Questions returns what the broker watcher should read, as of the last Judge.
func (a *Auditor) Questions() []schema.Question {
	var questions []schema.Question
	for s := range a.all {
		if len(s.asked.Holes)+len(s.asked.Stamps)+len(s.asked.Copies) > 0 {
			questions = append(questions, s.asked)
		}
	}
	return questions
}

// Judge returns the findings that are new or have changed. Call it once every window is joined.
func (a *Auditor) Judge(now time.Time) []schema.Finding {
	at := now.UnixNano()
	a.forgetOld(at)
	var changed []schema.Finding
	// Judging one stream can change what its group is known to do.
	for again := true; again; {
		for s := range a.all {
			s.stale = s.stale || s.group.news || slices.ContainsFunc(s.consulted, (*instance).hasNews)
		}
		for _, g := range a.groups {
			g.news = false
		}
		for _, i := range a.instances {
			i.news = false
		}
		again = false
		for s := range a.all {
			if s.sealed || at >= s.due || (s.stale && at >= s.restUntil) {
				changed = append(changed, a.judge(s, at)...)
				again = again || s.group.news
			}
		}
	}
	return changed
}

// Findings returns every finding that is not retracted, worst first.
func (a *Auditor) Findings() []schema.Finding {
	var findings []schema.Finding
	for s := range a.all {
		for _, f := range s.published {
			if f.State != schema.Retracted {
				findings = append(findings, f)
			}
		}
	}
	schema.SortFindings(findings)
	return findings
}

// Coverage returns the coverage of every stream, as of the last Judge.
func (a *Auditor) Coverage() []schema.Coverage {
	var all []schema.Coverage
	for _, id := range slices.SortedFunc(maps.Keys(a.streams), schema.Stream.Compare) {
		for _, s := range a.streams[id] {
			all = append(all, a.coverage(s))
		}
	}
	return all
}

// WatchReports returns the watchers' last word on each cluster.
func (a *Auditor) WatchReports() []schema.WatchReport {
	return schema.SortedWatchReports(maps.Values(a.witnesses))
}

func (a *Auditor) policy(of schema.Stream) schema.Policy {
	if a.config.Policy == nil {
		return schema.Policy{}
	}
	return a.config.Policy(of)
}

// instance returns the state of an instance that is about to change.
func (a *Auditor) instance(id schema.ID, at int64) *instance {
	i := a.lookUp(id)
	i.HeardAt, i.news, i.unsaved = at, true, true
	return i
}

func (a *Auditor) lookUp(id schema.ID) *instance {
	i := a.instances[id]
	if i == nil {
		i = &instance{}
		a.instances[id] = i
	}
	return i
}

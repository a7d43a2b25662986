// Package stream holds what is known about every stream between passes, so that cost follows new evidence:
//
//   - Observe notes which offsets some new evidence can change (dirty.go).
//   - Join sweeps all evidence for those offsets, and keeps the marks (join.go).
//   - Judge hands each stream that has changed, or whose wait has ended, to a judge (judge.go), which reads it through a View.
//
// It knows no kind of finding. A kind brings its own marks as a Marker, and what it needs of the whole group as a Habit.
package stream

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/instance"
	"github.com/commitaudit/commitaudit/analyzers/internal/keys"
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
	// SplitExtents joins dirty ranges one by one, however near they are. It lets small histories test what large ones need.
	SplitExtents bool
}

// Set holds every stream, with its instances and groups. It is not safe for concurrent use.
type Set struct {
	// Whole is set where all evidence comes at once: every stream is joined from end to end, and no verdict waits.
	Whole bool

	config Config
	hooks  *Hooks
	// streams holds the eras of each stream, oldest first.
	streams   map[schema.Stream][]*Era
	instances map[schema.ID]*instance.Instance
	groups    map[[2]string]*group
	// reports holds the watchers' last word on each cluster, and sampledAt the time of its latest sample.
	reports   map[string]schema.WatchReport
	sampledAt map[string]int64
	// successes and searches wait for the store's answers.
	successes []schema.Success
	searches  map[schema.Extent]*keys.Search
	// resumedAt is when a restart or an outage ended. Spans that it held back get a full grace from then.
	resumedAt int64
	// forgotOn is the day on which old state was last forgotten.
	forgotOn int32
	// view is reused, since every pass needs two for each stream.
	view View
}

// NewSet returns a Set that has seen nothing.
func NewSet(config Config, hooks *Hooks) *Set {
	return &Set{
		config: config, hooks: hooks, streams: map[schema.Stream][]*Era{}, instances: map[schema.ID]*instance.Instance{}, groups: map[[2]string]*group{},
		reports: map[string]schema.WatchReport{}, sampledAt: map[string]int64{}, searches: map[schema.Extent]*keys.Search{},
	}
}

// Observe takes note of new evidence. Observing the same evidence again changes no verdict.
func (set *Set) Observe(batch schema.Batch, now int64) {
	for i := range batch.Chunks {
		if chunk := &batch.Chunks[i]; chunk.Instance != schema.Watcher && len(chunk.Events) > 0 {
			set.heard(chunk.Instance, now).Calendar.Observe(chunk)
		}
	}
	for _, presence := range batch.Presence {
		set.heard(presence.Instance, now).ObservePresence(presence)
	}
	for _, report := range batch.WatchReports {
		if report.At > set.reports[report.Cluster].At {
			set.reports[report.Cluster] = report
		}
	}
	for _, sample := range slices.SortedStableFunc(slices.Values(batch.Samples), func(a, b schema.Sample) int { return cmp.Compare(a.At, b.At) }) {
		set.sampledAt[sample.Stream.Cluster] = max(set.sampledAt[sample.Stream.Cluster], sample.At)
		set.currentEra(sample.Stream).observeSample(sample, now)
	}
	for _, stamp := range batch.Stamps {
		if b := set.eraAt(stamp.Stream, stamp.At).broker; b != nil {
			b.ObserveStamp(stamp)
		}
	}
	for _, chunk := range batch.Chunks {
		set.observeChunk(chunk, now)
	}
	for _, id := range batch.Seals {
		set.currentEra(id)
		for _, s := range set.streams[id] {
			s.sealed = true
		}
	}
}

func (set *Set) observeChunk(chunk schema.Chunk, now int64) {
	if chunk.Instance != schema.Watcher && len(chunk.Events) > 0 {
		chunk = set.heard(chunk.Instance, now).ObserveChunk(chunk)
	}
	if len(chunk.Events) == 0 {
		return
	}
	set.observeOperations(&chunk)
	set.currentEra(chunk.Stream)
	for _, s := range set.streams[chunk.Stream] {
		if own := s.part(chunk); len(own.Events) > 0 {
			if !set.Whole {
				s.observeOvertakers(&own)
			}
			set.Era(s.id, s.number).observe(own, now)
		}
	}
}

// Findings returns every finding that is not retracted, worst first.
func (set *Set) Findings() []schema.Finding {
	var findings []schema.Finding
	for s := range set.all {
		for _, f := range s.published {
			if f.State != schema.Retracted {
				findings = append(findings, f)
			}
		}
	}
	schema.SortFindings(findings)
	return findings
}

// WatchReports returns the watchers' last word on each cluster.
func (set *Set) WatchReports() []schema.WatchReport {
	return schema.SortedWatchReports(maps.Values(set.reports))
}

func (set *Set) policy(of schema.Stream) schema.Policy {
	if set.config.Policy == nil {
		return schema.Policy{}
	}
	return set.config.Policy(of)
}

// heard returns the state of an instance that is about to change.
func (set *Set) heard(of schema.Instance, at int64) *instance.Instance {
	i := set.instance(of.ID())
	i.HeardAt, i.News, i.Unsaved = at, true, true
	return i
}

func (set *Set) instance(id schema.ID) *instance.Instance {
	if set.instances[id] == nil {
		set.instances[id] = &instance.Instance{}
	}
	return set.instances[id]
}

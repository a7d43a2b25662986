package analyzers

import (
	"context"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/memory"
	"github.com/commitaudit/commitaudit/analyzers/internal/replay"
	"github.com/commitaudit/commitaudit/analyzers/internal/story"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/schema"
)

type (
	Config  = stream.Config
	Outlook = replay.Outlook
	Story   = story.Story
	Fates   = story.Fates
	Letter  = story.Letter
)

var (
	Tell   = story.Tell
	OfEra  = story.OfEra
	Nearby = story.Nearby
)

// Source holds the evidence that a pass reads again. A store is one.
type Source interface {
	// ReadExtents hands over each extent, whole or in parts, with at least the chunks that schema.Select picks.
	ReadExtents(context.Context, []schema.Extent, func(schema.Extent, []schema.Chunk)) error
	ReadKeys(context.Context, schema.KeyLookup) ([]schema.Chunk, error)
	// ShareOperations keeps some successes, and returns every success of those of their operations that have several.
	ShareOperations(context.Context, []schema.Success) ([]schema.Success, error)
}

// Auditor holds what is known about every stream. It is not safe for concurrent use, and not to be trusted after an error.
type Auditor struct {
	state
	set *stream.Set
}

// state is the part of stream.Set that callers may use.
type state interface {
	Findings() []schema.Finding
	Coverage() []schema.Coverage
	Questions() []schema.Question
	WatchReports() []schema.WatchReport
	LastSamples() []schema.Sample
	ClockOffsets() map[schema.ID]time.Duration
	NoteUnreachable(length time.Duration, now time.Time) (outage bool)
	Checkpoint(save func(schema.Saved) error) error
}

// Restore returns an Auditor that goes on from a checkpoint, which may be empty, and from the findings that have been published.
func Restore(config Config, saved []schema.Saved, findings []schema.Finding, now time.Time) (*Auditor, error) {
	set := stream.NewSet(config, rules.Hooks)
	return &Auditor{set, set}, set.Restore(saved, findings, now.UnixNano())
}

// Recall restores only the streams of some coverage, to be asked about and not to go on judging.
func Recall(config Config, saved []schema.Saved, streams []schema.Coverage, now time.Time) (*Auditor, error) {
	return Restore(config, stream.Only(saved, streams), nil, now)
}

// Pass is one pass of the analysis.
type Pass struct {
	// News is the evidence that has come since the last pass. Source holds it, and all that came before.
	News   schema.Batch
	Source Source
	Now    time.Time
	// Postponed leaves the judging to a later pass.
	Postponed bool
}

// Pass joins the offsets that the news can change, and returns the findings that are new or have changed.
func (a *Auditor) Pass(ctx context.Context, p Pass) ([]schema.Finding, error) {
	now := p.Now.UnixNano()
	a.set.Observe(p.News, now)
	err := p.Source.ReadExtents(ctx, a.set.Extents(), func(extent schema.Extent, chunks []schema.Chunk) { a.set.Join(extent, chunks, now) })
	if err != nil {
		return nil, err
	}
	for lookups := a.set.KeyLookups(); len(lookups) > 0; lookups = a.set.KeyLookups() {
		for _, lookup := range lookups {
			chunks, err := p.Source.ReadKeys(ctx, lookup)
			if err != nil {
				return nil, err
			}
			a.set.JoinKeys(lookup, chunks)
		}
	}
	shared, err := p.Source.ShareOperations(ctx, a.set.Successes())
	if err != nil {
		return nil, err
	}
	a.set.JoinOperations(shared, now)
	if p.Postponed {
		return nil, nil
	}
	return a.set.Judge(now, rules.Judge), nil
}

// Check judges some evidence as a whole history, in one pass: no verdict waits for more. The time is that of the watcher's last word.
func Check(config Config, evidence schema.Batch) *Auditor {
	set, source, last := stream.NewSet(config, rules.Hooks), &memory.Evidence{}, int64(1)
	for _, sample := range evidence.Samples {
		last = max(last, sample.At)
	}
	for _, report := range evidence.WatchReports {
		last = max(last, report.At)
	}
	a := &Auditor{set, set}
	set.Whole = true
	source.Add(evidence.Chunks)
	// A read from memory cannot fail.
	_, _ = a.Pass(context.Background(), Pass{News: evidence, Source: source, Now: time.Unix(0, last)})
	return a
}

// Outlook reads the replay clocks of any offsets, owed or not.
func (a *Auditor) Outlook(extent schema.Extent, now time.Time) Outlook {
	return replay.OutlookOf(a.set.Era(extent.Stream, extent.Era).View(now.UnixNano()), extent.Range)
}

// AddFates adds an extent's offsets to f, above those that f has. It changes no verdict.
func (a *Auditor) AddFates(f *Fates, extent schema.Extent, chunks []schema.Chunk) {
	f.Add(a.set.Era(extent.Stream, extent.Era), extent, chunks)
}

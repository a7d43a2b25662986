package analyzers

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/memory"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// service stands in for serve, over a store in memory.
type service struct {
	*memory.Evidence
	t       *testing.T
	config  Config
	auditor *Auditor
	now     time.Time
	// inbox holds what has come since the last checkpoint. The first observed batches have been through a pass.
	inbox    []schema.Batch
	observed int
	saved    map[[2]any]schema.Saved
	findings map[string]schema.Finding
	// joined counts the events that passes have read, and lookups holds their searches for keys.
	joined  int
	lookups []schema.KeyLookup
}

func newService(t *testing.T, config Config) *service {
	s := &service{Evidence: &memory.Evidence{}, t: t, config: config, now: scriptTime, saved: map[[2]any]schema.Saved{}, findings: map[string]schema.Finding{}}
	s.crash()
	return s
}

func (s *service) ReadExtents(ctx context.Context, extents []schema.Extent, visit func(schema.Extent, []schema.Chunk)) error {
	return s.Evidence.ReadExtents(ctx, extents, func(extent schema.Extent, chunks []schema.Chunk) {
		s.joined += eventsIn(chunks)
		visit(extent, chunks)
	})
}

func (s *service) ReadKeys(ctx context.Context, lookup schema.KeyLookup) ([]schema.Chunk, error) {
	s.lookups = append(s.lookups, lookup)
	return s.Evidence.ReadKeys(ctx, lookup)
}

func eventsIn(chunks []schema.Chunk) (events int) {
	for _, chunk := range chunks {
		events += len(chunk.Events)
	}
	return events
}

// store lets a pass read some evidence, which announce then tells it of.
func (s *service) store(batch schema.Batch) {
	for i := range batch.Chunks {
		batch.Chunks[i].Arrived = s.now.UnixNano()
	}
	s.Add(batch.Chunks)
}

func (s *service) announce(batch schema.Batch) { s.inbox = append(s.inbox, batch) }

func (s *service) receive(batches ...schema.Batch) {
	for _, batch := range batches {
		s.store(batch)
		s.announce(batch)
	}
}

func (s *service) pass(after time.Duration) {
	news := merged(s.inbox[s.observed:])
	s.now, s.observed = s.now.Add(after), len(s.inbox)
	changed, err := s.auditor.Pass(s.t.Context(), Pass{News: news, Source: s, Now: s.now})
	must.Succeed(s.t, err)
	for _, f := range changed {
		s.findings[f.ID] = f
	}
}

// feed gives the service some more steps in one request, and passes.
func (s *service) feed(history *script, steps string) {
	s.receive(merged(history.next(steps)))
	s.pass(time.Second)
}

// asLive lets the service measure the clocks that the batches were sent by.
func asLive(batches []schema.Batch) []schema.Batch {
	for _, batch := range batches {
		for i := range batch.Chunks {
			batch.Chunks[i].Imported = false
		}
	}
	return batches
}

func (s *service) checkpoint() {
	must.Succeed(s.t, s.auditor.Checkpoint(func(one schema.Saved) error {
		s.saved[[2]any{one.Kind, one.ID}] = one
		return nil
	}))
	s.inbox, s.observed = s.inbox[s.observed:], 0
}

// crash loses everything since the last checkpoint, apart from the evidence and the findings.
func (s *service) crash() {
	auditor, err := Restore(s.config, slices.Collect(maps.Values(s.saved)), s.all(), s.now)
	must.Succeed(s.t, err)
	s.auditor, s.observed = auditor, 0
}

func (s *service) all() []schema.Finding {
	all := slices.Collect(maps.Values(s.findings))
	schema.SortFindings(all)
	return all
}

func (s *service) want(lines ...string) {
	s.t.Helper()
	if got := brief(s.all()); !slices.Equal(got, lines) {
		s.t.Fatalf("got %q, want %q", got, lines)
	}
}

package analyzers

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

var testConfig = Config{Skew: time.Minute, Grace: time.Minute}

// service stands in for serve. It gives each join the least evidence that the store promises.
type service struct {
	t         *testing.T
	config    Config
	auditor   *Auditor
	now       time.Time
	chunks    []schema.Chunk
	saved     map[[2]any]schema.Saved
	unsaved   []schema.Batch
	findings  map[string]schema.Finding
	successes []schema.Success
	// joined counts the events that joins were given.
	joined int
}

func newService(t *testing.T, config Config) *service {
	return &service{
		t: t, config: config, auditor: New(config), now: time.Date(2026, 12, 23, 12, 0, 0, 0, time.UTC),
		saved: map[[2]any]schema.Saved{}, findings: map[string]schema.Finding{},
	}
}

func (s *service) receive(batch schema.Batch) {
	for i := range batch.Chunks {
		batch.Chunks[i].Arrived = s.now.UnixNano()
	}
	s.chunks, s.unsaved = append(s.chunks, batch.Chunks...), append(s.unsaved, batch)
	s.auditor.Observe(batch, s.now)
}

func (s *service) pass(after time.Duration) {
	s.now = s.now.Add(after)
	for _, window := range s.auditor.Windows() {
		chunks := s.read(window)
		for _, chunk := range chunks {
			s.joined += len(chunk.Events)
		}
		s.auditor.Join(window, chunks, s.now)
	}
	for lookups := s.auditor.KeyLookups(); len(lookups) > 0; lookups = s.auditor.KeyLookups() {
		for _, lookup := range lookups {
			s.auditor.JoinKeys(lookup, s.readKeys(lookup))
		}
	}
	news := s.auditor.Successes()
	s.successes = append(s.successes, news...)
	s.auditor.JoinOperations(slices.DeleteFunc(slices.Clone(s.successes), func(old schema.Success) bool {
		return !slices.ContainsFunc(news, func(one schema.Success) bool { return one.Operation == old.Operation })
	}), s.now)
	for _, f := range s.auditor.Judge(s.now) {
		s.findings[f.ID] = f
	}
}

func (s *service) read(window schema.Extent) []schema.Chunk {
	type row struct {
		schema.Chunk
		schema.Range
		ops uint8
	}
	var rows []row
	for _, chunk := range s.chunks {
		r := row{Chunk: chunk, Range: chunk.Events[0].Range}
		for _, e := range chunk.Events {
			r.Range, r.ops = r.Hull(e.Range), r.ops|e.OpBit()
		}
		if chunk.Stream == window.Stream && r.End >= window.Start {
			rows = append(rows, r)
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.Start, b.Start) })
	var chunks []schema.Chunk
	above := map[[2]any]int{}
	for _, r := range rows {
		key := [2]any{r.Instance, r.ops}
		if r.Start > window.End {
			above[key]++
		}
		if above[key] <= schema.ChunksAbove {
			chunks = append(chunks, r.Chunk)
		}
	}
	return chunks
}

// readKeys counts the chunks that hold the same offsets once, as the store does.
func (s *service) readKeys(lookup schema.KeyLookup) (found []schema.Chunk) {
	hull := func(chunk schema.Chunk) schema.Range {
		r := chunk.Events[0].Range
		for i := range chunk.Events {
			r = r.Hull(chunk.Events[i].Range)
		}
		return r
	}
	above := slices.DeleteFunc(slices.Clone(s.chunks), func(c schema.Chunk) bool { return c.Stream != lookup.Stream || hull(c).End <= lookup.End })
	slices.SortStableFunc(above, func(a, b schema.Chunk) int { return cmp.Compare(hull(a).End, hull(b).End) })
	taken := map[uint64][]schema.Range{}
	for _, chunk := range above {
		wanted := false
		for _, key := range lookup.Keys {
			if len(taken[key]) < schema.ChunksAbove && slices.ContainsFunc(chunk.Events, func(e schema.Event) bool { return e.Key == key }) {
				if wanted = true; !slices.Contains(taken[key], hull(chunk)) {
					taken[key] = append(taken[key], hull(chunk))
				}
			}
		}
		if wanted {
			found = append(found, chunk)
		}
	}
	return found
}

func (s *service) checkpoint() {
	err := s.auditor.Checkpoint(func(one schema.Saved) error {
		s.saved[[2]any{one.Kind, one.ID}] = one
		return nil
	})
	if err != nil {
		s.t.Fatal(err)
	}
	s.unsaved = nil
}

// crash loses everything since the last checkpoint, apart from the evidence and the findings.
func (s *service) crash() {
	var saved []schema.Saved
	for _, one := range s.saved {
		saved = append(saved, one)
	}
	var err error
	if s.auditor, err = Restore(s.config, saved, s.all(), s.now); err != nil {
		s.t.Fatal(err)
	}
	for _, batch := range s.unsaved {
		s.auditor.Observe(batch, s.now)
	}
}

func (s *service) all() []schema.Finding {
	var all []schema.Finding
	for _, f := range s.findings {
		all = append(all, f)
	}
	schema.SortFindings(all)
	return all
}

// counts is the coverage without what is owed, whose ids depend on what was published on the way.
func counts(a *Auditor) []schema.Coverage {
	all := a.Coverage()
	for i := range all {
		all[i].Owed = nil
	}
	return all
}

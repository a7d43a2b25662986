package suite

import (
	"sync"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
)

// ledger is what the handlers themselves saw happen, by partition. The audit has no part in it.
type ledger struct {
	mu      sync.Mutex
	entries map[schema.Kind]map[int32]schema.Ranges
}

// processed lists successes in the ledger, and is no kind of finding.
const processed schema.Kind = "processed"

func (l *ledger) note(kind schema.Kind, partition int32, offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	record := schema.SetOf(schema.Range{Start: uint64(offset), End: uint64(offset) + 1})
	if kind == processed && l.entries[processed][partition].Contains(uint64(offset)) {
		kind = schema.Duplicate
	}
	if l.entries == nil {
		l.entries = map[schema.Kind]map[int32]schema.Ranges{}
	}
	if l.entries[kind] == nil {
		l.entries[kind] = map[int32]schema.Ranges{}
	}
	l.entries[kind][partition] = l.entries[kind][partition].Union(record)
}

func (l *ledger) of(kind schema.Kind, partition int32) schema.Ranges {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries[kind][partition]
}

func (l *ledger) succeed(partition int32, offset int64) error {
	l.note(processed, partition, offset)
	return nil
}

// checkAgainst requires findings of one kind that name exactly the ledger's records,
// and returns the findings of other kinds.
func (r *Rig) checkAgainst(l *ledger, kind schema.Kind) (others []schema.Finding) {
	r.Helper()
	found := map[int32]schema.Ranges{}
	for _, f := range r.Findings() {
		if f.Kind != kind {
			others = append(others, f)
			continue
		}
		assert.Equal(r, schema.Open, f.State, f.Summary)
		assert.Equal(r, schema.Confirmed, f.Confidence, f.Summary)
		found[f.Partition] = found[f.Partition].Union(f.Ranges)
	}
	for partition := range int32(len(r.ends)) {
		assert.Equal(r, l.of(kind, partition).String(), found[partition].String(), "%s on partition %d", kind, partition)
	}
	r.checkEvidence()
	return others
}

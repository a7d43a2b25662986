package demo

import (
	"slices"
	"testing"

	"github.com/commitaudit/commitaudit/schema"
)

func TestDifferences(t *testing.T) {
	// 0 runs twice, 1 runs after its commit, 2 and 3 are committed and never run.
	var l ledger
	l.process(0)
	l.committed = 4
	l.process(0)
	l.process(1)

	finding := func(group string, kind schema.Kind, start, end uint64) schema.Finding {
		return schema.Finding{Stream: schema.Stream{Group: group}, Kind: kind, Ranges: schema.Ranges{{Start: start, End: end}}}
	}
	with := func(more ...schema.Finding) []schema.Finding {
		return append(more, finding("billing", schema.Duplicate, 0, 1), finding("billing", schema.EarlyCommit, 1, 2))
	}
	for name, c := range map[string]struct {
		findings []schema.Finding
		want     []string
	}{
		"agreement": {findings: with(finding("billing", schema.Lost, 2, 3), finding("billing", schema.Lost, 3, 4))},
		"a loss in another group": {
			with(finding("email", schema.Lost, 2, 4)),
			[]string{"billing, lost: the ledger has 2-3, and the findings have none"},
		},
		"a wrong range": {
			with(finding("billing", schema.Lost, 2, 5)),
			[]string{"billing, lost: the ledger has 2-3, and the findings have 2-4"},
		},
		"a false alarm": {
			with(finding("billing", schema.Lost, 2, 4), finding("billing", schema.Rewind, 0, 1)),
			[]string{"billing, rewind: the ledger has none, and the findings have 0"},
		},
	} {
		if got := l.differences("billing", c.findings); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

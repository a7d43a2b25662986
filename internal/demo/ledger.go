package demo

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/schema"
)

// ledger is what a group really did, written down with no help from spans.
type ledger struct {
	effects             [topicLength]int
	early               [topicLength]bool
	committed, logStart int64
}

func (l *ledger) process(offset int64) {
	if l.effects[offset] == 0 {
		l.early[offset] = offset < l.committed
	}
	l.effects[offset]++
}

func (l *ledger) faults() map[schema.Kind]schema.Ranges {
	faults := map[schema.Kind]schema.Ranges{}
	for offset, effects := range l.effects {
		for kind, applies := range map[schema.Kind]bool{
			schema.EarlyCommit:   l.early[offset],
			schema.Lost:          effects == 0 && int64(offset) < l.committed,
			schema.Duplicate:     effects > 1,
			schema.ReplayExpired: effects == 0 && int64(offset) < l.logStart,
		} {
			if applies {
				faults[kind] = faults[kind].Append(schema.Range{Start: uint64(offset), End: uint64(offset) + 1})
			}
		}
	}
	return faults
}

// differences has a line for each kind on which the ledger and a group's findings disagree.
func (l *ledger) differences(group string, findings []schema.Finding) []string {
	faults, found := l.faults(), map[schema.Kind]schema.Ranges{}
	for _, f := range findings {
		if f.Group == group {
			found[f.Kind] = found[f.Kind].Union(f.Ranges)
		}
	}
	var lines []string
	for _, kind := range analyzers.Kinds() {
		if !slices.Equal(faults[kind], found[kind]) {
			lines = append(lines, fmt.Sprintf("%s, %s: the ledger has %s, and the findings have %s",
				group, kind, cmp.Or(faults[kind].String(), "none"), cmp.Or(found[kind].String(), "none")))
		}
	}
	return lines
}

package broker

import (
	"cmp"
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/schema"
)

// Stock emitters trace no commits, so the broker's stand in for them.

// store keeps the rise of the committed offset since it last fell.
func (b *State) store(commit schema.StoredCommit, s Stream) {
	switch n := len(b.stored); {
	case n > 0 && commit.Offset < b.stored[n-1].Offset:
		b.stored, b.fromStart = nil, false
	case n > 0:
		s.Rose(schema.Range{Start: b.stored[n-1].Offset, End: commit.Offset})
	case b.fromStart:
		s.Rose(schema.Range{Start: *b.From, End: commit.Offset})
	}
	b.stored = append(b.stored, marks.Point{At: commit.At, Offset: commit.Offset})
}

// TrimCommits keeps many commits where the spans lack them, and otherwise a few.
func (b *State) TrimCommits(needed bool) {
	keep := 8
	if needed {
		keep = 1024
	}
	if extra := len(b.stored) - keep; extra > 0 {
		b.stored, b.fromStart = slices.Delete(b.stored, 0, extra), false
	}
}

// Commits returns the stored commits, rising.
func (b *Shown) Commits() []marks.Point { return b.stored }

// FirstCommitPast is when the broker stored the first commit past an offset, if that is known.
func (b *Shown) FirstCommitPast(offset uint64) (at int64, known bool) {
	i, _ := slices.BinarySearchFunc(b.stored, offset+1, func(p marks.Point, offset uint64) int { return cmp.Compare(p.Offset, offset) })
	// What the first known commit covers may have been processed before the audit began.
	if i == len(b.stored) || (i == 0 && !b.fromStart) {
		return 0, false
	}
	return b.stored[i].At, true
}

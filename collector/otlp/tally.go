package otlp

import "cmp"

// Tally counts spans by what became of them.
type Tally struct {
	// Spans is the sum of the other three counts.
	Spans    int64
	Evidence int64
	// Other counts producer spans, other systems' spans, and consumer spans that name no offset.
	Other    int64
	Rejected int64
	// FirstRejection says what was wrong with the first rejected span.
	FirstRejection string
	// Unlinked counts the spans, among Evidence, that were kept without their malformed origin or copy.
	Unlinked int64
	// FirstUnlinked says what was wrong with the first of them.
	FirstUnlinked string
	// Census tells the same spans by their source.
	Census Census
}

// Add counts later spans into t.
func (t *Tally) Add(later Tally) {
	t.Spans += later.Spans
	t.Evidence += later.Evidence
	t.Other += later.Other
	t.Rejected += later.Rejected
	t.FirstRejection = cmp.Or(t.FirstRejection, later.FirstRejection)
	t.Unlinked += later.Unlinked
	t.FirstUnlinked = cmp.Or(t.FirstUnlinked, later.FirstUnlinked)
	t.Census.Merge(later.Census)
}

package sweep

import (
	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/schema"
)

// Rewound holds the offsets that a holder's own commits went back over.
var Rewound = &marks.Table[Rewind]{Name: "rewound", Lasting: true}

// Rewind has Unanswered set if either commit got no answer.
type Rewind struct{ Unanswered bool }

func (r *Rewind) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list, "Unanswered", &r.Unanswered)
}

// Raise takes a commit into the highest one so far, and the highest that was answered.
func (h *Holder) Raise(commit marks.Point) {
	if !commit.Unanswered && (h.HighestAnswered == nil || commit.Offset > h.HighestAnswered.Offset) {
		h.HighestAnswered = &commit
	}
	if h.HighestCommit == nil || commit.Offset > h.HighestCommit.Offset {
		h.HighestCommit = &commit
	}
}

// MarkRewinds marks what the holder's next commit goes back over.
func (h *Holder) MarkRewinds(next marks.Point, store *marks.Store, day int32) {
	for _, earlier := range []*marks.Point{h.HighestCommit, h.HighestAnswered} {
		if earlier != nil && next.Offset < earlier.Offset {
			Rewound.Insert(store, Rewind{earlier.Unanswered || next.Unanswered}, marks.SeenAt(next.At, h.ID, day), schema.Range{Start: next.Offset, End: earlier.Offset})
		}
	}
}

// findRewinds replays the commits of one extent in their holder's order, whichever order they arrived in.
func (t *Timeline) findRewinds(store *marks.Store, day int32) {
	replay := Holder{ID: t.ID}
	for _, e := range t.commits.of(t, (*schema.Event).Covers).events {
		replay.MarkRewinds(marks.PointOf(e), store, day)
		replay.Raise(marks.PointOf(e))
	}
	for _, m := range Rewound.All(store) {
		if m.Holder == t.ID {
			t.Rewound = append(t.Rewound, m.Ranges...)
		}
	}
	t.Rewound = schema.Normalize(t.Rewound)
}

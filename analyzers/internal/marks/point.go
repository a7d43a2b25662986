package marks

import (
	"cmp"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/schema"
)

// Point is an offset at a moment of one clock. Unanswered is set for a commit of unknown outcome.
type Point struct {
	At          int64
	Seq, Offset uint64
	Unanswered  bool
}

func (p *Point) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list, "At", &p.At, "Seq", &p.Seq, "Offset", &p.Offset, "Unknown", &p.Unanswered)
}

func PointOf(e *schema.Event) Point {
	return Point{At: e.Began, Seq: e.Seq, Offset: e.Start, Unanswered: e.Outcome == schema.Unknown}
}

func (p Point) Compare(other Point) int {
	if p.At != other.At {
		return cmp.Compare(p.At, other.At)
	}
	return cmp.Or(cmp.Compare(p.Seq, other.Seq), cmp.Compare(p.Offset, other.Offset))
}

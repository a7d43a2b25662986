package web

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/picture"
	"github.com/commitaudit/commitaudit/internal/query"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/schema"
)

// These bound a file's size. Findings come worst first.
const (
	findingsListed = 1000
	findingsDrawn  = 50
)

// WriteFile writes the page for a whole history as one file, with the story behind every row of its pictures.
func WriteFile(w io.Writer, audit render.Audit, history schema.Batch, now time.Time) error {
	o := newOverview(audit, now)
	listed := audit.Findings[:min(len(audit.Findings), findingsListed)]
	o.Page = &paging{First: 1, Last: len(listed), Total: len(audit.Findings)}
	o.Findings = entries(listed, audit.Coverage.Streams, func(string) string { return "" })
	o.Undrawn = max(len(audit.Findings)-findingsDrawn, 0)

	v, chunks := view{Title: "Findings", Now: now, Overview: o}, history.ByStream()
	for n := range o.Findings[:min(len(listed), findingsDrawn)] {
		e := &o.Findings[n]
		e.Link = "#finding-" + e.ID
		at := scene{eras: query.Eras(audit.Coverage.Streams, e.Stream), evidence: picture.Evidence{Offsets: picture.Around(e.Ranges), Chunks: chunks[e.Stream]}}
		at.findings = slices.DeleteFunc(slices.Clone(audit.Findings), func(f schema.Finding) bool { return f.Stream != e.Stream })
		for _, sample := range history.Samples {
			if sample.Stream == e.Stream {
				at.evidence.Samples = append(at.evidence.Samples, sample)
			}
		}
		i := at.draw(*e, func(offset uint64) string { return "#" + anchor(e.ID, offset) })
		i.Back = "#findings"
		at.tellRows(i, i.Picture.Rows, analyzers.OfEra(at.eras, e.Era, chunks[e.Stream]))
		v.Incidents = append(v.Incidents, i)
	}
	return v.write(w)
}

func anchor(id string, offset uint64) string { return fmt.Sprintf("record-%s-%d", id, offset) }

// tellRows halves the evidence with the rows, so that no story has to search all of it.
func (s scene) tellRows(i *incident, rows []picture.Row, evidence []schema.Chunk) {
	evidence = analyzers.Nearby(evidence, schema.Range{Start: rows[0].Record, End: rows[len(rows)-1].Record + 1})
	if len(rows) > 1 {
		s.tellRows(i, rows[:len(rows)/2], evidence)
		s.tellRows(i, rows[len(rows)/2:], evidence)
		return
	}
	told := s.tell(i, rows[0].Record, evidence)
	told.Anchor = anchor(i.ID, told.Offset)
	i.Stories = append(i.Stories, told)
}

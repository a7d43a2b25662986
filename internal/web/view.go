package web

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/picture"
	"github.com/commitaudit/commitaudit/internal/query"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	groupsListed = 20
	// stepsTold bounds the story of a record that was tried without end. Its first and last steps stay.
	stepsTold = 30
)

// view is what the templates show.
type view struct {
	Title string
	Now   time.Time
	// Live is false in a file.
	Live  bool
	Error string
	// Alarms say why the findings may be incomplete or old.
	Alarms    []string
	Overview  *overview
	Incidents []*incident
}

// overview is a list of findings, and what they rest on.
type overview struct {
	Fields     []field
	Filtered   bool
	Findings   []entry
	Page       *paging
	Open       []severityCount
	Audited    bool
	Summary    string
	Doubts     []string
	Groups     []*render.Group
	MoreGroups int
	// Undrawn counts the findings that a file has no picture of.
	Undrawn int
}

type severityCount struct {
	Severity schema.Severity
	Findings int
}

// entry is a finding with the clocks of its records.
type entry struct {
	schema.Finding
	Clocks []schema.Clock
	Link   string
}

// incident is one finding in full.
type incident struct {
	entry
	Picture picture.Picture
	Rows    []link
	Stories []story
	Doubts  []string
	// Back and Moves lead away from a live picture.
	Back  string
	Moves []link
	// Kept holds the parameters that the form for an offset sends again.
	Kept map[string][]string
}

type link struct {
	picture.Row
	Text, URL string
}

type story struct {
	analyzers.Story
	Anchor string
	// Row is nil for a record outside the picture.
	Row  *picture.Row
	Zoom string
	// Untold counts the steps that are left out before the one at GapAt.
	Untold, GapAt int
}

func newOverview(audit render.Audit, now time.Time) *overview {
	o := &overview{Summary: audit.Coverage.Summary(), Doubts: audit.Coverage.Doubts(now), Groups: render.GroupsOf(audit, now)}
	o.Audited = slices.ContainsFunc(audit.Coverage.Streams, func(c schema.Coverage) bool { return c.Spans })
	o.MoreGroups = max(len(o.Groups)-groupsListed, 0)
	o.Groups = o.Groups[:len(o.Groups)-o.MoreGroups]
	open := map[schema.Severity]int{}
	for _, f := range audit.Findings {
		if f.State == schema.Open {
			open[f.Severity]++
		}
	}
	for _, severity := range slices.Backward(schema.Severities) {
		if open[severity] > 0 {
			o.Open = append(o.Open, severityCount{severity, open[severity]})
		}
	}
	return o
}

// entries links each finding to where link says.
func entries(findings []schema.Finding, streams []schema.Coverage, link func(id string) string) []entry {
	clocks, all := render.ClocksOf(streams), make([]entry, len(findings))
	for i, f := range findings {
		all[i] = entry{f, clocks.On(f), link(f.ID)}
	}
	return all
}

// scene is the part of a stream's history that is at hand for one finding.
type scene struct {
	eras     []schema.Coverage
	findings []schema.Finding
	evidence picture.Evidence
}

// draw links each row's record to where record says.
func (s scene) draw(e entry, record func(offset uint64) string) *incident {
	evidence := s.evidence
	evidence.Affected, evidence.Chunks = e.Ranges, analyzers.OfEra(s.eras, e.Era, evidence.Chunks)
	evidence.Samples = slices.DeleteFunc(slices.Clone(evidence.Samples), func(sample schema.Sample) bool {
		return slices.ContainsFunc(s.eras, func(era schema.Coverage) bool {
			return era.Began != nil && (era.Era <= e.Era) != (era.Began.At <= sample.At)
		})
	})
	i := &incident{entry: e, Picture: picture.Draw(evidence), Doubts: render.StreamDoubts(s.eras)}
	// The keyboard goes from the top down.
	for _, row := range slices.Backward(i.Picture.Rows) {
		text := "Offset " + row.String()
		if row.Len() > 1 {
			text = fmt.Sprintf("Offsets %s, %d affected", row.Range, row.Affected)
		} else if row.Affected > 0 {
			text += ", affected"
		}
		i.Rows = append(i.Rows, link{row, text, record(row.Record)})
	}
	return i
}

// tell keeps to the incident's era, though the offset may have been used again since.
func (s scene) tell(i *incident, offset uint64, evidence []schema.Chunk) story {
	findings := slices.DeleteFunc(slices.Clone(s.findings), func(f schema.Finding) bool { return f.Era != i.Era })
	told := story{Story: query.Tell(schema.Record{Stream: i.Stream, Offset: offset}, s.eras, analyzers.OfEra(s.eras, i.Era, evidence), findings)}
	told.Untold = max(len(told.Steps)-stepsTold, 0)
	if told.Untold > 0 {
		told.GapAt = stepsTold / 2
		told.Steps = slices.Delete(told.Steps, told.GapAt, told.GapAt+told.Untold)
	}
	if at := slices.IndexFunc(i.Picture.Rows, func(row picture.Row) bool { return row.Contains(offset) }); at >= 0 {
		told.Row = &i.Picture.Rows[at]
	}
	return told
}

// field is a control of the filter. Without choices it takes text.
type field struct {
	Name, Value, Hint string
	Choices, Known    []string
}

func choice[Word ~string](name, value string, words []Word) field {
	f := field{Name: name, Value: value, Hint: "any"}
	for _, word := range words {
		f.Choices = append(f.Choices, string(word))
	}
	// A URL may name several at once.
	if !slices.Contains(f.Choices, cmp.Or(value, f.Choices[0])) {
		f.Choices = append(f.Choices, value)
	}
	return f
}

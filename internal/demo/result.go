package demo

import (
	"fmt"
	"io"
	"slices"

	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/schema"
)

// Result is what the store holds about one run.
type Result struct{ render.Audit }

// Write writes the audit as `findings` would, and then names the groups that have no finding.
func (r Result) Write(w, notes io.Writer, format render.Format) error {
	if err := r.Audit.Write(w, notes, format); err != nil {
		return err
	}
	if format != render.Table {
		w = notes
	}
	for _, c := range r.Coverage.Streams {
		if !slices.ContainsFunc(r.Findings, func(f schema.Finding) bool { return f.Stream == c.Stream }) {
			if _, err := fmt.Fprintf(w, "No findings for %s, in %d delivered records.\n", c.Group, c.Delivered); err != nil {
				return err
			}
		}
	}
	return nil
}

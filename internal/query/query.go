// Package query answers the questions that the command line, the API and the page share.
package query

import (
	"context"
	"fmt"
	"slices"

	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

// Mistake is an error in a question, as against a failure to answer it.
type Mistake string

func (m Mistake) Error() string { return string(m) }

// Mistakef formats a Mistake.
func Mistakef(format string, args ...any) error { return Mistake(fmt.Sprintf(format, args...)) }

// NotFound is the error for a name that the store does not know.
type NotFound string

func (n NotFound) Error() string { return string(n) }

// Finding reads one finding, in any state.
func Finding(ctx context.Context, db *store.Store, id string) (schema.Finding, error) {
	found, err := db.Findings(ctx, store.Filter{IDs: []string{id}, States: store.AllStates})
	if err != nil {
		return schema.Finding{}, err
	}
	if len(found) == 0 {
		return schema.Finding{}, NotFound(fmt.Sprintf("the store has no finding with the id %q: `commitaudit findings` lists them", id))
	}
	return found[0], nil
}

// Audit reads findings together with the coverage that they rest on. The state "all" picks every state.
func Audit(ctx context.Context, db *store.Store, filter store.Filter) (result render.Audit, err error) {
	if !filter.Until.IsZero() && filter.Until.Before(filter.Since) {
		return result, Mistake("--since must be before --until")
	}
	result.Narrowed = len(filter.Kinds)+len(filter.Severities)+len(filter.States) > 0 || !filter.Since.IsZero() || !filter.Until.IsZero()
	if slices.Contains(filter.States, "all") {
		filter.States = store.AllStates
	}
	if result.Findings, err = db.Findings(ctx, filter); err == nil {
		result.Coverage, err = Coverage(ctx, db, filter)
	}
	return result, err
}

// Coverage reads that of the filter's groups and topics.
func Coverage(ctx context.Context, db *store.Store, filter store.Filter) (coverage render.Coverage, err error) {
	analysis, err := db.Analysis(ctx)
	if err != nil {
		return coverage, err
	}
	coverage.Live = true
	if analysis.Behind(analysis.Now) {
		coverage.UnjudgedAfter = analysis.To.UTC()
	}
	if coverage.Streams, err = db.Coverage(ctx, filter); err == nil {
		coverage.Clusters, err = db.WatchReports(ctx)
	}
	return coverage, err
}

// Eras picks one stream's coverage, oldest era first.
func Eras(all []schema.Coverage, stream schema.Stream) []schema.Coverage {
	return slices.DeleteFunc(slices.Clone(all), func(era schema.Coverage) bool { return era.Stream != stream })
}

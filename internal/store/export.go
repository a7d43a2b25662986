package store

import (
	"context"
	"fmt"
	"maps"

	"github.com/commitaudit/commitaudit/schema"
)

// Export hands over, a row at a time, all evidence that bears on the filter's
// groups and topics: their events and samples, and their instances' presence.
func (s *Store) Export(ctx context.Context, filter Filter, emit func(schema.Batch) error) error {
	where := filter.streams()
	instances := "SELECT service, instance, host, run FROM evidence WHERE kind = 'events' AND " + where.String()
	err := s.eachRow(ctx, func(r *row) error {
		var batch schema.Batch
		if err := r.addTo(&batch); err != nil {
			return err
		}
		return emit(batch)
	}, "(kind IN ('events', 'sample', 'stamp') AND "+where.String()+") OR (kind = 'presence' AND (service, instance, host, run) IN ("+instances+"))",
		append(where.args, where.args...)...)
	if err != nil {
		return fmt.Errorf("export evidence: %w", err)
	}
	return nil
}

// WatchReports returns the watchers' last word on each cluster, as of the last checkpoint.
func (s *Store) WatchReports(ctx context.Context) ([]schema.WatchReport, error) {
	var byCluster map[string]schema.WatchReport
	err := s.load(ctx, schema.SavedWatchReports, &byCluster)
	return schema.SortedWatchReports(maps.Values(byCluster)), err
}

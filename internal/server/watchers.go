package server

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/collector"
	"github.com/commitaudit/commitaudit/collector/broker"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

// watchers holds a watcher for each cluster, by name.
type watchers map[string]*broker.Watcher

// newWatchers has each watcher go on from the last samples that the analysis has saved.
func (s *Server) newWatchers(ctx context.Context, db *store.Store) (watchers, error) {
	if len(s.config.Clusters) == 0 {
		return nil, nil
	}
	saved, err := db.Checkpoint(ctx)
	if err != nil {
		return nil, err
	}
	known, err := analyzers.LastSamples(saved)
	if err != nil {
		return nil, err
	}
	all := watchers{}
	for _, config := range s.config.Clusters {
		config.Log, config.Ages = s.config.Log.With("cluster", config.Name), s.ages
		config.Known = slices.DeleteFunc(slices.Clone(known), func(sample schema.Sample) bool { return sample.Stream.Cluster != config.Name })
		watcher, err := broker.New(config)
		if err != nil {
			all.close()
			return nil, fmt.Errorf("cluster %s: %w", config.Name, err)
		}
		all[config.Name] = watcher
	}
	return all, nil
}

// ages are the clocks of a stream's policy that the watcher has to follow.
func (s *Server) ages(stream schema.Stream) []time.Duration {
	if s.config.Analysis.Policy == nil {
		return nil
	}
	policy := s.config.Analysis.Policy(stream)
	return slices.DeleteFunc([]time.Duration{policy.SourceHistory, policy.SinkMemory}, func(age time.Duration) bool { return age == 0 })
}

func (all watchers) ask(questions []schema.Question) {
	for name, watcher := range all {
		watcher.Ask(slices.DeleteFunc(slices.Clone(questions), func(q schema.Question) bool { return q.Stream.Cluster != name }))
	}
}

func (all watchers) close() {
	for _, watcher := range all {
		watcher.Close()
	}
}

// namingSink stores evidence under the names of its clusters.
type namingSink struct {
	*store.Store
	names *collector.Names
}

func (s namingSink) Append(ctx context.Context, batch schema.Batch) error {
	s.names.Apply(batch)
	return s.Store.Append(ctx, batch)
}

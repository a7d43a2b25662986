package server

import (
	"context"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/collector"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/internal/wait"
	"github.com/commitaudit/commitaudit/schema"
)

const namesInterval = 5 * time.Second

// namingSink stores evidence under the names of its clusters.
type namingSink struct {
	db    *store.Store
	names *collector.Names
}

func (s namingSink) Append(ctx context.Context, batch schema.Batch) error {
	s.names.Apply(batch)
	return s.db.Spread(ctx, batch)
}

// learn reads the cluster ids that watchers have found, in this process or another. One shard's answer is enough.
func (s namingSink) learn(ctx context.Context) (err error) {
	probes := s.db.Probe(ctx)
	reports, err := s.db.Shards()[max(slices.Index(probes, nil), 0)].WatchReports(ctx)
	s.names.Apply(schema.Batch{WatchReports: reports})
	return err
}

func (s namingSink) keepLearning(ctx context.Context) {
	for wait.For(ctx, namesInterval) {
		_ = s.learn(ctx) // The names already known stay good.
	}
}

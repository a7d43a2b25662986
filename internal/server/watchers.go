package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/collector/broker"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/internal/wait"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	watcherRetry = time.Second
	// watcherYield is how many tries in a row must find another holder before a watcher that has lost its lock stops.
	// The server may take a moment to drop that watcher's own old lock.
	watcherYield = 5
)

// checkClusters shows a bad setting at the start, and not when the process first has to watch.
func checkClusters(clusters []broker.Config) error {
	for _, config := range clusters {
		watcher, err := broker.New(config)
		if err != nil {
			return fmt.Errorf("cluster %s: %w", config.Name, err)
		}
		watcher.Close()
	}
	return nil
}

// watch samples a cluster's groups on this shard, unless another process does. While the
// store is down it goes on without the lock, and keeps what it sees for the store's return.
func (sh *shard) watch(ctx context.Context, config broker.Config) {
	config.Log = sh.log.With("cluster", config.Name)
	var running job
	defer running.stop()
	var trouble lastWarning
	for refusals := 0; ctx.Err() == nil; wait.For(ctx, watcherRetry) {
		held, release, err := sh.db.LockWatcher(ctx, config.Name)
		if errors.Is(err, store.ErrLocked) {
			refusals++
			if refusals == watcherYield {
				running.stop()
				config.Log.Info("another process watches the cluster")
			}
			continue
		}
		refusals = 0
		if err == nil {
			if !running.started() {
				err = sh.startWatcher(ctx, &running, config)
			}
			if err == nil {
				<-held.Done()
			}
			release()
		}
		trouble.warn(ctx, config.Log, "the watcher cannot reach the store", err)
	}
}

// startWatcher has it go on from the last samples that the analysis has saved.
func (sh *shard) startWatcher(ctx context.Context, running *job, config broker.Config) error {
	saved, err := sh.db.Checkpoint(ctx)
	if err != nil {
		return err
	}
	auditor, err := analyzers.Restore(analyzers.Config{}, saved, nil, time.Time{})
	if err != nil {
		return err
	}
	config.Known = auditor.LastSamples()
	chosen := config.Watches
	config.Ages, config.Watches = sh.ages, func(group, topic string) bool {
		return (sh.only || sh.front.ShardOf(config.Name, group) == sh.index) && (chosen == nil || chosen(group, topic))
	}
	watcher, err := broker.New(config)
	if err != nil {
		return err
	}
	running.start(ctx, func(ctx context.Context) {
		defer watcher.Close()
		var listening sync.WaitGroup
		defer listening.Wait()
		listening.Go(func() { sh.listen(ctx, config.Name, watcher) })
		_ = watcher.Run(ctx, namingSink{sh.db, sh.config.Names}) // It ends only with ctx.
	})
	return nil
}

// ages are the clocks of a stream's policy that the watcher has to follow.
func (sh *shard) ages(stream schema.Stream) []time.Duration {
	if sh.config.Analysis.Policy == nil {
		return nil
	}
	policy := sh.config.Analysis.Policy(stream)
	return slices.DeleteFunc([]time.Duration{policy.SourceHistory, policy.SinkMemory}, func(age time.Duration) bool { return age == 0 })
}

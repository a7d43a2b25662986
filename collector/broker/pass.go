package broker

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/commitaudit/commitaudit/collector"
	"github.com/commitaudit/commitaudit/schema"
)

// view is what one pass read. Whatever failed is absent.
type view struct {
	at     int64
	groups map[string]polled
	bounds map[partition]bounds
}

// pass looks at the cluster once, and sends what changed.
func (w *Watcher) pass(ctx context.Context, sink collector.Sink) {
	w.passes++
	w.followCopies()
	v, settled := w.look(ctx)
	if !settled {
		v, _ = w.look(ctx)
	}
	w.reader.refill(v.at)
	w.updateLogs(ctx, v)
	w.readCopies(ctx)
	w.readSettings(ctx)
	w.readSizes(ctx)
	w.updateEdges(ctx, v.at)
	w.readHistories(ctx)
	batch := w.readLogs(ctx, v.at)
	if ctx.Err() != nil {
		return
	}
	for _, s := range w.streams {
		batch.Samples = w.sample(v, s, batch.Samples)
	}
	slices.SortFunc(batch.Samples, func(a, b schema.Sample) int {
		return cmp.Or(a.Stream.Compare(b.Stream), cmp.Compare(a.At, b.At))
	})
	w.forget(v.at)

	w.outbox.add(batch, schema.WatchReport{
		Cluster: w.cfg.Name, ClusterID: w.kafka.id, At: v.at, SeesEveryCommit: w.feed.running(),
		BrokerAhead: w.feed.clock.ahead(), OffsetsRetention: w.offsetsRetention, Problems: w.kafka.endPass(),
	})
	w.kafka.note(ctx, storeEvidence, "", w.outbox.flush(ctx, sink))
}

// look reads log starts, then commits, then log ends, so that a moving consumer
// never appears outside its log. A reading counts only if the partition had the same
// id and epoch before and after. It reports false if another look would give more.
func (w *Watcher) look(ctx context.Context) (v view, settled bool) {
	before, asked := w.described, map[partition]bool{}
	for p := range w.logs {
		if _, exists := before[p.topic].leaders[p.index]; exists {
			asked[p] = true
		}
	}
	starts := w.kafka.listOffsets(ctx, readBounds, readUncommitted, all(asked, logStart))
	v.groups = w.readCommits(ctx)
	v.at = w.now().UnixNano()
	stables := w.kafka.listOffsets(ctx, readBounds, readCommitted, all(starts, logEnd))
	ends := w.kafka.listOffsets(ctx, readBounds, readUncommitted, all(stables, logEnd))
	w.described = w.kafka.describe(ctx, slices.Collect(maps.Keys(w.topics)))

	v.bounds, settled = make(map[partition]bounds, len(asked)), true
	for p := range w.logs {
		was, is := before[p.topic], w.described[p.topic]
		leader, exists := is.leaders[p.index]
		start, stable, end := starts[p], stables[p], ends[p]
		switch {
		case !exists:
		case !asked[p] || was.id != is.id || was.leaders[p.index] != leader:
			settled = false
		case start.found && stable.found && end.found && start.offset <= end.offset:
			v.bounds[p] = bounds{topicID(is.id), leader.epoch, start.offset, min(stable.offset, end.offset), end.offset}
		}
	}
	return v, settled
}

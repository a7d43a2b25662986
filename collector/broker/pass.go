package broker

import (
	"context"
	"maps"
	"slices"

	"github.com/commitaudit/commitaudit/collector"
	"github.com/commitaudit/commitaudit/schema"
)

// view is what one pass read. Whatever failed is absent.
type view struct {
	at           int64
	groups       map[string]group
	starts, ends map[partition]listed
	topics       map[string]topic
}

// pass looks at the cluster once, and sends what changed.
func (w *Watcher) pass(ctx context.Context, sink collector.Sink) {
	before := maps.Clone(w.commits)
	v := w.look(ctx)
	w.updateRetentions(ctx)
	w.updateExpiries(ctx, v)

	var samples []schema.Sample
	for _, stream := range slices.SortedFunc(maps.Keys(w.commits), schema.Stream.Compare) {
		if sample, ok := w.sample(v, stream); ok {
			samples = append(samples, sample)
		}
	}
	w.findNextRecords(ctx, v, samples, before)
	for stream := range w.commits {
		if v.gone(stream) {
			samples = append(samples, schema.Sample{Stream: stream, At: v.at, Gone: true})
		}
	}
	for _, sample := range w.outbox.offer(samples) {
		if sample.Gone {
			delete(w.commits, sample.Stream)
		}
	}
	w.kafka.note(ctx, "store broker samples", w.outbox.flush(ctx, sink))
}

// look reads log starts, then commits, then log ends, so that a moving consumer
// never appears outside its log.
func (w *Watcher) look(ctx context.Context) view {
	var v view
	// Commits reveal new partitions, whose log starts must then precede a second reading.
	for range 2 {
		asked := w.partitions()
		v.starts = w.kafka.listOffsets(ctx, "read log starts", all(asked, logStart))
		v.groups = w.kafka.groups(ctx, maps.Keys(w.commits))
		v.at = w.now().UnixNano()
		for _, g := range v.groups {
			maps.Copy(w.commits, g.commits)
		}
		if len(w.partitions()) == len(asked) {
			break
		}
	}
	v.topics = w.kafka.topics(ctx, w.topicNames())
	v.ends = w.kafka.listOffsets(ctx, "read log ends", all(v.starts, logEnd))
	return v
}

// gone needs the topic to be visible, because Kafka silently leaves out the
// offsets of topics that the asker may not describe.
func (v view) gone(stream schema.Stream) bool {
	g := v.groups[stream.Group]
	_, committed := g.commits[stream]
	_, visible := v.topics[stream.Topic]
	return g.whole && !committed && visible
}

// sample reports false unless every value is known.
func (w *Watcher) sample(v view, stream schema.Stream) (schema.Sample, bool) {
	p, g := partitionOf(stream), v.groups[stream.Group]
	committed, hasCommit := g.commits[stream]
	start, end, hasBounds := v.bounds(p)
	kept, hasRetention := w.retentions[p.topic]
	return schema.Sample{
		Stream: stream, At: v.at, Committed: committed, LogStart: start, LogEnd: end, GroupEmpty: g.empty,
		RetentionMs: kept.ms, RetentionBytes: kept.bytes,
		ExpiringBelow: w.expiries[p].below, ExpiringBy: w.expiries[p].by,
	}, g.listed && hasCommit && hasBounds && hasRetention
}

func (v view) bounds(p partition) (start, end uint64, ok bool) {
	first, last := v.starts[p], v.ends[p]
	return first.offset, last.offset, first.found && last.found && first.offset <= last.offset
}

func (w *Watcher) partitions() map[partition]bool {
	partitions := map[partition]bool{}
	for stream := range w.commits {
		partitions[partitionOf(stream)] = true
	}
	return partitions
}

func (w *Watcher) topicNames() []string {
	names := map[string]bool{}
	for stream := range w.commits {
		names[stream.Topic] = true
	}
	return slices.Sorted(maps.Keys(names))
}

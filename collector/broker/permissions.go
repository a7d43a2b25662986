package broker

import (
	"context"
	"maps"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// Inspection is what one look at a cluster shows.
type Inspection struct {
	ClusterID string
	// Groups holds, for each topic, the groups that commit on it or subscribe to it.
	Groups map[string][]string
	// Problems says what could not be read, naming any missing ACL.
	Problems []string
}

// Inspect makes one pass, and tries the reads that a pass makes only on occasion. Kafka leaves
// out of its lists what the caller may not see, so the groups and topics of expected are asked for
// by name. The error is for a cluster that does not answer. Use it in place of Run.
func (w *Watcher) Inspect(ctx context.Context, expected []schema.Stream) (Inspection, error) {
	id, err := w.clusterID(ctx)
	if err != nil {
		return Inspection{}, err
	}
	w.pass(ctx, unstored{})

	found := Inspection{ClusterID: id, Groups: w.groupsByTopic()}
	groups, topics := map[string]bool{}, slices.Collect(maps.Keys(found.Groups))
	for _, stream := range expected {
		if (stream.Cluster == w.cfg.Name || stream.Cluster == id) && w.cfg.Watches(stream.Group, stream.Topic) {
			groups[stream.Group], topics = true, append(topics, stream.Topic)
		}
	}
	// To ask for a group of a cluster that has never had one would create the offsets topic.
	if w.feed.running() || len(found.Groups) > 0 {
		w.pollCommits(ctx, groups)
	}
	w.tryReads(ctx, slices.Compact(slices.Sorted(slices.Values(topics))))

	for _, problem := range w.kafka.known {
		found.Problems = append(found.Problems, problem.text)
	}
	slices.Sort(found.Problems)
	return found, ctx.Err()
}

func (w *Watcher) groupsByTopic() map[string][]string {
	groups := map[string][]string{}
	for stream := range w.streams {
		groups[stream.Topic] = append(groups[stream.Topic], stream.Group)
	}
	for name, g := range w.groups {
		for topic := range g.topics {
			if w.cfg.Watches(name, topic) {
				groups[topic] = append(groups[topic], name)
			}
		}
	}
	for topic, names := range groups {
		groups[topic] = slices.Compact(slices.Sorted(slices.Values(names)))
	}
	return groups
}

// tryReads fetches from the end of each topic's first partition.
func (w *Watcher) tryReads(ctx context.Context, topics []string) {
	described, firsts := w.kafka.describe(ctx, topics), map[partition]bool{}
	for name, topic := range described {
		if len(topic.leaders) > 0 {
			firsts[partition{name, 0}] = true
		}
	}
	for p, end := range w.kafka.listOffsets(ctx, readBounds, readCommitted, all(firsts, logEnd)) {
		_, err := w.kafka.fetch(ctx, described[p.topic], position{p, end.offset}, 1)
		w.kafka.note(ctx, readLog, p.topic, err)
	}
}

type unstored struct{}

func (unstored) Append(context.Context, schema.Batch) error { return nil }

package broker

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/schema"
)

// stepTimeout is per step, so that a hung broker leaves time to ask the others.
const stepTimeout = 10 * time.Second

// cluster asks Kafka in batches. It logs what fails and returns the rest. For
// topics it bypasses kadm, which drops a whole answer if one topic is denied.
type cluster struct {
	client *kgo.Client
	*problems
}

type partition struct {
	topic string
	index int32
}

func partitionOf(stream schema.Stream) partition { return partition{stream.Topic, stream.Partition} }

type group struct {
	commits map[schema.Stream]uint64
	// whole says that no error could have kept an offset out of commits.
	whole bool
	// listed says that empty is known.
	listed, empty bool
}

// groups reads the commits of every listed group, and of the known streams'
// groups: only its coordinator can say that an unlisted group is gone.
func (c *cluster) groups(ctx context.Context, known iter.Seq[schema.Stream]) map[string]group {
	groups := c.listGroups(ctx)
	for stream := range known {
		if !groups[stream.Group].listed {
			groups[stream.Group] = group{}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	const step = "read committed offsets"
	for name, answer := range kadm.NewClient(c.client).FetchManyOffsets(ctx, slices.Collect(maps.Keys(groups))...) {
		if !errors.Is(answer.Err, kerr.GroupIDNotFound) && c.note(ctx, step, answer.Err, "group", name) {
			continue
		}
		g := groups[name]
		g.commits, g.whole = map[schema.Stream]uint64{}, true
		answer.Fetched.Each(func(o kadm.OffsetResponse) {
			if c.note(ctx, step, o.Err, "group", name, "topic", o.Topic) {
				g.whole = false
			} else if o.At >= 0 {
				stream := schema.Stream{Cluster: schema.DefaultCluster, Group: name, Topic: o.Topic, Partition: o.Partition}
				g.commits[stream] = uint64(o.At)
			}
		})
		groups[name] = g
	}
	return groups
}

func (c *cluster) listGroups(ctx context.Context) map[string]group {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	list, err := kadm.NewClient(c.client).ListGroups(ctx)
	c.note(ctx, "list groups", err)
	groups := map[string]group{}
	for name, g := range list {
		// Share groups acknowledge records one by one, and commit no offsets.
		if g.GroupType != "share" {
			groups[name] = group{listed: true, empty: g.State == "Empty"}
		}
	}
	return groups
}

// topic is zero for a topic that does not exist.
type topic struct {
	id      [16]byte
	leaders map[int32]int32
}

// topics leaves out those that are denied or in doubt.
func (c *cluster) topics(ctx context.Context, names []string) map[string]topic {
	const step = "describe topics"
	if len(names) == 0 {
		return nil
	}
	metadata, err := c.metadata(ctx, names)
	if c.note(ctx, step, err) {
		return nil
	}
	topics := map[string]topic{}
	for _, t := range metadata.Topics {
		err := kerr.ErrorForCode(t.ErrorCode)
		if t.Topic == nil || !errors.Is(err, kerr.UnknownTopicOrPartition) && c.note(ctx, step, err, "topic", *t.Topic) {
			continue
		}
		leaders := map[int32]int32{}
		for _, p := range t.Partitions {
			leaders[p.Partition] = p.Leader
		}
		topics[*t.Topic] = topic{t.TopicID, leaders}
	}
	return topics
}

func (c *cluster) metadata(ctx context.Context, topics []string) (*kmsg.MetadataResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation = false
	// A nil list would ask for every topic.
	request.Topics = make([]kmsg.MetadataRequestTopic, len(topics))
	for i := range topics {
		request.Topics[i].Topic = &topics[i]
	}
	return request.RequestWith(ctx, c.client)
}

// What ListOffsets takes in place of a time in Unix milliseconds.
const (
	logEnd       = -1
	logStart     = -2
	newestRecord = -3
)

type listed struct {
	found  bool
	offset uint64
	ms     int64
}

// all asks the same of every partition.
func all[V any](partitions map[partition]V, ms int64) map[partition]int64 {
	times := make(map[partition]int64, len(partitions))
	for p := range partitions {
		times[p] = ms
	}
	return times
}

// listOffsets finds each partition's first record at or after its time.
func (c *cluster) listOffsets(ctx context.Context, step string, times map[partition]int64) map[partition]listed {
	if len(times) == 0 {
		return nil
	}
	byTopic := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for p, ms := range times {
		ask := kmsg.NewListOffsetsRequestTopicPartition()
		ask.Partition, ask.Timestamp = p.index, ms
		byTopic[p.topic] = append(byTopic[p.topic], ask)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	for name, partitions := range byTopic {
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: name, Partitions: partitions})
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	offsets := map[partition]listed{}
	for _, shard := range c.client.RequestSharded(ctx, request) {
		if c.note(ctx, step, shard.Err) {
			continue
		}
		for _, t := range shard.Resp.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range t.Partitions {
				if !c.note(ctx, step, kerr.ErrorForCode(p.ErrorCode), "topic", t.Topic, "partition", p.Partition) {
					offsets[partition{t.Topic, p.Partition}] = listed{p.Offset >= 0, uint64(max(p.Offset, 0)), p.Timestamp}
				}
			}
		}
	}
	return offsets
}

package broker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/commitaudit/commitaudit/schema"
)

// stepTimeout is per step, so that a hung broker leaves time to ask the others.
const stepTimeout = 10 * time.Second

// cluster asks Kafka in batches. It notes what fails and returns the rest, and
// so bypasses kadm, which drops a whole answer if one topic or group is denied.
type cluster struct {
	client  *kgo.Client
	options []kgo.Opt
	*problems
	// id and brokers are from the latest metadata.
	id      string
	brokers []int32
}

func newCluster(cfg Config) (*cluster, error) {
	// From version 10 offsets come by topic id, which has no name once the topic is deleted.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 9)
	options := slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(cfg.Brokers...),
		kgo.ClientID("commitaudit"),
		kgo.MaxVersions(versions),
		kgo.DisableClientMetrics(),
		// The next pass is the real retry: one sick partition must not hold up the others.
		kgo.RequestRetries(1),
	}, cfg.Client)
	client, err := kgo.NewClient(options...)
	log := cmp.Or(cfg.Log, slog.Default()).With("cluster", cfg.Name)
	return &cluster{client: client, options: options, problems: &problems{log, map[string]*problem{}}}, err
}

type partition struct {
	topic string
	index int32
}

func partitionOf(stream schema.Stream) partition { return partition{stream.Topic, stream.Partition} }

// ask sends a request to each broker that it concerns, and reports whether all of them answered.
func ask[R kmsg.Response](ctx context.Context, c *cluster, s step, request kmsg.Request) (answers []R, whole bool) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	shards := c.client.RequestSharded(ctx, request)
	for _, shard := range shards {
		if shard.Err == nil {
			answers = append(answers, shard.Resp.(R))
			continue
		}
		for _, resource := range resourcesOf(shard.Req) {
			c.note(ctx, s, resource, shard.Err)
		}
	}
	return answers, len(answers) == len(shards)
}

// resourcesOf names the topics of a request whose leaders could not be found, which may be for lack of an ACL.
func resourcesOf(request kmsg.Request) []string {
	offsets, ok := request.(*kmsg.ListOffsetsRequest)
	if !ok {
		return []string{""}
	}
	var names []string
	for _, t := range offsets.Topics {
		names = append(names, t.Topic)
	}
	return names
}

// description has no leaders for a topic that does not exist.
type description struct {
	id      [16]byte
	leaders map[int32]leader
}

type leader struct{ broker, epoch int32 }

// describe leaves out the topics that are denied or in doubt.
func (c *cluster) describe(ctx context.Context, names []string) map[string]description {
	metadata, err := c.metadata(ctx, names)
	if c.note(ctx, describeTopics, "", err) {
		return nil
	}
	if metadata.ClusterID != nil {
		c.id = *metadata.ClusterID
	}
	c.brokers = nil
	for _, broker := range metadata.Brokers {
		c.brokers = append(c.brokers, broker.NodeID)
	}
	topics := map[string]description{}
	for _, t := range metadata.Topics {
		err := kerr.ErrorForCode(t.ErrorCode)
		if t.Topic != nil && (errors.Is(err, kerr.UnknownTopicOrPartition) || !c.note(ctx, describeTopics, *t.Topic, err)) {
			topics[*t.Topic] = descriptionOf(t)
		}
	}
	return topics
}

func descriptionOf(t kmsg.MetadataResponseTopic) description {
	leaders := map[int32]leader{}
	for _, p := range t.Partitions {
		leaders[p.Partition] = leader{p.Leader, p.LeaderEpoch}
	}
	return description{t.TopicID, leaders}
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
	firstStamped = 0
)

// The isolation levels.
const (
	readUncommitted int8 = 0
	readCommitted   int8 = 1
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
func (c *cluster) listOffsets(ctx context.Context, s step, isolation int8, times map[partition]int64) map[partition]listed {
	if len(times) == 0 {
		return nil
	}
	byTopic := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for p, ms := range times {
		asked := kmsg.NewListOffsetsRequestTopicPartition()
		asked.Partition, asked.Timestamp = p.index, ms
		byTopic[p.topic] = append(byTopic[p.topic], asked)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = isolation
	for name, partitions := range byTopic {
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: name, Partitions: partitions})
	}
	offsets := make(map[partition]listed, len(times))
	answers, _ := ask[*kmsg.ListOffsetsResponse](ctx, c, s, request)
	for _, answer := range answers {
		for _, t := range answer.Topics {
			for _, p := range t.Partitions {
				if !c.note(ctx, s, t.Topic, kerr.ErrorForCode(p.ErrorCode)) {
					offsets[partition{t.Topic, p.Partition}] = listed{p.Offset >= 0, uint64(max(p.Offset, 0)), p.Timestamp}
				}
			}
		}
	}
	return offsets
}

package broker

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	configPolicy           = "cleanup.policy"
	configMs               = "retention.ms"
	configBytes            = "retention.bytes"
	configCompactionLag    = "min.compaction.lag.ms"
	configOffsetsRetention = "offsets.retention.minutes"

	// forever is longer than any real retention, and short enough to add to a time.
	forever = 100 * 365 * 24 * time.Hour
)

// readSettings keeps earlier settings through a failure, unless it is a refusal.
func (w *Watcher) readSettings(ctx context.Context) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for name, t := range w.described {
		if len(t.leaders) > 0 {
			request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
				ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name,
				ConfigNames: []string{configPolicy, configMs, configBytes, configCompactionLag},
			})
		}
	}
	if brokers := w.kafka.brokers; len(brokers) > 0 {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(int(slices.Min(brokers))),
			ConfigNames: []string{configOffsetsRetention},
		})
	}
	if len(request.Resources) == 0 {
		return
	}
	answers, _ := ask[*kmsg.DescribeConfigsResponse](ctx, w.kafka, readSettings, request)
	for _, answer := range answers {
		for _, resource := range answer.Resources {
			err := kerr.ErrorForCode(resource.ErrorCode)
			if w.kafka.note(ctx, readSettings, resource.ResourceName, err) && !denied(err) {
				continue
			}
			values := map[string]string{}
			for _, config := range resource.Configs {
				if config.Value != nil {
					values[config.Name] = *config.Value
				}
			}
			if resource.ResourceType == kmsg.ConfigResourceTypeBroker {
				// A service that hides the setting leaves it unknown.
				minutes, _ := strconv.ParseInt(values[configOffsetsRetention], 10, 64)
				w.offsetsRetention = time.Duration(min(max(minutes, 0), int64(forever/time.Minute))) * time.Minute
			} else if t := w.topics[resource.ResourceName]; t != nil {
				t.settings = nil
				if err == nil {
					t.settings, err = parseSettings(values)
					w.kafka.note(ctx, readSettings, resource.ResourceName, err)
				}
			}
		}
	}
}

func parseSettings(values map[string]string) (*schema.TopicSettings, error) {
	policy, ok := values[configPolicy]
	if !ok {
		return nil, errors.New("the answer has no " + configPolicy)
	}
	policies := strings.Split(strings.ReplaceAll(policy, " ", ""), ",")
	settings := &schema.TopicSettings{Retention: -1, RetentionBytes: -1, Compacted: slices.Contains(policies, "compact")}
	if settings.Compacted {
		// Without the setting, no record is safe.
		lag, _ := strconv.ParseInt(values[configCompactionLag], 10, 64)
		settings.CompactionLag = time.Duration(min(lag, forever.Milliseconds())) * time.Millisecond
	}
	if !slices.Contains(policies, "delete") {
		return settings, nil
	}
	ms, msErr := strconv.ParseInt(values[configMs], 10, 64)
	bytes, bytesErr := strconv.ParseInt(values[configBytes], 10, 64)
	if err := errors.Join(msErr, bytesErr); err != nil {
		return nil, err
	}
	// Kafka takes any negative limit for none.
	if 0 <= ms && ms < forever.Milliseconds() {
		settings.Retention = time.Duration(ms) * time.Millisecond
	}
	settings.RetentionBytes = max(bytes, -1)
	return settings, nil
}

// readSizes asks the leaders of the logs that have a size limit.
func (w *Watcher) readSizes(ctx context.Context) {
	byLeader := map[int32]map[string][]int32{}
	for p, log := range w.logs {
		if settings := w.topics[p.topic].settings; settings == nil || settings.RetentionBytes < 0 {
			log.bytes = 0
		} else if log.current {
			broker := w.described[p.topic].leaders[p.index].broker
			if byLeader[broker] == nil {
				byLeader[broker] = map[string][]int32{}
			}
			byLeader[broker][p.topic] = append(byLeader[broker][p.topic], p.index)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	for broker, topics := range byLeader {
		request := kmsg.NewPtrDescribeLogDirsRequest()
		for name, partitions := range topics {
			request.Topics = append(request.Topics, kmsg.DescribeLogDirsRequestTopic{Topic: name, Partitions: partitions})
		}
		answer, err := request.RequestWith(ctx, w.kafka.client.Broker(int(broker)))
		if w.kafka.note(ctx, readSizes, "", err) || w.kafka.note(ctx, readSizes, "", kerr.ErrorForCode(answer.ErrorCode)) {
			continue
		}
		for _, dir := range answer.Dirs {
			for _, t := range dir.Topics {
				for _, p := range t.Partitions {
					if log := w.logs[partition{t.Topic, p.Partition}]; log != nil && !p.IsFuture {
						log.bytes = p.Size
					}
				}
			}
		}
	}
}

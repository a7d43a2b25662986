package broker

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	configPolicy = "cleanup.policy"
	configMs     = "retention.ms"
	configBytes  = "retention.bytes"
)

// retention holds a topic's limits, each -1 if it deletes nothing.
type retention struct{ ms, bytes int64 }

// updateRetentions keeps a topic's earlier settings while they cannot be read.
func (w *Watcher) updateRetentions(ctx context.Context) {
	names := w.topicNames()
	fresh := w.kafka.retentions(ctx, names)
	for _, name := range names {
		_, read := fresh[name]
		if earlier, known := w.retentions[name]; known && !read {
			fresh[name] = earlier
		}
	}
	w.retentions = fresh
}

func (c *cluster) retentions(ctx context.Context, topics []string) map[string]retention {
	const step = "read retention settings, without which a topic is not sampled"
	retentions := map[string]retention{}
	if len(topics) == 0 {
		return retentions
	}
	request := kmsg.NewPtrDescribeConfigsRequest()
	for _, name := range topics {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic,
			ResourceName: name,
			ConfigNames:  []string{configPolicy, configMs, configBytes},
		})
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	response, err := request.RequestWith(ctx, c.client)
	if c.note(ctx, step, err) {
		return retentions
	}
	for _, resource := range response.Resources {
		if c.note(ctx, step, kerr.ErrorForCode(resource.ErrorCode), "topic", resource.ResourceName) {
			continue
		}
		if kept, err := parseRetention(resource.Configs); !c.note(ctx, step, err, "topic", resource.ResourceName) {
			retentions[resource.ResourceName] = kept
		}
	}
	return retentions
}

func parseRetention(configs []kmsg.DescribeConfigsResponseResourceConfig) (retention, error) {
	values := map[string]string{}
	for _, config := range configs {
		if config.Value != nil {
			values[config.Name] = *config.Value
		}
	}
	policy, ok := values[configPolicy]
	if !ok {
		return retention{}, errors.New("the answer has no " + configPolicy)
	}
	if !slices.Contains(strings.Split(strings.ReplaceAll(policy, " ", ""), ","), "delete") {
		return retention{-1, -1}, nil
	}
	ms, msErr := strconv.ParseInt(values[configMs], 10, 64)
	bytes, bytesErr := strconv.ParseInt(values[configBytes], 10, 64)
	// Kafka takes any negative limit for none.
	return retention{max(ms, -1), max(bytes, -1)}, errors.Join(msErr, bytesErr)
}

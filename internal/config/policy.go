package config

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/gobwas/glob"
	"go.yaml.in/yaml/v3"

	"github.com/commitaudit/commitaudit/schema"
)

// selector picks the groups or topics that a rule is for. An empty cluster is every cluster.
type selector struct {
	match   []*glob.Pattern
	cluster string
}

func (s *selector) picks(cluster, name string) bool {
	return (s.cluster == "" || s.cluster == cluster) && matchesAny(s.match, name)
}

// groupRule has nil for what it does not set.
type groupRule struct {
	selector
	atMostOnce, idempotentSink, externalCheckpoints *bool
	deadLetterTopic, isolation, resetPolicy         *string
	grace, stallAfter, sinkMemory, retryDeadline    *time.Duration
	retryBudget                                     *int
	replays                                         []replayRule
}

type replayRule struct {
	schema.Replay
	topic     *glob.Pattern
	partition *uint64
}

type topicRule struct {
	selector
	sourceHistory *time.Duration
}

// Policy applies every rule that matches, in the file's order. Later values
// override earlier ones, and replays add up. It allocates only for replays.
func (f *File) Policy(stream schema.Stream) (p schema.Policy) {
	cluster := f.ClusterName(stream.Cluster)
	for i := range f.groups {
		if rule := &f.groups[i]; rule.picks(cluster, stream.Group) {
			rule.apply(&p, stream)
		}
	}
	for i := range f.topics {
		if rule := &f.topics[i]; rule.picks(cluster, stream.Topic) {
			override(&p.SourceHistory, rule.sourceHistory)
		}
	}
	return p
}

func (r *groupRule) apply(p *schema.Policy, stream schema.Stream) {
	override(&p.AtMostOnce, r.atMostOnce)
	override(&p.IdempotentSink, r.idempotentSink)
	override(&p.ExternalCheckpoints, r.externalCheckpoints)
	override(&p.DeadLetterTopic, r.deadLetterTopic)
	override(&p.Isolation, r.isolation)
	override(&p.ResetPolicy, r.resetPolicy)
	override(&p.Grace, r.grace)
	override(&p.StallAfter, r.stallAfter)
	override(&p.SinkMemory, r.sinkMemory)
	override(&p.RetryBudget, r.retryBudget)
	override(&p.RetryDeadline, r.retryDeadline)
	for _, replay := range r.replays {
		if replay.topic.Match(stream.Topic) && (replay.partition == nil || *replay.partition == uint64(stream.Partition)) {
			p.Replays = append(p.Replays, replay.Replay)
		}
	}
}

func override[T any](value, with *T) {
	if with != nil {
		*value = *with
	}
}

func (f *File) addGroup(node *yaml.Node) error {
	var r groupRule
	err := f.readRule(node, &r.selector, fields{
		"at-most-once":         optional(&r.atMostOnce, boolean),
		"idempotent-sink":      optional(&r.idempotentSink, boolean),
		"external-checkpoints": optional(&r.externalCheckpoints, boolean),
		"dead-letter-topic":    optional(&r.deadLetterTopic, text),
		"isolation":            optional(&r.isolation, oneOf(schema.ReadCommitted, schema.ReadUncommitted)),
		"reset-policy":         optional(&r.resetPolicy, oneOf(schema.ResetEarliest, schema.ResetLatest, schema.ResetNone)),
		"grace":                optional(&r.grace, duration),
		"stall-after":          optional(&r.stallAfter, duration),
		"sink-memory":          optional(&r.sinkMemory, duration),
		"retry-budget":         optional(&r.retryBudget, attempts),
		"retry-deadline":       optional(&r.retryDeadline, duration),
		"replays":              each(r.addReplay),
	})
	f.groups = append(f.groups, r)
	return err
}

func (f *File) addTopic(node *yaml.Node) error {
	var r topicRule
	err := f.readRule(node, &r.selector, fields{"source-history": optional(&r.sourceHistory, duration)})
	f.topics = append(f.topics, r)
	return err
}

func (f *File) readRule(node *yaml.Node, s *selector, keys fields, required ...string) error {
	keys["match"], keys["cluster"] = several(&s.match, pattern), one(&s.cluster, f.knownCluster)
	return keys.read(node, append(required, "match")...)
}

// knownCluster catches a misspelled name. A file that lists no clusters has nothing to check it against.
func (f *File) knownCluster(name string) (string, error) {
	if len(f.clusters) > 0 && f.cluster(name) == nil && name != schema.DefaultCluster {
		return "", fmt.Errorf("%q is not listed under clusters", name)
	}
	return f.ClusterName(name), nil
}

func (r *groupRule) addReplay(node *yaml.Node) error {
	replay := replayRule{Replay: schema.Replay{Offsets: schema.Range{End: schema.MaxEnd}}}
	err := fields{
		"topic":     one(&replay.topic, pattern),
		"partition": optional(&replay.partition, upTo(math.MaxInt32)),
		"start":     one(&replay.Offsets.Start, upTo(schema.MaxEnd-1)),
		"end":       one(&replay.Offsets.End, upTo(schema.MaxEnd)),
		"from":      one(&replay.From, ParseTime),
		"until":     one(&replay.Until, ParseTime),
	}.read(node, "topic")
	switch {
	case err != nil:
		return err
	case replay.Offsets.Empty():
		return errors.New("end must be above start: it is one past the last offset")
	case !replay.Until.IsZero() && !replay.Until.After(replay.From):
		return errors.New("until must be after from")
	}
	r.replays = append(r.replays, replay)
	return nil
}

func attempts(text string) (int, error) {
	n, err := upTo(math.MaxInt32)(text)
	if err == nil && n == 0 {
		err = errors.New("a record takes at least 1 attempt")
	}
	return int(n), err
}

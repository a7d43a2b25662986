package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/collector"
	"github.com/commitaudit/commitaudit/collector/broker"
	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/internal/health"
	"github.com/commitaudit/commitaudit/schema"
)

// Cluster is the answer of a cluster that was asked.
type Cluster struct {
	Name string
	// Watches is its choice of streams.
	Watches func(group, topic string) bool
	broker.Inspection
	Unreachable error
}

func (f Facts) clusterChecks() (checks []Check) {
	add := func(cluster, healthy string, problems []string) {
		subject := "Cluster " + cluster
		if len(problems) == 0 {
			checks = append(checks, Check{subject, Advice{Status: OK, Detail: healthy}})
		}
		for _, problem := range problems {
			advice := Advice{Status: Fix, Detail: "The watcher " + problem + "."}
			if _, acl, denied := strings.Cut(problem, "missing ACL: "); denied {
				advice.Next = "Allow " + acl + "."
				// Some hosted services offer no such ACL, and the watcher polls instead.
				if strings.HasSuffix(acl, `"__consumer_offsets"`) {
					advice.Status = Note
				}
			}
			checks = append(checks, Check{subject, advice})
		}
	}
	for _, c := range f.Clusters {
		if c.Unreachable == nil {
			add(c.Name, "It answers, and refuses none of the watcher's reads.", c.Problems)
		} else {
			checks = append(checks, Check{"Cluster " + c.Name, Advice{Fix, fmt.Sprintf("Cannot %v.", c.Unreachable),
				"Check --brokers, and the cluster's tls and sasl in the configuration file."}})
		}
	}
	for _, w := range f.WatchReports {
		asked := slices.ContainsFunc(f.Clusters, func(c Cluster) bool { return c.Name == w.Cluster })
		if !asked && f.Store != nil && f.Store.Analyzing && f.Now.Sub(time.Unix(0, w.At)) < health.WatcherSilence {
			add(w.Cluster, fmt.Sprintf("It was last watched %s ago.", f.Now.Sub(time.Unix(0, w.At)).Round(time.Second)), w.Problems)
		}
	}
	return checks
}

// brokers is all that is known of the clusters, by their names.
type brokers struct {
	names *collector.Names
	// watchedAt is when a watcher last spoke.
	watchedAt map[string]time.Time
	asked     map[string]Cluster
	groups    map[clusterTopic][]string
}

type clusterTopic struct{ cluster, topic string }

func (f Facts) brokers() brokers {
	b := brokers{f.Names, map[string]time.Time{}, map[string]Cluster{}, map[clusterTopic][]string{}}
	for _, w := range f.WatchReports {
		b.watchedAt[w.Cluster] = time.Unix(0, w.At)
	}
	for _, stream := range f.Committing {
		key := clusterTopic{stream.Cluster, stream.Topic}
		b.groups[key] = append(b.groups[key], stream.Group)
	}
	for _, c := range f.Clusters {
		if c.Unreachable == nil {
			b.asked[c.Name] = c
		}
		for topic, groups := range c.Groups {
			key := clusterTopic{c.Name, topic}
			b.groups[key] = append(b.groups[key], groups...)
		}
	}
	for key, groups := range b.groups {
		b.groups[key] = slices.Compact(slices.Sorted(slices.Values(groups)))
	}
	return b
}

// watched reports whether the cluster's commits were being stored at that time.
func (b brokers) watched(cluster string, at time.Time) bool {
	spoke, known := b.watchedAt[cluster]
	return known && at.Sub(spoke) < health.WatcherSilence
}

// streamOf names a reading as the analysis would.
func streamOf(service string, r otlp.Reading, names *collector.Names) schema.Stream {
	chunks := []schema.Chunk{{Instance: schema.Instance{Service: service}, Stream: schema.Stream{Cluster: r.Cluster, Group: cmp.Or(r.Group, service), Topic: r.Topic}}}
	names.Apply(schema.Batch{Chunks: chunks})
	return chunks[0].Stream
}

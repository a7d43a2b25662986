package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/commitaudit/commitaudit/internal/render"
)

var (
	storeUp      = define("store_up", "Whether the store could be read. At 0, every series that comes from it is left out.")
	shardUp      = define("shard_up", "Whether the shard answers this process. A store that is not sharded is shard 1.", "shard")
	analyzedTo   = define("analysis_timestamp_seconds", "The time up to which evidence has been judged, by any process. 0 if none has.")
	openFindings = define("open_findings", "Open findings in all groups.", "severity")
	acknowledged = define("acknowledged_findings", "Findings on which a person has decided.")
	groups       = define("groups", "Consumer groups that the store knows.")
	foldedGroups = define("folded_groups", "Groups beyond the cap on labels, which share the label "+Others+".")

	groupFindings   = define("group_open_findings", "Open findings.", "cluster", "group", "kind", "severity")
	groupAffected   = define("group_affected_records", "Records that the open findings name.", "cluster", "group", "kind")
	groupLag        = define("group_lag_records", "Offsets that the group could read now. Absent where unknown.", "cluster", "group")
	groupLagSeconds = define("group_lag_seconds", "Age of the oldest record that waits. Absent where unknown.", "cluster", "group")
	groupMargin     = define("group_replay_margin_seconds", "Least time left to replay an owed record; 0 once expired. Absent if no known clock runs.", "cluster", "group", "reason")
	groupOwed       = define("group_owed_records", "Records that are still to be processed.", "cluster", "group", "reason")
	groupPartitions = define("group_partitions", "Partitions, by how much of them the evidence shows.", "cluster", "group", "coverage")

	clusterWatched  = define("cluster_watched", "Whether the brokers have been sampled lately.", "cluster")
	clusterProblems = define("cluster_problems", "Things that the broker watcher could not read.", "cluster")

	spansTotal           = define("spans_total", "Spans that this process has received.", "result")
	refusedTotal         = define("refused_requests_total", "OTLP requests that this process has not acknowledged.", "reason")
	notifierUp           = define("notifier_up", "Whether this process is the one that sends alerts and reports.")
	notifications        = define("notifications_total", "Messages sent, attempts failed and messages given up by this process.", "receiver", "result")
	notificationsWaiting = define("notifications_waiting", "Messages that are yet to be delivered.", "receiver")
)

type metric struct {
	desc   *prometheus.Desc
	kind   prometheus.ValueType
	labels int
}

func define(name, help string, labels ...string) *metric {
	m := &metric{prometheus.NewDesc("commitaudit_"+name, help, labels, nil), prometheus.GaugeValue, len(labels)}
	if strings.HasSuffix(name, "_total") {
		m.kind = prometheus.CounterValue
	}
	return m
}

type series struct {
	*metric
	values [4]string
}

// samples merges what falls on one series, as folded groups and shortened names do.
type samples map[series]float64

func (m *metric) with(values []string) series {
	s := series{metric: m}
	for i, value := range values {
		s.values[i] = render.Clip(value, render.NameLength)
	}
	return s
}

func (s samples) add(m *metric, value float64, labels ...string) { s[m.with(labels)] += value }

func (s samples) most(m *metric, value float64, labels ...string) {
	key := m.with(labels)
	s[key] = max(s[key], value)
}

func (s samples) least(m *metric, value float64, labels ...string) {
	key := m.with(labels)
	if known, has := s[key]; !has || value < known {
		s[key] = value
	}
}

func (s samples) emit(out chan<- prometheus.Metric) {
	for one, value := range s {
		out <- prometheus.MustNewConstMetric(one.desc, one.kind, value, one.values[:one.labels]...)
	}
}

package main

import (
	"encoding/csv"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// sampled is a live group's commit on partition 0 of orders, a topic that deletes nothing.
func sampled(group string, at time.Time, committed, end uint64) schema.Sample {
	return schema.Sample{
		Stream: schema.Stream{Cluster: schema.DefaultCluster, Group: group, Topic: "orders"}, At: at.UnixNano(),
		Committed: committed, LogEnd: end, LastStable: end, Members: schema.Subscribed,
		Settings: &schema.TopicSettings{Retention: -1, RetentionBytes: -1},
	}
}

// waiting is sampled, with the record at the commit known to have been written at some time.
func waiting(group string, at time.Time, committed, end uint64, written time.Time) schema.Sample {
	s := sampled(group, at, committed, end)
	s.Probed, s.NextRecord, s.OldestAt = true, committed, written.UnixNano()
	return s
}

// observed is the part of a file that holds these samples, and the watcher's word at the time of the last.
func (u user) observed(samples ...schema.Sample) string {
	u.t.Helper()
	var file strings.Builder
	report := schema.WatchReport{Cluster: schema.DefaultCluster, At: samples[len(samples)-1].At, SeesEveryCommit: true, OffsetsRetention: 7 * 24 * time.Hour}
	must.Succeed(u.t, otlp.NewFileWriter(&file).Write(schema.Batch{Samples: samples, WatchReports: []schema.WatchReport{report}}))
	return file.String()
}

// rows gives a command's CSV with its cells between bars, and without the header.
func (u user) rows(args ...string) string {
	u.t.Helper()
	table, err := csv.NewReader(strings.NewReader(u.ok(append(args, "--format", "csv")...))).ReadAll()
	must.Succeed(u.t, err)
	var lines []string
	for _, row := range table[1:] {
		lines = append(lines, strings.Join(row, "|"))
	}
	return strings.Join(lines, "\n")
}

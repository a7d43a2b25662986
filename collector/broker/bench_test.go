package broker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

const (
	benchGroups, benchTopics, benchPartitions = 2000, 200, 25
	// benchMembers of the groups have a member.
	benchMembers = 200
	benchBrokers = "COMMITAUDIT_BENCH_BROKERS"
)

// BenchmarkPass watches 2,000 groups and 50,000 group-partitions on real Kafka. Before each
// timed pass, every one of them commits anew and every log grows. Run it with -benchtime=5x.
func BenchmarkPass(b *testing.B) {
	brokers := kafkatest.Dedicated(b, kafkatest.Options{HeapMB: 2048, Properties: []string{
		"offsets.topic.num.partitions=50", "log.retention.check.interval.ms=300000", "group.coordinator.threads=2",
	}}).Brokers()
	client := kafkatest.Client(b, brokers)
	var topics []string
	for range benchTopics {
		topics = append(topics, kafkatest.CreateTopic(b, client, benchPartitions, nil))
	}
	members := make([]*kgo.Client, benchGroups)
	for g := range benchMembers {
		var assigned atomic.Bool
		members[g] = kafkatest.Client(b, brokers, kgo.ConsumerGroup(fmt.Sprint("group-", g)), kgo.ConsumeTopics(topics[g%benchTopics]),
			kgo.DisableAutoCommit(), kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { assigned.Store(true) }))
		members[g].PauseFetchTopics(topics[g%benchTopics])
		kafkatest.Eventually(b, "an assignment", assigned.Load)
	}
	work := func() {
		var records []*kgo.Record
		for i := range benchTopics * benchPartitions {
			records = append(records, &kgo.Record{Topic: topics[i%benchTopics], Partition: int32(i / benchTopics)})
		}
		var commits errgroup.Group
		commits.SetLimit(32)
		must.Succeed(b, client.ProduceSync(b.Context(), records...).FirstErr())
		for g, member := range members {
			var read []*kgo.Record
			var offsets kadm.Offsets
			for i := g % benchTopics; i < len(records); i += benchTopics {
				read = append(read, records[i])
				offsets.AddOffset(records[i].Topic, records[i].Partition, records[i].Offset+1, records[i].LeaderEpoch)
			}
			commits.Go(func() error {
				if member != nil {
					return member.CommitRecords(b.Context(), read...)
				}
				return kadm.NewClient(client).CommitAllOffsets(b.Context(), fmt.Sprint("group-", g), offsets)
			})
		}
		must.Succeed(b, commits.Wait())
	}
	work()

	// The watcher has a process of its own, so that the memory is its alone.
	child := exec.CommandContext(b.Context(), os.Args[0], "-test.run=^TestBenchmarkedWatcher$")
	child.Env, child.Stderr = append(os.Environ(), benchBrokers+"="+brokers[0]), os.Stderr
	orders, inErr := child.StdinPipe()
	reports, outErr := child.StdoutPipe()
	must.Succeed(b, errors.Join(inErr, outErr, child.Start()))
	var peakKB int
	pass := func() (took time.Duration, rows int) {
		fmt.Fprintln(orders)
		if _, err := fmt.Fscanln(reports, &took, &rows, &peakKB); err != nil {
			b.Fatal(err)
		}
		return took, rows
	}
	first, rows := pass()
	// The next few date the commits that were there already.
	for range 5 {
		time.Sleep(defaultInterval)
		pass()
	}
	var slowest, idle time.Duration
	for b.Loop() {
		b.StopTimer()
		work()
		b.StartTimer()
		took, busyRows := pass()
		slowest, rows = max(slowest, took), min(rows, busyRows)
	}
	if rows < benchGroups*benchPartitions {
		b.Fatalf("a pass gave only %d rows", rows)
	}
	idleRows := 0
	for range 12 {
		time.Sleep(defaultInterval)
		took, rows := pass()
		idle, idleRows = max(idle, took), idleRows+rows
	}
	must.Succeed(b, errors.Join(orders.Close(), child.Wait()))
	b.ReportMetric(first.Seconds(), "s/first-pass")
	b.ReportMetric(slowest.Seconds(), "s/slowest-busy-pass")
	b.ReportMetric(idle.Seconds(), "s/slowest-idle-pass")
	b.ReportMetric(float64(idleRows), "rows/idle-minute")
	b.ReportMetric(float64(peakKB)*1024/1e6, "MB-peak-RSS")
}

// TestBenchmarkedWatcher makes a pass for each line on its stdin, and prints its time, its rows and the peak RSS.
func TestBenchmarkedWatcher(t *testing.T) {
	if os.Getenv(benchBrokers) == "" {
		t.Skip("runs only as a child of BenchmarkPass")
	}
	w, err := New(Config{Brokers: []string{os.Getenv(benchBrokers)}})
	must.Succeed(t, err)
	defer w.Close()
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		began, rows := time.Now(), 0
		w.pass(t.Context(), sinkFunc(func(batch schema.Batch) error {
			rows = len(batch.Samples) + len(batch.WatchReports) + len(batch.Chunks) + len(batch.Stamps)
			return nil
		}))
		took := time.Since(began)
		status, err := os.ReadFile("/proc/self/status")
		if err != nil || !w.feed.running() {
			t.Fatalf("the benchmark needs Linux and the commit feed: %v", err)
		}
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		fmt.Println(int64(took), rows, strings.Fields(peak)[0])
	}
}

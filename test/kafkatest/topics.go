package kafkatest

import (
	"context"
	"crypto/rand"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/test/must"
)

// patience bounds each wait.
const patience = 3 * time.Minute

// Name returns a topic or group name that no other test uses.
func Name(prefix string) string { return prefix + "-" + rand.Text()[:10] }

// Client returns a client that is closed with the test. It produces each record
// to the partition that the record names. The brokers may be real or fake.
func Client(t testing.TB, brokers []string, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(brokers...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.RequestTimeoutOverhead(time.Minute),
		kgo.MetadataMinAge(50 * time.Millisecond),
	}, opts...)...)
	must.Succeed(t, err)
	t.Cleanup(client.Close)
	return client
}

// CreateTopic creates a topic with a new name, and returns once every partition has a leader.
func CreateTopic(t testing.TB, client *kgo.Client, partitions int32, configs map[string]string) string {
	t.Helper()
	topic := Name("topic")
	CreateNamedTopic(t, client, topic, partitions, configs)
	return topic
}

// CreateNamedTopic is CreateTopic for a name that the test chooses.
func CreateNamedTopic(t testing.TB, client *kgo.Client, topic string, partitions int32, configs map[string]string) {
	t.Helper()
	admin := kadm.NewClient(client)
	values := map[string]*string{}
	for key, value := range configs {
		values[key] = &value
	}
	if _, err := admin.CreateTopic(t.Context(), partitions, 1, values, topic); err != nil {
		t.Fatalf("create %s: %v", topic, err)
	}
	Eventually(t, "leaders for "+topic, func() bool {
		ends, err := admin.ListEndOffsets(t.Context(), topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == int(partitions)
	})
}

// Produce appends n records to a partition. Their keys and values count from 0.
func Produce(t testing.TB, client *kgo.Client, topic string, partition int32, n int) {
	t.Helper()
	ProduceAt(t, client, topic, partition, n, time.Now())
}

// ProduceAt is Produce with the records' timestamp.
func ProduceAt(t testing.TB, client *kgo.Client, topic string, partition int32, n int, at time.Time) {
	t.Helper()
	records := make([]*kgo.Record, n)
	for i := range records {
		text := []byte(strconv.Itoa(i))
		records[i] = &kgo.Record{Topic: topic, Partition: partition, Key: text, Value: text, Timestamp: at}
	}
	must.Succeed(t, client.ProduceSync(t.Context(), records...).FirstErr())
}

type poller interface {
	PollRecords(context.Context, int) kgo.Fetches
}

// Poll returns the next n records that a client, audited or not, is handed.
func Poll(t testing.TB, client poller, n int) (records []*kgo.Record) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for len(records) < n {
		fetches := client.PollRecords(ctx, n-len(records))
		must.Succeed(t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// Committed returns what a read_committed consumer finds in partition 0, up to a record that it appends itself.
func Committed(t testing.TB, brokers []string, topic string) (records []*kgo.Record) {
	t.Helper()
	client := Client(t, brokers, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond))
	defer client.Close()
	end := &kgo.Record{Topic: topic}
	must.Succeed(t, client.ProduceSync(t.Context(), end).FirstErr())
	for r := Poll(t, client, 1)[0]; r.Offset < end.Offset; r = Poll(t, client, 1)[0] {
		records = append(records, r)
	}
	return records
}

// Eventually polls until done reports true, and fails the test if that takes too long.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

package kafkatest

import (
	"crypto/rand"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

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
	if err != nil {
		t.Fatalf("create a Kafka client: %v", err)
	}
	t.Cleanup(client.Close)
	return client
}

// CreateTopic creates a topic with a new name, and returns once every partition has a leader.
func CreateTopic(t testing.TB, client *kgo.Client, partitions int32, configs map[string]string) string {
	t.Helper()
	admin, topic := kadm.NewClient(client), Name("topic")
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
	return topic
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
	if err := client.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatalf("produce to %s: %v", topic, err)
	}
}

// Eventually polls until done reports true, and fails the test after three minutes.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

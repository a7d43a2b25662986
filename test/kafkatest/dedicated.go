package kafkatest

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/commitaudit/commitaudit/test/must"
)

// The SASL PLAIN account of a broker with an authorizer. It starts without any ACL.
const (
	User     = "auditor"
	Password = "auditor-secret"
)

// Options set a dedicated broker apart from the shared one.
type Options struct {
	// Authorizer turns ACLs on, and adds a SASL listener for User.
	Authorizer bool
	// HeapMB is for a broker that needs more than the usual 384.
	HeapMB int
	// Properties are lines of server.properties, which replace the usual ones.
	Properties []string
}

// ShortOffsetsRetention makes offsets expire as soon as Kafka allows: after a minute.
var ShortOffsetsRetention = []string{"offsets.retention.minutes=1", "offsets.retention.check.interval.ms=250"}

// Dedicated starts a broker that ends with the test. It skips or fails as Brokers does.
func Dedicated(t testing.TB, options Options) *Broker {
	t.Helper()
	requireTools(t)
	ctx, cancel := context.WithTimeout(t.Context(), startTimeout)
	defer cancel()
	b, err := start(ctx, options)
	if err != nil {
		t.Fatalf("start Kafka: %v", err)
	}
	t.Cleanup(func() {
		b.logIfFailed(t)
		b.stop()
	})
	return b
}

// Brokers is the address at which everything is allowed.
func (b *Broker) Brokers() []string { return []string{b.address} }

// SASLBrokers is the address for User.
func (b *Broker) SASLBrokers() []string { return []string{b.saslAddress} }

// Restart kills the broker, calls whileDown, and starts it again on the same data and address.
func (b *Broker) Restart(t testing.TB, whileDown func()) {
	t.Helper()
	b.kill()
	whileDown()
	// It cannot register while its predecessor's session lasts.
	path := filepath.Join(b.dir, "server.properties")
	config := append(must.Get(os.ReadFile(path)), "broker.session.timeout.ms=4000\nbroker.heartbeat.interval.ms=250\n"...)
	must.Succeed(t, os.WriteFile(path, config, 0o600))
	ctx, cancel := context.WithTimeout(t.Context(), startTimeout)
	defer cancel()
	if err := b.launch(ctx); err != nil {
		t.Fatalf("restart Kafka: %v", err)
	}
}

// Truncate makes a partition lose its records from an offset on, as a power cut can: it
// kills the broker, cuts the log, and starts the broker again under a new leader epoch.
// The offset must begin a batch in the partition's first segment, which must be its only one.
func (b *Broker) Truncate(t testing.TB, topic string, partition int32, from int64) {
	t.Helper()
	segment := filepath.Join(b.dir, "data", fmt.Sprintf("%s-%d", topic, partition), fmt.Sprintf("%020d.log", 0))
	b.Restart(t, func() { must.Succeed(t, cutSegment(segment, from)) })
	admin := kadm.NewClient(Client(t, b.Brokers()))
	Eventually(t, "the shorter log", func() bool {
		ends, err := admin.ListEndOffsets(t.Context(), topic)
		end, ok := ends.Lookup(topic, partition)
		return err == nil && ok && end.Err == nil && end.Offset >= from
	})
}

func cutSegment(path string, from int64) error {
	segment, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// A batch begins with its first offset and the length of the rest.
	const header = 8 + 4
	for at := 0; at+header <= len(segment); at += header + int(binary.BigEndian.Uint32(segment[at+8:])) {
		if int64(binary.BigEndian.Uint64(segment[at:])) == from {
			return os.Truncate(path, int64(at))
		}
	}
	return fmt.Errorf("no batch begins at offset %d in %s", from, path)
}

package e2e

import (
	"cmp"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// staging is an incident under way.
type staging struct {
	*scenario
	site     *site
	incident incident
	brokers  []string
	// spanCluster is how spans name the cluster.
	spanCluster string
	instances   int
	// awaitRestart returns once serve has been restarted.
	awaitRestart func()
}

func (s *site) stage(t *testing.T, i incident) *staging {
	t.Helper()
	staged := &staging{site: s, spanCluster: i.cluster}
	i.cluster = cmp.Or(i.cluster, schema.DefaultCluster)
	staged.incident, staged.brokers = i, s.brokers[i.cluster]
	staged.scenario = &scenario{t: t, serve: s.serve, group: s.nameOf(i), topic: s.nameOf(i), ends: []int64{0}, produced: set{}}
	staged.createTopic()
	return staged
}

// connect replaces the client, and with it what the client remembers of the topic.
func (s *staging) connect() {
	s.client = kafkatest.Client(s.t, s.brokers)
	s.admin = kadm.NewClient(s.client)
}

func (s *staging) createTopic() {
	s.t.Helper()
	s.connect()
	kafkatest.CreateNamedTopic(s.t, s.client, s.topic, 1, s.incident.topic)
	s.awaitEnd(0, 0)
}

func (s *staging) awaitEnd(partition int32, want int64) {
	s.t.Helper()
	rig.Await(s.t, "the end of the log", func() string {
		ends, err := s.admin.ListEndOffsets(s.t.Context(), s.topic)
		end, found := ends.Lookup(s.topic, partition)
		return rig.Unless(err == nil && found && end.Err == nil && end.Offset == want, end, err)
	})
}

// produceAged appends n records with timestamps in the past, and returns that time.
func (s *staging) produceAged(n int, age time.Duration) time.Time {
	s.t.Helper()
	at := time.Now().Add(-age).Truncate(time.Millisecond)
	s.write(s.client, n, at)
	return at
}

// begin appends n records in a transaction that it leaves open.
func (s *staging) begin(n int) *kgo.Client {
	s.t.Helper()
	producer := kafkatest.Client(s.t, s.brokers, kgo.TransactionalID(kafkatest.Name("producer")), kgo.TransactionTimeout(15*time.Minute))
	must.Succeed(s.t, producer.BeginTransaction())
	s.write(producer, n, time.Now())
	return producer
}

// transact appends n records and their marker, which has this offset.
func (s *staging) transact(n int, ending kgo.TransactionEndTry, marker int64) {
	s.t.Helper()
	must.Succeed(s.t, s.begin(n).EndTransaction(s.t.Context(), ending))
	s.awaitEnd(0, marker+1)
}

// history is a sound past: the first n records are written, processed and committed by a consumer that has left.
func (s *staging) history(n int64, options ...kgo.Opt) {
	s.t.Helper()
	s.produce(int(n))
	s.join(options...).consume(0, n-1).close()
}

// moveOffset commits from outside the group, as an operator's tool does.
func (s *staging) moveOffset(offset int64) {
	s.t.Helper()
	must.Succeed(s.t, s.admin.CommitAllOffsets(s.t.Context(), s.group, s.at(offset)))
}

func (s *staging) deleteGroup() {
	s.t.Helper()
	_, err := s.admin.DeleteGroup(s.t.Context(), s.group)
	must.Succeed(s.t, err)
}

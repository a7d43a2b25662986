package exporters

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/exporters/franzaudit"
	"github.com/commitaudit/commitaudit/exporters/internal/suite"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
)

// franzGoSession gives each poll a transaction, and aborts it if any work fails.
func franzGoSession(ctx context.Context, m suite.Member) error {
	session, err := franzaudit.NewGroupTransactSessionWith(m.Options, kgo.SeedBrokers(m.Brokers...), kgo.ConsumerGroup(m.Group), kgo.ConsumeTopics(m.Topic),
		kgo.TransactionalID(m.Group+m.Options.Instance), kgo.Balancers(kgo.RangeBalancer()), kgo.HeartbeatInterval(interval), kgo.FetchMaxWait(interval))
	if err != nil {
		return err
	}
	defer session.Close()
	for err == nil && ctx.Err() == nil {
		records := session.PollFetches(ctx).Records()
		if err := session.Begin(); err != nil {
			return err
		}
		ending := kgo.TryCommit
		for _, record := range records {
			failure := m.Work(record.Partition, record.Offset)
			session.Done(record, failure)
			ending = ending && failure == nil
		}
		_, err = session.End(context.Background(), ending)
	}
	return err
}

func TestAbortedTransactionsAreNoDuplicates(t *testing.T) {
	t.Parallel()
	r := suite.NewRig(t, kafkatest.Brokers(t), 2)
	r.Produce(5)
	var refused, overtaken, entered atomic.Bool
	// The first member aborts once, and then works on in a transaction until the second has taken over.
	stopA := r.Start("a", franzGoSession, func(_ int32, offset int64) error {
		if offset == 3 && !refused.Swap(true) {
			return context.DeadlineExceeded
		}
		for offset >= 5 && !overtaken.Load() && r.Context().Err() == nil {
			entered.Store(true)
			time.Sleep(10 * time.Millisecond)
		}
		return nil
	})
	r.AwaitCommits()
	r.Produce(5)
	kafkatest.Eventually(t, "the second transaction", entered.Load)
	stopB := r.Start("b", franzGoSession, func(int32, int64) error {
		overtaken.Store(true)
		return nil
	})
	r.AwaitCommits()
	stopB()
	stopA()

	// The first member did work on after the takeover. Its spans show that if it noticed its release before it had finished.
	r.CheckCleanExcept(func(f schema.Finding) bool {
		return f.Kind == schema.ConcurrentOwners && f.Cause == "zombie" && f.Ranges.Hull().Start >= 5
	})
	var rolledBack schema.Ranges
	for _, s := range r.Spans.Spans(schema.OperationProcess) {
		if s.Outcome == schema.RolledBack.String() {
			rolledBack = rolledBack.Union(s.Offsets)
		}
	}
	if !rolledBack.Contains(0) || !rolledBack.Contains(5) {
		t.Errorf("only %s was rolled back", rolledBack)
	}
}

package franzaudit

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

var errRefused = errors.New("refused")

// answerEndTxn plays a script in the broker's place, and then leaves it to the broker. A nil cuts the connection.
func (r *rig) answerEndTxn(script ...*kerr.Error) {
	for _, answer := range script {
		r.cluster.ControlKey(kmsg.EndTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			if answer == nil {
				return nil, errRefused, true
			}
			response := request.ResponseKind().(*kmsg.EndTxnResponse)
			response.ErrorCode = answer.Code
			return response, nil, true
		})
	}
}

func (r *rig) expectAttempts(want string) {
	r.Helper()
	var lines []string
	for _, s := range r.collector.Spans(schema.OperationProcess) {
		lines = append(lines, s.Attempt())
	}
	assert.Equal(r, want, strings.Join(lines, "; "))
}

func TestWorkAndOffsetsTakeTheTransactionsOutcome(t *testing.T) {
	const (
		committed  = "ok 0; failed 1; dead_lettered 1 forwarding copy=0"
		rolledBack = "rolled_back 0; failed 1; rolled_back 1 forwarding"
		inDoubt    = "ok 0 in_doubt; failed 1; dead_lettered 1 forwarding in_doubt copy=0"
	)
	answered := func(script ...*kerr.Error) func(*rig, *GroupTransactSession) {
		return func(r *rig, s *GroupTransactSession) {
			r.answerEndTxn(script...)
			_, _ = s.End(r.Context(), kgo.TryCommit)
		}
	}
	for name, c := range map[string]struct {
		end              func(*rig, *GroupTransactSession)
		attempts, commit string
	}{
		"committed":              {answered(), committed, "ok 2"},
		"answered when resent":   {answered(nil), committed, "ok 2"},
		"told to abort":          {answered(kerr.TransactionAbortable), rolledBack, "rolled_back 2"},
		"fenced":                 {answered(kerr.ProducerFenced), rolledBack, "rolled_back 2"},
		"fenced after no answer": {answered(nil, kerr.ProducerFenced), inDoubt, "unknown 2"},
		"an unknown error":       {answered(kerr.UnknownServerError), inDoubt, "unknown 2"},
		"aborted":                {func(r *rig, s *GroupTransactSession) { _, _ = s.End(r.Context(), kgo.TryAbort) }, rolledBack, ""},
		"never ended":            {func(*rig, *GroupTransactSession) {}, rolledBack, ""},
		"ended at the second call": {func(r *rig, s *GroupTransactSession) {
			// With a record in the buffer and no time to flush it, End fails before it sends anything.
			release := make(chan struct{})
			r.cluster.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
				r.cluster.SleepControl(func() { <-release })
				return nil, nil, false
			})
			s.Produce(r.Context(), &kgo.Record{Topic: "dead"}, nil)
			expired, cancel := context.WithCancel(r.Context())
			cancel()
			_, err := s.End(expired, kgo.TryCommit)
			assert.Error(r, err)
			close(release)
			answered()(r, s)
		}, committed, "ok 2"},
		"after a rebalance": {func(r *rig, s *GroupTransactSession) {
			_, before := s.Client().GroupMetadata()
			s.Client().ForceRebalance()
			for _, now := s.Client().GroupMetadata(); now == before; _, now = s.Client().GroupMetadata() {
				time.Sleep(5 * time.Millisecond)
			}
			if committed, err := s.End(r.Context(), kgo.TryCommit); committed || err != nil {
				r.Errorf("End returned %t, %v", committed, err)
			}
		}, rolledBack, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, []kfake.Opt{kfake.SeedTopics(1, "dead")})
			options := Options{Exporter: &r.collector, CloseTimeout: time.Minute, OnError: func(err error) { t.Error(err) }}
			s, err := NewGroupTransactSessionWith(options, append(r.connect, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.TransactionalID("t"),
				kgo.Balancers(kgo.RangeBalancer()), kgo.HeartbeatInterval(100*time.Millisecond), kgo.FetchMaxWait(50*time.Millisecond))...)
			must.Succeed(r, err)
			t.Cleanup(s.Close)
			records := r.take(s, 2)
			must.Succeed(r, s.Begin())
			s.Done(records[0], nil)
			s.Done(records[1], errRefused)
			must.Succeed(r, s.DeadLetter(t.Context(), records[1], "dead", Failure{}))
			must.Succeed(r, s.FlushEvidence(t.Context()))
			r.expectAttempts("")
			c.end(r, s)
			s.Close()

			r.collector.CheckComplete(t)
			r.expectAttempts(c.attempts)
			commits := slices.DeleteFunc(r.timeline(0), func(event string) bool { return strings.HasPrefix(event, schema.EventRelease) })
			assert.Equal(t, c.commit, strings.Join(commits, "; "))
			assert.Empty(t, r.early())
		})
	}
}

func TestAPlainClientRefusesTransactions(t *testing.T) {
	_, err := NewClient(kgo.ConsumerGroup(group), kgo.TransactionalID("t"))
	assert.ErrorContains(t, err, "NewGroupTransactSession")
}

func TestACopyThatCannotBeConfirmedIsAFailedWrite(t *testing.T) {
	r := newRig(t, 1, nil)
	client := r.audited(manual, kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite())
	records := r.take(client, 2)
	assert.ErrorIs(t, client.DeadLetter(t.Context(), records[0], topic, Failure{}), errNoAcks)
	assert.ErrorIs(t, client.Redrive(t.Context(), records[1]), errNoOrigin)
	client.Close()
	r.expectAttempts("failed 0 forwarding; failed 1 forwarding")
}

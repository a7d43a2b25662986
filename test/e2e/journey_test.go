package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/exporters/franzaudit"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// journey is the JSON of `trace`, with the copies.
type journey struct {
	Verdict string
	Origin  *schema.Record
	Steps   []struct {
		Op, Instance, Outcome string
		At, Copy              *schema.Record
	}
}

// instances lists who took the steps of one kind.
func (j journey) instances(op string) (names []string) {
	for _, step := range j.Steps {
		if step.Op == op {
			names = append(names, step.Instance)
		}
	}
	return names
}

func (s *scenario) journey(group, topic string, r record) (told journey) {
	s.t.Helper()
	s.serve.ask(s.t, &told, "trace", group, topic, fmt.Sprint(r.Partition), fmt.Sprint(r.Offset))
	return told
}

// drive starts a member that the test itself drives.
func (s *scenario) drive(audit franzaudit.Options, group string, topics ...string) *franzaudit.Client {
	s.t.Helper()
	audit.Endpoint, audit.CloseTimeout = s.serve.Endpoint(), *rig.Patience
	client, err := franzaudit.NewClientWith(audit, kgo.SeedBrokers(kafkatest.Brokers(s.t)...), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topics...),
		kgo.DisableAutoCommit(), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond))
	must.Succeed(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

func (s *scenario) keyedMember(group string, topics ...string) *franzaudit.Client {
	return s.drive(franzaudit.Options{Instance: group, HashKeys: true}, group, topics...)
}

func (s *scenario) produceKeys(keys ...string) {
	s.t.Helper()
	for _, key := range keys {
		must.Succeed(s.t, s.client.ProduceSync(s.t.Context(), &kgo.Record{Topic: s.topic, Key: []byte(key), Value: []byte("order")}).FirstErr())
	}
}

func TestRetryTopicReordersAKey(t *testing.T) {
	takeTurn(t)
	s, ctx := newScenario(t, sharedServe(t), 1, nil), t.Context()
	retries := kafkatest.CreateTopic(t, s.client, 1, nil)
	// Both 0 and 1 are retried, and only 0 has a later record of its key.
	s.produceKeys("a", "b", "c", "a", "c")
	client := s.keyedMember(s.group, s.topic, retries)
	var applied []string
	for _, r := range kafkatest.Poll(t, client, 5) {
		if r.Offset < 2 {
			client.Done(r, errPoison)
			must.Succeed(t, client.Defer(ctx, r, retries, inHandler))
		} else {
			applied = append(applied, fmt.Sprint(string(r.Key), r.Offset))
			client.Done(r, nil)
		}
	}
	must.Succeed(t, client.CommitUncommittedOffsets(ctx))
	for _, r := range kafkatest.Poll(t, client, 2) {
		applied = append(applied, string(r.Key)+headersOf(r)[schema.AttrOriginOffset])
		client.Done(r, nil)
	}
	must.Succeed(t, client.CommitUncommittedOffsets(ctx))
	client.Close()

	require.Equal(t, []string{"c2", "a3", "c4", "a0", "b1"}, applied)
	s.requireFindings(s.verdict(), "order_inversion 0 warning confirmed retry_topic")
}

func TestTraceFollowsARecordThroughItsCopies(t *testing.T) {
	takeTurn(t)
	s, ctx := newScenario(t, sharedServe(t), 1, nil), t.Context()
	retries, deadLetters := kafkatest.CreateTopic(t, s.client, 1, nil), kafkatest.CreateTopic(t, s.client, 1, nil)
	s.produceKeys("a", "b", "c")
	client := s.keyedMember(s.group, s.topic, retries)
	records := kafkatest.Poll(t, client, 3)
	client.Done(records[0], nil)
	client.Done(records[1], errPoison)
	must.Succeed(t, client.Defer(ctx, records[1], retries, franzaudit.Failure{Stage: "charge", Attempts: 1}))
	client.Done(records[2], nil)
	retry := kafkatest.Poll(t, client, 1)[0]
	client.Done(retry, errPoison)
	client.Done(retry, errPoison)
	must.Succeed(t, client.DeadLetter(ctx, retry, deadLetters, franzaudit.Failure{Stage: "ship", Attempts: 2}))
	must.Succeed(t, client.CommitUncommittedOffsets(ctx))
	slowly(t, "the dead letter", func() bool { return s.journey(s.group, s.topic, record{0, 1}).Verdict == "dead_lettered" })

	operators := kafkatest.Name("redrive")
	redriver := s.keyedMember(operators, deadLetters)
	deadLetter := kafkatest.Poll(t, redriver, 1)[0]
	must.Succeed(t, redriver.Redrive(ctx, deadLetter))
	must.Succeed(t, redriver.CommitUncommittedOffsets(ctx))
	redriver.Close()
	redriven := kafkatest.Poll(t, client, 1)[0]
	client.Done(redriven, nil)
	must.Succeed(t, client.CommitUncommittedOffsets(ctx))
	client.Close()

	want := map[string]string{
		schema.AttrOriginGroup: s.group, schema.AttrOriginTopic: s.topic, schema.AttrOriginPartition: "0", schema.AttrOriginOffset: "1",
		schema.HeaderStage: "ship", schema.HeaderAttempts: "3",
	}
	for _, r := range []*kgo.Record{deadLetter, redriven} {
		assert.Equal(t, want, headersOf(r), r.Topic)
		assert.Equal(t, "b", string(r.Key), r.Topic)
		assert.Equal(t, "order", string(r.Value), r.Topic)
	}
	s.requireFindings(s.verdict("--state", "all"))
	s.requireFindings(s.serve.findings(t, operators, "--state", "all"))

	place := func(r *schema.Record) string {
		if r == nil {
			return "-"
		}
		return fmt.Sprint(map[string]string{s.topic: "source", retries: "retries", deadLetters: "dead"}[r.Topic], "@", r.Offset)
	}
	told := s.journey(s.group, s.topic, record{0, 1})
	var steps []string
	for _, step := range told.Steps {
		steps = append(steps, fmt.Sprint(step.Op, " ", step.Outcome, " ", place(step.At), " ", place(step.Copy)))
	}
	assert.Equal(t, []string{
		"poll  - -", "process failed - -", "forward deferred - retries@0", "commit ok - -",
		"process failed retries@0 -", "process failed retries@0 -", "forward dead_lettered retries@0 dead@0",
		"forward deferred dead@0 source@3",
		"process ok source@3 -",
	}, steps)
	assert.Equal(t, "processed", told.Verdict)
	assert.Equal(t, "source@1", place(s.journey(operators, deadLetters, record{0, 0}).Origin), "the dead letter's origin")
}

package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/exporters/franzaudit"
	"github.com/commitaudit/commitaudit/internal/replay"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// walk is the incident of docs/guides/replay.md.
type walk struct {
	*scenario
	config, planFile, letters string
	// effects is the consumers' ledger, by the record's place in the source topic, which its value holds.
	effects map[record]int
}

const (
	walkRecords  = 40
	walkSkew     = time.Second
	walkPolicies = ownClusters + "topics: [{match: %q, source-history: 2w}]\ngroups: [{match: %q, sink-memory: 2d, replays: [%s]}]\n"
)

func TestTheRunbookRecoversAnIncident(t *testing.T) {
	takeTurn(t)
	w := &walk{config: rig.File(t, ""), planFile: rig.File(t, ""), effects: map[record]int{}}
	w.scenario = newScenario(t, &serve{newServe(t, "", "--config", w.config, "--skew", walkSkew.String()), ownGroups}, 2, nil)
	w.letters = kafkatest.CreateTopic(t, w.client, 1, nil)
	w.declare("")
	w.serve.Start()

	// 1. A bad release swallows failures on partition 0, and dead-letters them on partition 1.
	w.breakOn(record{0, 12}, record{0, 13}, record{0, 14}, record{0, 20}, record{1, 25}, record{1, 31})
	missing := w.produced.without(atLeast(1, w.effects))
	w.awaitFinding(schema.Lost)
	loss := w.serve.findings(t, w.group, "--kind", "lost").Findings[0]
	rig.Run(t, "findings", "ack", loss.ID, "--note", "Fix is out; replay follows", "--data", w.serve.Dir)
	assert.Empty(t, w.serve.findings(t, w.group, "--state", "open").records(analyzers.Kinds()...), "open after the acknowledgement")

	// 2. The plan.
	plan := w.awaitPlan()
	planned, succeeded, spanned := set{}, set{}, set{}
	for _, span := range plan.Spans {
		planned.add(span.Partition, span.Wanted())
		succeeded.add(span.Partition, span.AlreadySucceeded.Ranges())
		spanned.add(span.Partition, schema.SetOf(span.Range()))
	}
	assert.Equal(t, missing, planned, "planned, against the records missing from the ledger")
	assert.Equal(t, atLeast(1, w.effects).within(spanned), succeeded, "said to run again, against the ledger")
	topics, err := w.admin.ListTopics(t.Context(), w.topic)
	must.Succeed(t, err)
	id := topics[w.topic].ID
	assert.Equal(t, base64.RawURLEncoding.EncodeToString(id[:]), plan.Source.TopicID)
	losses, letters := plan.Spans[0], plan.Spans[1].Planned[0].Copy
	assert.Equal(t, w.letters, letters.Topic)
	assert.Equal(t, "0-1", letters.Letters.Ranges().String())
	w.verify(planned, replay.Incomplete)

	// 3. The replay is declared, and its canary runs first.
	w.declare(fmt.Sprintf("{topic: %q, partition: 0, start: %d, end: %d}", w.topic, losses.Start, losses.End))
	w.serve.restart()
	time.Sleep(walkSkew)
	reader := w.join("fixed", w.group, w.topic)
	w.reread(reader, plan.Canary.Range())
	w.verify(planned, replay.Incomplete)

	// 4. The rest follows, and overruns by a record. The dead letters are redriven.
	w.reread(reader, schema.Range{Start: plan.Canary.End, End: losses.End + 1})
	reader.Close()
	redriver := w.join("redriver", w.group+"-redrive", w.letters)
	w.consume(redriver, int(letters.Letters.Count), func(r *kgo.Record) { w.apply(redriver, r) })
	redriver.Close()

	// 5. The verification, with serve and without.
	assert.Empty(t, w.produced.without(atLeast(1, w.effects)), "still missing from the ledger")
	result := w.verify(planned, replay.Done)
	recovered := set{}
	for _, f := range result.Findings {
		if f.State == schema.Recovered {
			recovered.add(f.Partition, f.Ranges())
		} else {
			assert.Equal(t, schema.Retracted, f.State, "%+v", f)
		}
	}
	assert.Equal(t, missing.within(between(0, 0, walkRecords)), recovered, "recovered, against the ledger's losses")
	ranAgain := set{}
	ranAgain.add(0, result.Spans[0].RanAgain.Ranges())
	assert.Equal(t, atLeast(2, w.effects).within(spanned), ranAgain, "said to have run again, against the ledger")
	var repeats report
	slowly(t, "the repeats", func() bool {
		repeats = w.serve.findings(t, w.group, "--kind", "duplicate")
		return len(repeats.records(schema.Duplicate)) >= len(atLeast(2, w.effects))
	})
	graded := func(severity schema.Severity) set {
		return repeats.recordsWhere(func(f schema.Finding) bool { return f.Severity == severity })
	}
	assert.Equal(t, ranAgain, graded(schema.Info), "repeats that are info")
	assert.Equal(t, between(0, losses.End, losses.End+1), graded(schema.Warning), "repeats that are warnings")
	w.serve.Stop()
	w.verify(planned, replay.Done)
}

func (w *walk) declare(replays string) {
	must.Succeed(w.t, os.WriteFile(w.config, fmt.Appendf(nil, walkPolicies, w.topic, w.group, replays), 0o600))
}

func (w *walk) join(instance, group, topic string) *franzaudit.Client {
	return w.drive(franzaudit.Options{Instance: instance}, group, topic)
}

func (w *walk) apply(client *franzaudit.Client, r *kgo.Record) {
	var source record
	must.Succeed(w.t, json.Unmarshal(r.Value, &source))
	w.effects[source]++
	client.Done(r, nil)
}

// consume handles the next n records, and commits them.
func (w *walk) consume(client *franzaudit.Client, n int, handle func(*kgo.Record)) {
	w.poll(client, n, handle)
	must.Succeed(w.t, client.CommitUncommittedOffsets(w.t.Context()))
}

func (w *walk) poll(client *franzaudit.Client, n int, handle func(*kgo.Record)) {
	for _, r := range kafkatest.Poll(w.t, client, n) {
		handle(r)
	}
}

// breakOn writes the records, and runs a consumer whose handler fails on some.
func (w *walk) breakOn(failing ...record) {
	var records []*kgo.Record
	for i := range uint64(2 * walkRecords) {
		value := must.Get(json.Marshal(record{int32(i % 2), i / 2}))
		records = append(records, &kgo.Record{Topic: w.topic, Partition: int32(i % 2), Value: value})
	}
	must.Succeed(w.t, w.client.ProduceSync(w.t.Context(), records...).FirstErr())
	w.expect(records)
	faulty := w.join("faulty", w.group, w.topic)
	defer faulty.Close()
	w.consume(faulty, len(records), func(r *kgo.Record) {
		if !slices.Contains(failing, record{r.Partition, uint64(r.Offset)}) {
			w.apply(faulty, r)
			return
		}
		faulty.Done(r, errors.New("cannot decode"))
		if r.Partition == 1 {
			must.Succeed(w.t, faulty.DeadLetter(w.t.Context(), r, w.letters, franzaudit.Failure{}))
		}
	})
}

// reread has a member seek on partition 0, so that the broker sees no reset and only the declaration excuses repeats.
func (w *walk) reread(member *franzaudit.Client, offsets schema.Range) {
	kafkatest.Eventually(w.t, "the member's partitions", func() bool { return len(member.CommittedOffsets()[w.topic]) == 2 })
	member.SetOffsets(map[string]map[int32]kgo.EpochOffset{w.topic: {0: {Epoch: -1, Offset: int64(offsets.Start)}}})
	w.poll(member, int(offsets.Len()), func(r *kgo.Record) { w.apply(member, r) })
	must.Succeed(w.t, member.FlushEvidence(w.t.Context()))
}

// awaitPlan saves the first plan that is a candidate. Reading it checks it against the published schema.
func (w *walk) awaitPlan() (plan replay.Plan) {
	args := []string{"replay-plan", "--group", w.group, "--topic", w.topic, "--config", w.config, "--data", w.serve.Dir}
	rig.Await(w.t, "a candidate", func() string {
		time.Sleep(time.Second)
		saved, err := rig.Command(w.t, append(args, "--format", "json")...).Output()
		if err != nil {
			return err.Error()
		}
		must.Succeed(w.t, os.WriteFile(w.planFile, saved, 0o600))
		plan, err = replay.Read(bytes.NewReader(saved))
		must.Succeed(w.t, err)
		return rig.Unless(plan.Verdict == replay.Candidate && len(plan.Spans) == 2, plan)
	})
	text, _ := rig.Output(w.t, rig.Command(w.t, args...))
	w.t.Log("\n" + text)
	assert.NotContains(w.t, strings.ToLower(strings.NewReplacer(w.group, "", w.topic, "", w.letters, "").Replace(text)), "safe")
	return plan
}

// verify requires that the verification says of each planned record what the ledger does.
func (w *walk) verify(planned set, outcome string) (result replay.Verification) {
	w.t.Helper()
	cmd := rig.Command(w.t, "replay-plan", "--verify", w.planFile, "--config", w.config, "--skew", walkSkew.String(), "--data", w.serve.Dir, "--format", "json")
	cmd.Stderr = w.t.Output()
	answer, _ := cmd.Output() // The exit status is checked below.
	must.Succeed(w.t, json.Unmarshal(answer, &result))
	assert.Equal(w.t, outcome, result.Outcome)
	assert.Equal(w.t, map[string]int{replay.Incomplete: 1}[outcome], cmd.ProcessState.ExitCode(), "the exit status")
	once, remaining := set{}, set{}
	for _, span := range result.Spans {
		once.add(span.Partition, span.Once.Ranges())
		remaining.add(span.Partition, span.Remaining.Ranges())
	}
	assert.Equal(w.t, atLeast(1, w.effects).without(atLeast(2, w.effects)).within(planned), once, "processed once, against the ledger")
	assert.Equal(w.t, planned.without(atLeast(1, w.effects)), remaining, "remaining, against the ledger")
	return result
}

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
	requireNone(t, "open after the acknowledgement", w.serve.findings(t, w.group, "--state", "open").records(analyzers.Kinds()...))

	// 2. The plan.
	plan := w.awaitPlan()
	planned, succeeded, spanned := set{}, set{}, set{}
	for _, span := range plan.Spans {
		planned.add(span.Partition, span.Wanted())
		succeeded.add(span.Partition, span.AlreadySucceeded.Ranges())
		spanned.add(span.Partition, schema.SetOf(span.Range()))
	}
	requireSame(t, "planned, against the records missing from the ledger", planned, missing)
	requireSame(t, "said to run again, against the ledger", succeeded, atLeast(1, w.effects).within(spanned))
	topics, err := w.admin.ListTopics(t.Context(), w.topic)
	must.Succeed(t, err)
	if id := topics[w.topic].ID; plan.Source.TopicID != base64.RawURLEncoding.EncodeToString(id[:]) {
		t.Errorf("the plan is for the topic id %s, and Kafka has %s", plan.Source.TopicID, id)
	}
	losses, letters := plan.Spans[0], plan.Spans[1].Planned[0].Copy
	if letters.Topic != w.letters || letters.Letters.Ranges().String() != "0-1" {
		t.Errorf("the dead letters are said to be at %+v", letters)
	}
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
	requireNone(t, "still missing from the ledger", w.produced.without(atLeast(1, w.effects)))
	result := w.verify(planned, replay.Done)
	recovered := set{}
	for _, f := range result.Findings {
		if f.State == schema.Recovered {
			recovered.add(f.Partition, f.Ranges())
		} else if f.State != schema.Retracted {
			t.Errorf("a finding still stands: %+v", f)
		}
	}
	requireSame(t, "recovered, against the ledger's losses", recovered, missing.within(between(0, 0, walkRecords)))
	ranAgain := set{}
	ranAgain.add(0, result.Spans[0].RanAgain.Ranges())
	requireSame(t, "said to have run again, against the ledger", ranAgain, atLeast(2, w.effects).within(spanned))
	var repeats report
	slowly(t, "the repeats", func() bool {
		repeats = w.serve.findings(t, w.group, "--kind", "duplicate")
		return len(repeats.records(schema.Duplicate)) >= len(atLeast(2, w.effects))
	})
	graded := func(severity schema.Severity) set {
		return repeats.recordsWhere(func(f schema.Finding) bool { return f.Severity == severity })
	}
	requireSame(t, "repeats that are info", graded(schema.Info), ranAgain)
	requireSame(t, "repeats that are warnings", graded(schema.Warning), between(0, losses.End, losses.End+1))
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
		} else if faulty.Done(r, errors.New("cannot decode")); r.Partition == 1 {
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
	if w.t.Log("\n" + text); strings.Contains(strings.ToLower(strings.NewReplacer(w.group, "", w.topic, "", w.letters, "").Replace(text)), "safe") {
		w.t.Error("the plan says safe")
	}
	return plan
}

// verify requires that the verification says of each planned record what the ledger does.
func (w *walk) verify(planned set, outcome string) (result replay.Verification) {
	w.t.Helper()
	cmd := rig.Command(w.t, "replay-plan", "--verify", w.planFile, "--config", w.config, "--skew", walkSkew.String(), "--data", w.serve.Dir, "--format", "json")
	cmd.Stderr = w.t.Output()
	answer, _ := cmd.Output() // The exit status is checked below.
	must.Succeed(w.t, json.Unmarshal(answer, &result))
	if status := cmd.ProcessState.ExitCode(); result.Outcome != outcome || status != map[string]int{replay.Incomplete: 1}[outcome] {
		w.t.Errorf("the outcome is %s with exit status %d, want %s", result.Outcome, status, outcome)
	}
	once, remaining := set{}, set{}
	for _, span := range result.Spans {
		once.add(span.Partition, span.Once.Ranges())
		remaining.add(span.Partition, span.Remaining.Ranges())
	}
	requireSame(w.t, "processed once, against the ledger", once, atLeast(1, w.effects).without(atLeast(2, w.effects)).within(planned))
	requireSame(w.t, "remaining, against the ledger", remaining, planned.without(atLeast(1, w.effects)))
	return result
}

package e2e

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// worst is the second of two poison records, at which things go wrong.
const worst = 6

var (
	// The values up to worst, and those after it.
	beforeWorst = []string{"order", "order", poison, "order", "order", "order"}
	afterWorst  = []string{"order", "order", "order"}
	onlyWorst   = between(0, worst, worst+1)
)

func (s *scenario) produceValues(values ...string) {
	s.t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: s.topic, Value: []byte(value)})
	}
	must.Succeed(s.t, s.client.ProduceSync(s.t.Context(), records...).FirstErr())
	s.expect(records)
}

// newPoisoned returns a scenario whose log ends just before worst, and a consumer for it.
func newPoisoned(t *testing.T, h habit) (*scenario, consumer) {
	takeTurn(t)
	s := newScenario(t, sharedServe(t), 1, nil)
	s.produceValues(beforeWorst...)
	deadLetters := kafkatest.CreateTopic(t, s.client, 1, map[string]string{"max.message.bytes": "2048"})
	return s, consumer{Habit: h, Batch: 1, Static: true, DeadLetters: &deadLettering{Topic: deadLetters}}
}

// dieAtWorst runs a consumer that kills itself, and then its successor.
func (s *scenario) dieAtWorst(c consumer) {
	s.t.Helper()
	s.produceValues(poison)
	s.produceValues(afterWorst...)
	c.DeadLetters.DieAt = worst
	s.start(c).awaitKill()
	c.DeadLetters.DieAt = 0
	s.drain(c)
}

func headersOf(r *kgo.Record) map[string]string {
	headers := map[string]string{}
	for _, h := range r.Headers {
		headers[h.Key] += string(h.Value)
	}
	return headers
}

// disposals counts, for each record, its effects and the dead letters that name it.
func (s *scenario) disposals(d *deadLettering) map[record]int {
	s.t.Helper()
	counts := s.ledger()
	count := func(offset string) {
		n, err := strconv.ParseUint(offset, 10, 64)
		must.Succeed(s.t, err)
		counts[record{0, n}]++
	}
	for _, r := range kafkatest.Committed(s.t, kafkatest.Brokers(s.t), d.Topic) {
		count(headersOf(r)[schema.AttrOriginOffset])
	}
	if d.Output != "" {
		for _, r := range kafkatest.Committed(s.t, kafkatest.Brokers(s.t), d.Output) {
			count(string(r.Value))
		}
	}
	return counts
}

// requireDisposals makes sure that the fault was as the test takes it to be.
func (s *scenario) requireDisposals(d *deadLettering, missing, repeated set) {
	s.t.Helper()
	counts := s.disposals(d)
	assert.Equal(s.t, missing, s.produced.without(atLeast(1, counts)), "neither processed nor dead-lettered")
	assert.Equal(s.t, repeated, atLeast(2, counts), "processed or dead-lettered twice")
}

func (s *scenario) requireFindings(r report, want ...string) {
	s.t.Helper()
	var got []string
	for _, f := range r.Findings {
		got = append(got, brief(f))
	}
	assert.ElementsMatch(s.t, want, got, "findings")
}

func TestDeadLetterAfterTheCommitIsLostInACrash(t *testing.T) {
	s, c := newPoisoned(t, commitFirst)
	s.dieAtWorst(c)
	s.requireDisposals(c.DeadLetters, onlyWorst, set{})
	s.requireFindings(s.verdict(), "lost 6 critical confirmed commit_before_dead_letter", "early_commit 2 warning confirmed commit_before_dead_letter")
}

func TestDeadLetterLostWithItsEvidenceIsListed(t *testing.T) {
	s, c := newPoisoned(t, commitFirst)
	s.drain(c) // Offsets before a group's first span are not holes.
	c.DeadLetters.Unheard = true
	s.dieAtWorst(c)
	s.requireDisposals(c.DeadLetters, onlyWorst, set{})
	// A hole's grace begins only once the watcher has read it.
	s.serve.awaitReport(t, "the record to be lost or in a blind spot", s.group, func(r report) bool {
		return len(onlyWorst.without(r.records(schema.Lost, schema.BlindSpot))) == 0
	})
}

func TestDeadLetterThatIsRefusedIsLost(t *testing.T) {
	s, c := newPoisoned(t, processFirst)
	tooLarge := make([]byte, 8<<10)
	_, _ = rand.Read(tooLarge)
	s.produceValues(poison + string(tooLarge))
	s.produceValues(afterWorst...)
	s.drain(c)
	s.requireDisposals(c.DeadLetters, onlyWorst, set{})
	s.requireFindings(s.verdict(), "lost 6 critical confirmed dead_letter_failed")
}

func TestDeadLetterBeforeTheCommitIsRepeatedInACrash(t *testing.T) {
	s, c := newPoisoned(t, processFirst)
	s.dieAtWorst(c)
	s.requireDisposals(c.DeadLetters, set{}, onlyWorst)
	s.requireFindings(s.verdict(), "duplicate_dead_letter 6 warning confirmed redelivered")
}

func newTransactional(t *testing.T) (*scenario, consumer) {
	s, c := newPoisoned(t, processFirst)
	c.DeadLetters.Output = kafkatest.CreateTopic(t, s.client, 1, nil)
	return s, c
}

func TestDeadLetterInATransactionSurvivesACrash(t *testing.T) {
	s, c := newTransactional(t)
	s.dieAtWorst(c)
	s.requireDisposals(c.DeadLetters, set{}, set{})
	s.requireFindings(s.verdict("--state", "all"))
}

func TestDeadLetterInATransactionWithNoAnswer(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lands, killed, journal bool
		// steps are the attempts and writes in the trace of worst.
		steps string
		want  []string
	}{
		"landed":     {lands: true, steps: "[worker-1 failed worker-1 dead_lettered]"},
		"not landed": {steps: "[worker-1 failed worker-1 rolled_back worker-2 failed worker-2 dead_lettered]"},
		// The attempts die with the process, so nothing shows what the commit stands on.
		"landed, killed":              {lands: true, killed: true, steps: "[]", want: []string{"blind_spot 6 info probable silent_tail"}},
		"not landed, killed":          {killed: true, steps: "[worker-2 failed worker-2 dead_lettered]"},
		"landed, killed, journal":     {lands: true, killed: true, journal: true, steps: "[worker-1 failed worker-1 dead_lettered]"},
		"not landed, killed, journal": {killed: true, journal: true, steps: "[worker-1 failed worker-1 rolled_back worker-2 failed worker-2 dead_lettered]"},
	} {
		t.Run(name, func(t *testing.T) {
			s, member := newTransactional(t)
			proxy, tap := newEndTxnProxy(t, kafkatest.Brokers(t)[0], c.lands), rig.NewTap(t, s.serve.Serve)
			member.DeadLetters.Proxy, member.Endpoint = proxy.address, tap.URL
			if c.journal {
				member.Journal = t.TempDir()
			}
			first := s.start(member)
			// Its own evidence, since the broker has a commit before the client has the answer.
			kafkatest.Eventually(t, "the transactions so far", func() bool { return exported(tap, schema.OperationProcess)[record{0, worst - 1}] > 0 })
			proxy.armed.Store(true)
			s.produceValues(poison)
			kafkatest.Eventually(t, "a resent EndTxn", func() bool {
				return proxy.cuts.Load() >= 2 && exported(tap, schema.OperationReceive)[record{0, worst}] > 0
			})
			if c.lands {
				s.awaitCommits()
			}
			if c.killed {
				first.Kill()
			} else {
				first.stop()
			}
			proxy.armed.Store(false)
			s.produceValues(afterWorst...)
			s.drain(member)

			s.requireDisposals(member.DeadLetters, set{}, set{})
			r := s.verdict()
			s.requireFindings(r, c.want...)
			s.serve.findings(t, s.group, "--state", "all").requireOnly(t, schema.BlindSpot)
			assert.Zero(t, r.Coverage.Streams[0].InDoubt, "records still in doubt")
			steps := []string{}
			for _, step := range s.journey(s.group, s.topic, record{0, worst}).Steps {
				if step.Op == "process" || step.Op == "forward" {
					steps = append(steps, step.Instance, step.Outcome)
				}
			}
			assert.Equal(t, c.steps, fmt.Sprint(steps))
		})
	}
}

package javalib

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// A poisoned topic has one partition, with each order's number as its offset and value.
// The poison always fails. The flaky order may fail once, and has the key of the one after it.
const orders, poison, flaky = 10, 3, 5

// poisoning is a program that meets the poison, and what goes wrong in its first run.
type poisoning struct {
	name, program, mode string
	// mishap is kill, abort, unanswered, unanswered-kill, or refused for a dead-letter topic that takes nothing.
	mishap string
	// fault is the kind that the ledger has to show, and cause the finding's.
	fault schema.Kind
	cause string
	// attempts is how often the poison has to reach the handler.
	attempts int
}

var poisonings = []poisoning{
	{name: "commit-first", program: "DeadLetters", mode: "commit-first", mishap: "kill", attempts: 1, fault: schema.Lost},
	{name: "publish-first", program: "DeadLetters", mode: "publish-first", mishap: "kill", attempts: 2, fault: schema.DuplicateDeadLetter},
	{name: "transaction-killed", program: "DeadLetters", mode: "transactional", mishap: "kill", attempts: 2},
	{name: "transaction-aborted", program: "DeadLetters", mode: "transactional", mishap: "abort", attempts: 2},
	{name: "transaction-unanswered", program: "DeadLetters", mode: "transactional", mishap: "unanswered", attempts: 1},
	{name: "transaction-unanswered-killed", program: "DeadLetters", mode: "transactional", mishap: "unanswered-kill", attempts: 1},
	{name: "spring-recoverer", program: "SpringDeadLetters", mode: "record", attempts: 10},
	{name: "spring-recoverer-batch", program: "SpringDeadLetters", mode: "batch", attempts: 10},
	{name: "spring-recoverer-refused", program: "SpringDeadLetters", mode: "careless", mishap: "refused", attempts: 10, fault: schema.Lost, cause: "dead_letter_failed"},
	{name: "spring-transaction", program: "SpringDeadLetters", mode: "transactional", attempts: 10},
	{name: "spring-retry-topics", program: "SpringDeadLetters", mode: "retry-topics", attempts: 3, fault: schema.OrderInversion},
}

// poisonLedger is what a program did, told without the library.
type poisonLedger struct {
	Group, Topic string
	// Attempts holds the order of each call of the handler, as the program printed them.
	Attempts []uint64
	// Done and Dead are what a read_committed consumer finds in the topics of effects and of dead letters.
	Done, Dead []entry
}

type entry struct{ Offset, Order uint64 }

func ordersIn(entries []entry) (numbers []uint64) {
	for _, e := range entries {
		numbers = append(numbers, e.Order)
	}
	return numbers
}

func count(numbers []uint64, number uint64) int {
	return len(slices.DeleteFunc(slices.Clone(numbers), func(n uint64) bool { return n != number }))
}

func (l poisonLedger) faults() map[uint64]schema.Kind {
	faults, done, dead := map[uint64]schema.Kind{}, ordersIn(l.Done), ordersIn(l.Dead)
	for order := range uint64(orders) {
		switch {
		case count(done, order)+count(dead, order) == 0:
			faults[order] = schema.Lost
		case count(dead, order) > 1:
			faults[order] = schema.DuplicateDeadLetter
		case count(done, order) > 1:
			faults[order] = schema.Duplicate
		case order == flaky && slices.Index(done, flaky+1) < slices.Index(done, flaky):
			faults[order] = schema.OrderInversion
		}
	}
	return faults
}

func (p poisoning) files(dir string) (spans, ledger string) {
	return filepath.Join(dir, p.name+".spans.jsonl"), filepath.Join(dir, p.name+".ledger.json")
}

func TestSavedPoisonings(t *testing.T) {
	for _, p := range poisonings {
		t.Run(p.name, func(t *testing.T) { p.judge(t, "testdata") })
	}
}

func (p poisoning) judge(t *testing.T, dir string) {
	spans, ledgerFile := p.files(dir)
	var ledger poisonLedger
	must.Succeed(t, json.Unmarshal(read(t, ledgerFile), &ledger))
	want := ledger.faults()
	require.Equal(t, "["+string(p.fault)+"]", fmt.Sprint(slices.Collect(maps.Values(want))), "the faults in %+v", ledger)
	require.Equal(t, p.attempts, count(ledger.Attempts, poison), "the poison's attempts in %+v", ledger)

	history := readSpans(t, spans)
	found := map[uint64]schema.Kind{}
	for _, f := range analyzers.Check(analyzers.Config{}, history).Findings() {
		// The killed process took the evidence of its last transaction with it.
		if f.Kind == schema.BlindSpot && p.mishap == "unanswered-kill" {
			continue
		}
		if f.Group != ledger.Group || f.Topic != ledger.Topic || f.Records != 1 || found[f.Ranges[0].Start] != "" ||
			f.Confidence != schema.Confirmed || p.cause != "" && string(f.Cause) != p.cause {
			t.Fatalf("unexpected: %+v", f)
		}
		found[f.Ranges[0].Start] = f.Kind
	}
	assert.Equal(t, want, found, "the findings, against the ledger")
	if p.mishap != "unanswered-kill" {
		p.judgeEvidence(t, ledger, history)
	}
}

// judgeEvidence requires the dead letters to be where the evidence says, and each call of the handler to be one attempt.
func (p poisoning) judgeEvidence(t *testing.T, ledger poisonLedger, history schema.Batch) {
	var attempts []uint64
	var dead []entry
	var doubted bool
	for _, chunk := range history.Chunks {
		for _, e := range chunk.Events {
			switch {
			case chunk.Stream.Group != ledger.Group || chunk.Stream.Topic != ledger.Topic:
			case e.Op == schema.OpCopied && e.Outcome == schema.DeadLettered && chunk.Peer.Topic == ledger.Topic+"-dlt":
				dead = append(dead, entry{e.PeerOffset, e.Start})
			case (e.Op == schema.OpProcess || e.Op == schema.OpLinked) && e.Flags&schema.Forwarding == 0:
				for order := e.Start; order < e.End; order++ {
					attempts, doubted = append(attempts, order), doubted || e.Flags&schema.InDoubt != 0
				}
			}
		}
	}
	assert.Equal(t, ledger.Dead, dead, "the dead letters in the evidence")
	assert.Equal(t, p.mishap == "unanswered", doubted, "doubt in the evidence")
	// A transaction that is killed never reports its attempts.
	if p.mode != "transactional" || p.mishap != "kill" {
		assert.ElementsMatch(t, ledger.Attempts, attempts, "the attempts in the evidence")
	}
}

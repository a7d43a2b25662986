package javalib

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

// Each program runs until it has committed all of a topic of this size.
const partitions, perPartition = 2, 10

type scenario struct {
	name, program string
	properties    []string
	// faults are the kinds that the ledger has to show. A sound program has none.
	faults []schema.Kind
	// undecided programs commit inside a listener, and do not say where their work ends.
	undecided bool
	agent     bool
	// saved scenarios have a fixture.
	saved bool
}

var (
	early = []schema.Kind{schema.EarlyCommit}
	lost  = []schema.Kind{schema.Lost}

	newProtocol = []string{"consumer.group.protocol=consumer"}
)

var scenarios = []scenario{
	{name: "pool-sound", program: "WorkerPool", saved: true},
	{name: "pool-faulty", program: "WorkerPool", faults: slices.Concat(early, lost), saved: true},
	{name: "pool-wrapped-sound", program: "WorkerPool", properties: []string{"wrapped=true", "consumer.group.protocol=consumer"}},
	{name: "pool-wrapped-faulty", program: "WorkerPool", properties: []string{"wrapped=true"}, faults: slices.Concat(early, lost)},
	{name: "async-sound", program: "AsyncCommit", saved: true},
	{name: "async-faulty", program: "AsyncCommit", faults: early, saved: true},
	{name: "async-new-protocol-sound", program: "AsyncCommit", properties: newProtocol},
	{name: "async-new-protocol-faulty", program: "AsyncCommit", properties: newProtocol, faults: early},
	{name: "async-agent-faulty", program: "AsyncCommit", agent: true, faults: early},
	{name: "spring-sound", program: "SpringApp", properties: []string{"listener=record", "work=true"}, saved: true},
	{name: "spring-faulty", program: "SpringApp", properties: []string{"listener=record", "work=true"}, faults: early, saved: true},
	{name: "spring-agent-sound", program: "SpringApp", properties: []string{"listener=record", "work=true"}, agent: true},
	{name: "spring-unnamed-work-sound", program: "SpringApp", properties: []string{"listener=record"}, undecided: true},
	{name: "spring-unnamed-work-faulty", program: "SpringApp", properties: []string{"listener=record"}, faults: early, undecided: true, saved: true},
	{name: "spring-batch-sound", program: "SpringApp", properties: []string{"listener=batch", "work=true"}},
	{name: "spring-batch-faulty", program: "SpringApp", properties: []string{"listener=batch", "work=true"}, faults: early, saved: true},
	{name: "spring-done-sound", program: "SpringApp", properties: []string{"listener=done"}},
	{name: "spring-done-faulty", program: "SpringApp", properties: []string{"listener=done"}, faults: early},
	{name: "spring-hand-off-sound", program: "SpringApp", properties: []string{"listener=hand-off"}},
	{name: "spring-poison-ack-faulty", program: "SpringApp", properties: []string{"listener=poison-ack", "work=true"}, faults: slices.Concat(early, lost)},
	{name: "spring-nack-sound", program: "SpringApp", properties: []string{"listener=nack", "work=true"}},
	{name: "spring-poison-sound", program: "SpringApp", properties: []string{"listener=poison"}},
	{name: "spring-poison-faulty", program: "SpringApp", properties: []string{"listener=poison"}, faults: lost},
	{name: "spring-poison-batch-sound", program: "SpringApp", properties: []string{"listener=poison-batch"}},
	{name: "spring-poison-batch-faulty", program: "SpringApp", properties: []string{"listener=poison-batch"}, faults: lost},
}

func (s scenario) files(dir string) (spans, ledger string) {
	return filepath.Join(dir, s.name+".spans.jsonl"), filepath.Join(dir, s.name+".ledger.jsonl")
}

func TestSavedTraffic(t *testing.T) {
	for _, s := range scenarios {
		if !s.saved {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			spans, ledger := s.files("testdata")
			auditor := analyzers.Check(analyzers.Config{}, readSpans(t, spans))
			s.judge(t, ledger, auditor.Findings(), auditor.Coverage())
		})
	}
}

func readSpans(t *testing.T, name string) (history schema.Batch) {
	tally, err := otlp.ReadFile(name, bytes.NewReader(read(t, name)), func(batch schema.Batch) error {
		history.Add(batch)
		return nil
	})
	must.Succeed(t, err)
	require.Zero(t, tally.Rejected+tally.Unlinked, "%+v", tally)
	return history
}

type fault struct {
	kind      schema.Kind
	partition int32
	offset    uint64
}

// faultsIn reads a ledger, which has a line for each effect with the broker's commit at that moment.
func faultsIn(t *testing.T, ledger string) map[fault]bool {
	faults := map[fault]bool{}
	for partition := range int32(partitions) {
		for offset := range uint64(perPartition) {
			faults[fault{schema.Lost, partition, offset}] = true
		}
	}
	for line := range bytes.Lines(read(t, ledger)) {
		var effect struct {
			Partition         int32
			Offset, Committed uint64
		}
		must.Succeed(t, json.Unmarshal(line, &effect))
		as := func(kind schema.Kind) fault { return fault{kind, effect.Partition, effect.Offset} }
		if !faults[as(schema.Lost)] {
			faults[as(schema.Duplicate)] = true
		} else if effect.Offset < effect.Committed {
			faults[as(schema.EarlyCommit)] = true
		}
		delete(faults, as(schema.Lost))
	}
	return faults
}

// judge requires the findings to be confirmed, and to name exactly the ledger's records.
func (s scenario) judge(t *testing.T, ledger string, findings []schema.Finding, coverage []schema.Coverage) {
	t.Helper()
	want := faultsIn(t, ledger)
	shown := map[schema.Kind]bool{}
	for f := range want {
		shown[f.kind] = true
	}
	require.ElementsMatch(t, s.faults, slices.Collect(maps.Keys(shown)), "the program's ledger has %v", want)
	var undecided uint64
	if s.undecided {
		want, undecided = map[fault]bool{}, perPartition
	}

	found := map[fault]bool{}
	for _, f := range findings {
		assert.Equal(t, schema.Confirmed, f.Confidence, f.Summary)
		for _, r := range f.Ranges {
			for offset := r.Start; offset < r.End; offset++ {
				found[fault{f.Kind, f.Partition, offset}] = true
			}
		}
	}
	assert.Equal(t, want, found, "the findings, against the ledger: %+v", findings)

	assert.Len(t, coverage, partitions)
	for _, c := range coverage {
		if !c.Commits || c.Delivered != perPartition || c.Undecided != undecided || c.Pending+c.Unverified > 0 || c.Gaps > 0 {
			t.Errorf("coverage %+v", c)
		}
	}
}

func read(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(name)
	must.Succeed(t, err)
	return data
}

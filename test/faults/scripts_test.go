//go:build linux

package faults

import (
	"fmt"
	"sync"
	"time"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/rig"
	"github.com/commitaudit/commitaudit/test/simulator"
)

// script is what one sender has to send.
type script interface {
	// request encodes one step. Encoded requests can be joined end to end.
	request(step int, last bool) []byte
	// wrong tells how an audit differs from the truth after so many steps.
	wrong(steps int, got audit) string
}

// stepsPerHistory is how many requests a simulated history is cut into.
const stepsPerHistory = 2

// histories plays one simulated group after another.
type histories struct {
	firstSeed uint64
	mu        sync.Mutex
	played    []simulator.History
}

func (h *histories) history(n int) simulator.History {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.played) <= n {
		history := simulator.Generate(h.firstSeed + uint64(len(h.played)))
		// Trials compare kinds, states and records. The analyzers' own tests compare causes.
		for i := range history.Truth {
			history.Truth[i].Cause = ""
		}
		h.played = append(h.played, history)
	}
	return h.played[n]
}

func (h *histories) request(step int, _ bool) (body []byte) {
	all, part := h.history(step/stepsPerHistory).Requests(0), step%stepsPerHistory
	for _, request := range all[len(all)*part/stepsPerHistory : len(all)*(part+1)/stepsPerHistory] {
		body = append(body, request.Proto()...)
	}
	return body
}

func (h *histories) wrong(steps int, got audit) (diffs string) {
	for n := range steps / stepsPerHistory {
		diffs += h.history(n).Diff(got.Findings)
	}
	return diffs
}

// consumer takes a batch of records in each step, and processes them all.
type consumer struct {
	group, topic string
	began        time.Time
	partitions   int
	batch        uint64
	// early commits each batch a step before it processes it. Whenever an outage
	// begins, it has records that would look lost if grace did not wait.
	early bool
}

func (c consumer) request(step int, last bool) []byte {
	var spans []simulator.Step
	for p := range c.partitions {
		add := func(operation string, from, count uint64) {
			at := c.began.Add(time.Duration(step)*stepInterval + time.Duration(len(spans))*2*time.Microsecond)
			spans = append(spans, simulator.Step{At: at, Partition: p, Operation: operation, Records: schema.Range{Start: from, End: from + count}})
		}
		process := func(from uint64) {
			for i := range c.batch {
				add(schema.OperationProcess, from+i, 1)
			}
		}
		from := uint64(step) * c.batch
		if c.early && step > 0 {
			process(from - c.batch)
		}
		if c.early && last {
			continue
		}
		add(schema.OperationReceive, from, c.batch)
		if !c.early {
			process(from)
		}
		add(schema.OperationSettle, from, c.batch)
	}
	return simulator.Script(c.group, c.topic, spans...)
}

func (c consumer) wrong(steps int, got audit) string {
	records := uint64(steps) * c.batch
	var want, have verdicts
	if c.early {
		records -= c.batch
		for p := range c.partitions {
			want.add(schema.Finding{Kind: schema.EarlyCommit, State: schema.Open, Stream: c.stream(p), Ranges: schema.SetOf(schema.Range{End: records})})
		}
	}
	for _, f := range got.Findings {
		if f.Group == c.group {
			have.add(f)
		}
	}
	var delivered uint64
	for _, stream := range got.Coverage.Streams {
		if stream.Group == c.group {
			delivered += stream.Delivered
		}
	}
	all := records * uint64(c.partitions)
	return have.diff(want) + rig.Unless(delivered == all, fmt.Sprintf("%s: %d records of %d are delivered\n", c.group, delivered, all))
}

func (c consumer) stream(partition int) schema.Stream {
	return schema.Stream{Cluster: schema.DefaultCluster, Group: c.group, Topic: c.topic, Partition: int32(partition)}
}

// consumers are sound ones that make volume, and as many that commit early.
func consumers(each int, batch uint64, began time.Time) (all []script) {
	for i := range each {
		all = append(all,
			consumer{group: fmt.Sprint("sound-", i), topic: "events", began: began, partitions: 4, batch: batch},
			consumer{group: fmt.Sprint("early-", i), topic: "events", began: began, partitions: 2, batch: 5, early: true})
	}
	return all
}

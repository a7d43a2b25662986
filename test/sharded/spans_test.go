package sharded

import (
	"time"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/simulator"
)

var scriptStart = time.Now().Add(-time.Minute)

// step is a span on partition 0. Its time follows from what it does, so steps can arrive in any order.
func step(operation string, start, end, millisecond int) simulator.Step {
	at := scriptStart.Add(time.Duration(millisecond) * time.Millisecond)
	return simulator.Step{At: at, Operation: operation, Records: schema.Range{Start: uint64(start), End: uint64(end)}}
}

func poll(start, end int) simulator.Step {
	return step(schema.OperationReceive, start, end, 10*start+1)
}
func done(start, end int) simulator.Step {
	return step(schema.OperationProcess, start, end, 10*start+3)
}
func commit(next int) simulator.Step { return step(schema.OperationSettle, 0, next, 10*next-1) }

// spans is a request in JSON.
func spans(group string, steps ...simulator.Step) []byte {
	return simulator.JSONLines(simulator.Script(group, "orders", steps...))
}

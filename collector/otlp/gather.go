package otlp

import (
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	// A chunk of fewEvents or more is worth its overhead, which is that of three events.
	fewEvents = 128
	// maxGathered bounds the events and runs that wait for more.
	maxGathered = 1 << 20
)

// gatherer joins a file's small chunks, and each instance's presence. Whoever keeps
// a whole file then needs as little memory for one span a line as for thousands.
type gatherer struct {
	waiting    schema.Batch
	chunkIndex map[linkKey]int
	presences  presences
	// size counts what waits.
	size int
}

// add returns the evidence that need not wait.
func (g *gatherer) add(batch schema.Batch) schema.Batch {
	ready := batch
	ready.Chunks, ready.Presence = nil, nil
	for _, chunk := range batch.Chunks {
		// The watcher's events mean something only within their own chunk.
		if len(chunk.Events) < fewEvents && chunk.Instance != schema.Watcher {
			chunk.Events = g.gather(chunk)
		}
		if len(chunk.Events) > 0 {
			ready.Chunks = append(ready.Chunks, chunk)
		}
	}
	for _, p := range batch.Presence {
		if p.ClockOffset != nil {
			ready.Presence = append(ready.Presence, p)
		} else {
			g.size += 1 + len(p.Runs) + len(p.Rejected) + len(p.Sends)
			g.presences.add(&g.waiting, p)
		}
	}
	if g.size > maxGathered {
		ready.Add(g.rest())
	}
	return ready
}

// gather returns the stream's events once they are enough.
func (g *gatherer) gather(chunk schema.Chunk) []schema.Event {
	key := linkKey{chunkKey{chunk.Stream, chunk.Instance}, chunk.Peer}
	g.size += len(chunk.Events)
	index, known := g.chunkIndex[key]
	if !known {
		if g.chunkIndex == nil {
			g.chunkIndex = map[linkKey]int{}
		}
		g.chunkIndex[key], g.waiting.Chunks = len(g.waiting.Chunks), append(g.waiting.Chunks, chunk)
		return nil
	}
	waiting := &g.waiting.Chunks[index]
	if len(waiting.Events)+len(chunk.Events) < fewEvents {
		waiting.Events = append(waiting.Events, chunk.Events...)
		return nil
	}
	events := slices.Concat(waiting.Events, chunk.Events)
	waiting.Events, g.size = nil, g.size-len(events)
	return events
}

// rest returns all that waits.
func (g *gatherer) rest() schema.Batch {
	rest := g.waiting
	*g = gatherer{}
	rest.Chunks = slices.DeleteFunc(rest.Chunks, func(c schema.Chunk) bool { return len(c.Events) == 0 })
	for i := range rest.Chunks {
		rest.Chunks[i].Events = slices.Clone(rest.Chunks[i].Events)
	}
	return rest
}

package otlp

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/commitaudit/commitaudit/schema"
)

// builder gathers one request's evidence. A decoder fills span and resource,
// and calls endSpan, endScope and endResource as each of those ends.
type builder struct {
	span     span
	resource attributes
	// fromFile admits observations. Over the network, any consumer could speak for the broker.
	fromFile bool

	claims   []claim
	ranges   []schema.Range
	attempts []schema.Attempt
	// The claims from these indexes on still wait for their scope, or their resource.
	scopeStart, resourceStart int
	// resources counts the resources that have ended.
	resources int

	streamTable

	batch      schema.Batch
	chunkIndex map[chunkKey]int
	chunkSizes []int
	linkIndex  map[linkKey]int
	presences  presences

	sends []send

	census censusTaker

	tally Tally
	// rejectedAt is the line of the span of tally.FirstRejection in a file.
	rejectedAt int

	// events counts at least one for each claim, and reserved is the part of share that is held for them.
	events, reserved int
	share            *share
	// stopped is why the request must be read no further.
	stopped error
}

type chunkKey struct {
	stream   schema.Stream
	instance schema.Instance
}

var builders = sync.Pool{New: func() any {
	return &builder{
		streamTable: streamTable{nameIndex: map[string]int{}, streamIndex: map[uint64]int{}},
		chunkIndex:  map[chunkKey]int{},
		presences:   presences{},
	}
}}

func newBuilder(held *share) *builder {
	b := builders.Get().(*builder)
	b.share = held
	return b
}

// release keeps the builder's memory for another request, unless a huge one grew it.
func (b *builder) release() {
	const maxPooled = 1 << 15
	if cap(b.claims)+cap(b.ranges)+cap(b.attempts)/4+cap(b.span.links)+cap(b.span.array.numbers)+cap(b.span.offsets.numbers) > maxPooled {
		return
	}
	b.restart()
	// What the attributes borrow would keep the request's body alive.
	b.span = span{attributes: attributes{array: bounds{numbers: b.span.array.numbers}, offsets: bounds{numbers: b.span.offsets.numbers}}}
	b.resource, b.share, b.fromFile = attributes{}, nil, false
	builders.Put(b)
}

// restart forgets all evidence, and keeps the resource that is being read.
func (b *builder) restart() {
	b.forgetStreams()
	clear(b.chunkIndex)
	clear(b.presences)
	b.claims, b.ranges, b.attempts, b.chunkSizes, b.sends = b.claims[:0], b.ranges[:0], b.attempts[:0], b.chunkSizes[:0], b.sends[:0]
	b.census = censusTaker{scopes: b.census.scopes[:0]}
	b.batch, b.tally, b.linkIndex, b.stopped = schema.Batch{}, Tally{}, nil, nil
	b.scopeStart, b.resourceStart, b.events, b.reserved = 0, 0, 0, 0
}

// endScope applies their emitter's dialect to the spans since the last scope.
func (b *builder) endScope(name []byte) {
	exportFlags, exported := exportScopes[string(name)]
	candidates := dialectsByScope[string(name)]
	for i := b.scopeStart; i < len(b.claims); i++ {
		c := &b.claims[i]
		c.translate(choose(candidates, c.listener, c.event.Op))
		c.inNoRun = exported && b.fromFile
		c.event.Flags |= exportFlags
	}
	b.countScope(name)
	b.scopeStart = len(b.claims)
}

// endResource accepts or rejects the spans since the last resource, now that their instance is known.
func (b *builder) endResource() {
	b.settleResource()
	b.resource.reset()
}

func (b *builder) settleResource() {
	b.resources++
	if len(b.census.scopes) == 0 && len(b.claims) == b.resourceStart {
		return
	}
	instance, badInstance := instanceOf(&b.resource)
	b.countResource(instance, badInstance)
	if string(b.resource.word(fieldScope)) == scopeOBI {
		b.claims = b.claims[:b.resourceStart]
	}
	b.settle(b.claims[b.resourceStart:], instance, badInstance)
	b.scopeStart, b.resourceStart = len(b.claims), len(b.claims)
	b.weigh()
}

func (b *builder) settle(claims []claim, instance schema.Instance, badInstance error) {
	// Runs do not continue from another resource, which may be another life of this instance.
	seen, consumed := schema.Presence{Instance: instance}, false
	for i := range claims {
		c := &claims[i]
		if c.laterLink && badInstance != nil {
			continue
		}
		if c.problem == nil && c.kind == claimsObservation {
			b.tally.Evidence++
			continue
		}
		if c.problem == nil && c.kind != claimsNothing {
			c.problem = badInstance
		}
		if c.problem != nil {
			b.reject(c)
			if c.consumer {
				seen.Rejected = append(seen.Rejected, c.period())
			}
			continue
		}
		if c.event.Seq != 0 && !c.inNoRun && !c.laterLink {
			seen.Runs = appendSeq(seen.Runs, c.event.Seq, c.period())
		}
		if c.sent && badInstance == nil {
			b.sends = append(b.sends, send{instance: instance, trace: c.event.TraceID, began: c.event.Began, toRetry: c.toRetry})
		}
		seen.Closed = seen.Closed || c.kind == claimsClose
		seen.Killed = seen.Killed || c.kind == claimsKill
		if c.kind == claimsRunning {
			seen.Running = append(seen.Running, b.running(c))
		}
		if c.kind == claimsOffsets {
			if !c.laterLink {
				b.tally.Evidence++
			}
			consumed = true
			c.chunk, c.accepted = b.chunkOf(&b.streams[c.stream], &instance), true
			b.chunkSizes[c.chunk] += c.events()
		}
	}
	seen.Isolation, seen.ResetPolicy = settingsOf(&b.resource)
	if badInstance == nil && (seen.Closed || seen.Killed || len(seen.Running)+len(seen.Runs)+len(seen.Rejected) > 0 || consumed && seen.Isolation+seen.ResetPolicy != "") {
		b.presences.add(&b.batch, seen)
	}
}

func (b *builder) reject(c *claim) {
	if b.tally.Rejected += 1 + c.alsoRejected; b.tally.FirstRejection != "" {
		return
	}
	b.tally.FirstRejection, b.rejectedAt = c.problem.Error(), c.at
	if id := c.event.SpanID; id != [8]byte{} {
		b.tally.FirstRejection = fmt.Sprintf("span %x: %v", id, c.problem)
	}
}

func (b *builder) chunkOf(named *spanStream, instance *schema.Instance) int {
	if named.resource == b.resources {
		return named.chunk
	}
	key := chunkKey{named.Stream, *instance}
	key.stream.Group = cmp.Or(key.stream.Group, instance.Service, schema.UnknownService)
	index, known := b.chunkIndex[key]
	if !known {
		if b.batch.Chunks == nil {
			b.batch.Chunks = make([]schema.Chunk, 0, len(b.streams))
		}
		index = len(b.batch.Chunks)
		b.chunkIndex[key] = index
		b.batch.Chunks = append(b.batch.Chunks, schema.Chunk{Stream: key.stream, Instance: key.instance, Imported: b.fromFile})
		b.chunkSizes = append(b.chunkSizes, 0)
	}
	named.chunk, named.resource = index, b.resources
	return index
}

// allocateEvents gives a request's chunks one array. A file's have their own, since some are kept and some are joined.
func (b *builder) allocateEvents() {
	total := 0
	for _, size := range b.chunkSizes {
		total += size
	}
	var spare []schema.Event
	for i, size := range b.chunkSizes {
		if b.fromFile {
			spare = make([]schema.Event, size)
		} else if i == 0 {
			spare = make([]schema.Event, total)
		}
		b.batch.Chunks[i].Events, spare = spare[:0:size], spare[size:]
	}
}

func (b *builder) addEvents(c *claim) {
	e, events := c.event, b.batch.Chunks[c.chunk].Events
	if e.Op != schema.OpProcess {
		// Only now is it known whether the span's dialect makes it an attempt.
		e.Key, e.Operation, e.Flags, c.ties = 0, 0, e.Flags&^attemptFlags, nil
	}
	for _, e.Range = range b.ranges[c.from:c.to] {
		events = append(events, e)
	}
	for _, a := range b.attempts[c.packedFrom:c.packedTo] {
		e.Range = schema.Range{Start: a.Offset, End: a.Offset + 1}
		e.Began, e.Ended = c.event.Began+a.Began, c.event.Began+a.Ended
		e.Key, e.Operation = cmp.Or(a.Key, c.event.Key), cmp.Or(a.Operation, c.event.Operation)
		events = append(events, e)
	}
	b.batch.Chunks[c.chunk].Events = events
	if c.ties != nil {
		b.addLinks(c, &events[len(events)-1])
		b.weigh()
	}
}

// finish returns a batch that shares no memory with the builder or the request.
func (b *builder) finish() (schema.Batch, Tally, error) {
	if b.stopped != nil {
		return schema.Batch{}, Tally{}, b.stopped
	}
	b.allocateEvents()
	for i := range b.claims {
		if c := &b.claims[i]; c.accepted {
			b.addEvents(c)
		}
		if b.stopped != nil {
			return schema.Batch{}, Tally{}, b.stopped
		}
	}
	b.addSends()
	for i := range b.batch.Presence {
		b.batch.Presence[i].Rejected = coverPeriods(b.batch.Presence[i].Rejected)
	}
	for i := range b.claims {
		if observed := b.claims[i].observed; observed != nil {
			observed.addTo(&b.batch)
		}
	}
	b.tally.Other = b.tally.Spans - b.tally.Evidence - b.tally.Rejected
	return b.batch, b.tally, nil
}

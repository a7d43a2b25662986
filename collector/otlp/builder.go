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

	statements []statement
	ranges     []schema.Range
	attempts   []schema.Attempt
	// The statements from these indexes on still wait for their scope, or their resource.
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

	// events counts at least one for each statement, and reserved is the part of share that is held for them.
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
	if cap(b.statements)+cap(b.ranges)+cap(b.attempts)/4+cap(b.span.links)+cap(b.span.array.numbers)+cap(b.span.offsets.numbers) > maxPooled {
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
	b.statements, b.ranges, b.attempts, b.chunkSizes, b.sends = b.statements[:0], b.ranges[:0], b.attempts[:0], b.chunkSizes[:0], b.sends[:0]
	b.census = censusTaker{scopes: b.census.scopes[:0]}
	b.batch, b.tally, b.linkIndex, b.stopped = schema.Batch{}, Tally{}, nil, nil
	b.scopeStart, b.resourceStart, b.events, b.reserved = 0, 0, 0, 0
}

// endScope applies their emitter's dialect to the spans since the last scope.
func (b *builder) endScope(name []byte) {
	exportFlags, exported := exportScopes[string(name)]
	candidates := dialectsByScope[string(name)]
	for i := b.scopeStart; i < len(b.statements); i++ {
		st := &b.statements[i]
		st.translate(choose(candidates, st.listener, st.event.Op))
		st.inNoRun = exported && b.fromFile
		st.event.Flags |= exportFlags
	}
	b.countScope(name)
	b.scopeStart = len(b.statements)
}

// endResource accepts or rejects the spans since the last resource, now that their instance is known.
func (b *builder) endResource() {
	b.settleResource()
	b.resource.reset()
}

func (b *builder) settleResource() {
	b.resources++
	if len(b.census.scopes) == 0 && len(b.statements) == b.resourceStart {
		return
	}
	instance, badInstance := instanceOf(&b.resource)
	b.countResource(instance, badInstance)
	if string(b.resource.word(fieldScope)) == scopeOBI {
		b.statements = b.statements[:b.resourceStart]
	}
	b.settle(b.statements[b.resourceStart:], instance, badInstance)
	b.scopeStart, b.resourceStart = len(b.statements), len(b.statements)
	b.weigh()
}

func (b *builder) settle(statements []statement, instance schema.Instance, badInstance error) {
	// Runs do not continue from another resource, which may be another life of this instance.
	seen, consumed := schema.Presence{Instance: instance}, false
	for i := range statements {
		st := &statements[i]
		if st.laterLink && badInstance != nil {
			continue
		}
		if st.problem == nil && st.kind == statesObservation {
			b.tally.Evidence++
			continue
		}
		if st.problem == nil && st.kind != statesNothing {
			st.problem = badInstance
		}
		if st.problem != nil {
			b.reject(st)
			if st.consumer {
				seen.Rejected = append(seen.Rejected, st.period())
			}
			continue
		}
		if st.event.Seq != 0 && !st.inNoRun && !st.laterLink {
			seen.Runs = appendSeq(seen.Runs, st.event.Seq, st.period())
		}
		if st.sent && badInstance == nil {
			b.sends = append(b.sends, send{instance: instance, trace: st.event.TraceID, began: st.event.Began, toRetry: st.toRetry})
		}
		seen.Closed = seen.Closed || st.kind == statesClose
		seen.Killed = seen.Killed || st.kind == statesKill
		if st.kind == statesRunning {
			seen.Running = append(seen.Running, b.running(st))
		}
		if st.kind == statesOffsets {
			if !st.laterLink {
				b.tally.Evidence++
			}
			consumed = true
			st.chunk, st.accepted = b.chunkOf(&b.streams[st.stream], &instance), true
			b.chunkSizes[st.chunk] += st.events()
		}
	}
	seen.Isolation, seen.ResetPolicy = settingsOf(&b.resource)
	if badInstance == nil && (seen.Closed || seen.Killed || len(seen.Running)+len(seen.Runs)+len(seen.Rejected) > 0 || consumed && seen.Isolation+seen.ResetPolicy != "") {
		b.presences.add(&b.batch, seen)
	}
}

func (b *builder) reject(st *statement) {
	b.tally.Rejected += 1 + st.alsoRejected
	if b.tally.FirstRejection != "" {
		return
	}
	b.tally.FirstRejection, b.rejectedAt = st.problem.Error(), st.at
	if id := st.event.SpanID; id != [8]byte{} {
		b.tally.FirstRejection = fmt.Sprintf("span %x: %v", id, st.problem)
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

func (b *builder) addEvents(st *statement) {
	e, events := st.event, b.batch.Chunks[st.chunk].Events
	if e.Op != schema.OpProcess {
		// Only now is it known whether the span's dialect makes it an attempt.
		e.Key, e.Operation, e.Flags, st.ties = 0, 0, e.Flags&^attemptFlags, nil
	}
	for _, e.Range = range b.ranges[st.from:st.to] {
		events = append(events, e)
	}
	for _, a := range b.attempts[st.packedFrom:st.packedTo] {
		e.Range = schema.Range{Start: a.Offset, End: a.Offset + 1}
		e.Began, e.Ended = st.event.Began+a.Began, st.event.Began+a.Ended
		e.Key, e.Operation = cmp.Or(a.Key, st.event.Key), cmp.Or(a.Operation, st.event.Operation)
		events = append(events, e)
	}
	b.batch.Chunks[st.chunk].Events = events
	if st.ties != nil {
		b.addLinks(st, &events[len(events)-1])
		b.weigh()
	}
}

// finish returns a batch that shares no memory with the builder or the request.
func (b *builder) finish() (schema.Batch, Tally, error) {
	if b.stopped != nil {
		return schema.Batch{}, Tally{}, b.stopped
	}
	b.allocateEvents()
	for i := range b.statements {
		if st := &b.statements[i]; st.accepted {
			b.addEvents(st)
		}
		if b.stopped != nil {
			return schema.Batch{}, Tally{}, b.stopped
		}
	}
	b.addSends()
	for i := range b.batch.Presence {
		b.batch.Presence[i].Rejected = coverPeriods(b.batch.Presence[i].Rejected)
	}
	for i := range b.statements {
		if observed := b.statements[i].observed; observed != nil {
			observed.addTo(&b.batch)
		}
	}
	b.tally.Other = b.tally.Spans - b.tally.Evidence - b.tally.Rejected
	return b.batch, b.tally, nil
}

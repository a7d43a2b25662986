package recorder

import (
	"sync"

	"go.opentelemetry.io/otel/trace"

	"github.com/commitaudit/commitaudit/schema"
)

// partition orders one partition's events, and decides which may share a span.
// Each event reads the clock under mu, so the order of times is the order of calls.
type partition struct {
	recorder *Recorder
	name     Partition

	mu       sync.Mutex
	lastTime int64
	listed   bool   // in recorder.open
	position uint64 // one past the highest offset polled since the last release, or 0
	covered  uint64 // the offset of the last commit sent
	late     bool   // in recorder.late
	polls    batch
	attempts [schema.RolledBack + 1]batch // by outcome; no offset is in two
}

func (p *partition) polled(offsets schema.Range) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.recorder.closed.Load() {
		return
	}
	// An attempt belongs to the latest poll of its record that started no later
	// than it did. So attempts never stay open across the start of a poll span,
	// and a poll never joins a span that is older than an attempt at its records.
	if p.polls.empty() || p.polls.full() || offsets.Start < p.polls.past() || p.attempted(offsets) {
		p.cut()
	}
	p.add(&p.polls, offsets)
	p.position = max(p.position, offsets.End)
}

// done reports whether it came in time to be recorded.
func (p *partition) done(offset uint64, outcome schema.Outcome, parent trace.SpanContext) bool {
	record := schema.Range{Start: offset, End: offset + 1}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.recorder.closed.Load() {
		return false
	}
	if p.attempts[outcome].full() || p.attempted(record) {
		p.cut()
	}
	if offset < p.covered && !p.late {
		p.late = true
		p.recorder.listLate(p)
	}
	if !parent.IsValid() {
		p.add(&p.attempts[outcome], record)
		return true
	}
	now := p.tick()
	p.push(span{op: schema.OpProcess, outcome: outcome, parent: new(parent), offsets: schema.Ranges{record}, start: now, end: now})
	return true
}

func (p *partition) held() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.position > 0
}

// release reports whether the partition was held.
func (p *partition) release() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.position == 0 || p.recorder.closed.Load() {
		return false
	}
	p.cut()
	now := p.tick()
	p.push(span{op: schema.OpRelease, position: p.position, start: now, end: now})
	p.position = 0
	return true
}

// stamp returns a time that every earlier span ends before, and every later one starts after.
func (p *partition) stamp() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
	return p.tick()
}

// commit is stamp for a commit that is being sent.
func (p *partition) commit(offset uint64) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.covered = offset
	p.cut()
	return p.tick()
}

// flushLate is cut for a caller that has taken p off the recorder's late list.
func (p *partition) flushLate() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
	p.late = false
}

// flush is cut for a caller that has taken p off the recorder's open list.
func (p *partition) flush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
	p.listed = false
}

func (p *partition) attempted(offsets schema.Range) bool {
	for i := range p.attempts {
		if p.attempts[i].overlaps(offsets) {
			return true
		}
	}
	return false
}

func (p *partition) add(to *batch, offsets schema.Range) {
	to.add(offsets, p.tick())
	if !p.listed {
		p.listed = true
		p.recorder.listOpen(p)
	}
}

func (p *partition) cut() {
	p.cutBatch(&p.polls, schema.OpPoll, schema.OK)
	for outcome := range p.attempts {
		p.cutBatch(&p.attempts[outcome], schema.OpProcess, schema.Outcome(outcome))
	}
}

func (p *partition) cutBatch(open *batch, op schema.Op, outcome schema.Outcome) {
	if !open.empty() {
		b := open.take()
		p.push(span{op: op, outcome: outcome, offsets: b.offsets, start: b.start, end: b.end})
	}
}

func (p *partition) push(s span) {
	s.partition = p.name
	p.recorder.queue.push(s)
}

// tick never repeats, however coarse the system's clock is.
func (p *partition) tick() int64 {
	p.lastTime = max(p.lastTime+1, p.recorder.now())
	return p.lastTime
}

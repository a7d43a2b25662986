package recorder

import (
	"sync"

	"go.opentelemetry.io/otel/trace"

	"github.com/commitaudit/commitaudit/schema"
)

// partition orders one partition's events, and decides which may share a span.
// Each event gets its time under mu, so the order of times is the order of calls.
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
	attempts []attemptBatch // no offset is in two
	// attemptsPast is above every offset in attempts.
	attemptsPast uint64
	running      running
	scratch      []byte // for the journal
}

type attemptBatch struct {
	batch
	outcome schema.Outcome
	dense   bool
}

func (p *partition) polled(offsets schema.Range) {
	now := p.recorder.now()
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
	p.add(&p.polls, schema.OpPoll, schema.OK, step{offsets: offsets, at: p.tickAt(now)})
	p.position = max(p.position, offsets.End)
}

// done reports whether it came in time to be recorded, and any misuse of Started that it shows.
func (p *partition) done(a *attemptReport, parent *trace.SpanContext) (bool, error) {
	now := p.recorder.now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.recorder.closed.Load() {
		return false, nil
	}
	p.attempt(a, parent, now)
	return true, p.ended(a)
}

func (p *partition) attempt(a *attemptReport, parent *trace.SpanContext, now int64) {
	record := schema.Range{Start: uint64(a.Offset), End: uint64(a.Offset) + 1}
	if p.batchFor(a).full() || p.attempted(record) {
		p.cut()
	}
	if record.Start < p.covered && !p.late {
		p.late = true
		p.recorder.listLate(p)
	}
	next := step{record, p.tickAt(now), a.Key, a.Operation}
	if parent == nil && a.Origin == nil && !a.Forwarding {
		p.add(p.batchFor(a), schema.OpProcess, a.Outcome, next)
		p.attemptsPast = max(p.attemptsPast, record.End)
		return
	}
	var alone batch
	alone.add(next)
	s := alone.take(schema.OpProcess, a.Outcome)
	s.parent, s.origin, s.copy, s.forwarding = parent, a.Origin, a.Copy, a.Forwarding
	if a.Forwarding { // After a kill, only this span would show that a second copy is the second.
		p.cut()
		defer p.recorder.queue.hurry()
	}
	p.push(s)
}

// batchFor makes batches on demand, since most partitions only ever need one.
func (p *partition) batchFor(a *attemptReport) *batch {
	for i := range p.attempts {
		if b := &p.attempts[i]; b.outcome == a.Outcome && b.dense == a.dense() {
			return &b.batch
		}
	}
	p.attempts = append(p.attempts, attemptBatch{outcome: a.Outcome, dense: a.dense()})
	return &p.attempts[len(p.attempts)-1].batch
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
	if offsets.Start >= p.attemptsPast {
		return false
	}
	for i := range p.attempts {
		if p.attempts[i].overlaps(offsets) {
			return true
		}
	}
	return false
}

func (p *partition) add(to *batch, op schema.Op, outcome schema.Outcome, next step) {
	if p.recorder.journal != nil {
		p.saveStep(to, op, outcome, &next)
	}
	to.add(next)
	if !p.listed {
		p.listed = true
		p.recorder.listOpen(p)
	}
}

func (p *partition) cut() {
	p.cutBatch(&p.polls, schema.OpPoll, schema.OK)
	for i := range p.attempts {
		p.cutBatch(&p.attempts[i].batch, schema.OpProcess, p.attempts[i].outcome)
	}
	p.attemptsPast = 0
}

func (p *partition) cutBatch(open *batch, op schema.Op, outcome schema.Outcome) {
	if !open.empty() {
		p.push(open.take(op, outcome))
	}
}

func (p *partition) push(s span) {
	s.partition = p.name
	p.recorder.queue.push(s)
}

func (p *partition) tick() int64 { return p.tickAt(p.recorder.now()) }

// tickAt never repeats or goes back, however coarse the system's clock is. So
// the calls for each record can read the clock before they take the lock.
func (p *partition) tickAt(now int64) int64 {
	p.lastTime = max(p.lastTime+1, now)
	return p.lastTime
}

package recorder

import (
	"errors"
	"fmt"

	"github.com/commitaudit/commitaudit/exporters/internal/journal"
	"github.com/commitaudit/commitaudit/schema"
)

// maxRunning bounds what a partition remembers of handlers that never report their end.
const maxRunning = 1 << 16

var (
	errUnstarted = errors.New("a record was done without Started, though Options.ReportsStarts is set")
	errUnended   = fmt.Errorf("over %d records of one partition were started and never done", maxRunning)
)

// running is the records of a partition whose handlers have started and not ended.
type running struct {
	offsets map[uint64]struct{}
	entry   journal.Entry
}

// started records that a handler is about to run. Only a journal keeps that, and only with Options.ReportsStarts.
func (r *Recorder) started(at Partition, offset int64) {
	if r.startsKnown.Load() && r.valid(at, offset, offset) {
		r.forgetStarts(r.partition(at).started(uint64(offset)))
	}
}

// forgetStarts stops trusting the application's calls of Started, if there is a cause.
func (r *Recorder) forgetStarts(cause error) {
	if cause != nil && r.startsKnown.Swap(false) {
		r.misuse(fmt.Errorf("commitaudit: %w, so after a kill this run's losses will only be probable", cause))
	}
}

func (p *partition) started(offset uint64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.recorder.closed.Load() {
		return nil
	}
	if len(p.running.offsets) == maxRunning {
		p.recorder.queue.knowStarts(false)
		return errUnended
	}
	if p.running.offsets == nil {
		p.running.offsets = map[uint64]struct{}{}
	}
	p.running.offsets[offset] = struct{}{}
	p.saveRunning(offset<<1 | 1)
	return nil
}

// ended follows the attempt into the journal, so that a kill finds its record in at least one of the two.
func (p *partition) ended(a *attemptReport) error {
	if !p.recorder.startsKnown.Load() {
		return nil
	}
	before := len(p.running.offsets)
	delete(p.running.offsets, uint64(a.Offset))
	if len(p.running.offsets) < before {
		p.saveRunning(uint64(a.Offset) << 1)
	} else if a.Outcome == schema.OK { // A record can be filtered or given up with no handler.
		p.recorder.queue.knowStarts(false)
		return errUnstarted
	}
	return nil
}

// saveRunning appends a change: twice the offset, plus 1 for a start. An entry that is mostly history is written anew.
func (p *partition) saveRunning(change uint64) {
	w, r := p.recorder.journal, &p.running
	if n := r.entry.Len(); n > 0 && n < 1024+32*len(r.offsets) {
		p.scratch = appendNumbers(p.scratch[:0], change)
		w.Append(&r.entry, p.scratch)
		return
	}
	now := p.tick()
	p.scratch = appendSpan(p.scratch[:0], &span{op: opRunning, partition: p.name, start: now, end: now})
	for offset := range r.offsets {
		p.scratch = appendNumbers(p.scratch, offset<<1|1)
	}
	old := r.entry
	r.entry = journal.Entry{}
	w.Append(&r.entry, p.scratch)
	w.Free(&old)
}

// running replays the changes that saveRunning appended.
func (r *entryReader) running() schema.Ranges {
	started := map[uint64]bool{}
	for len(r.rest) > 0 {
		change := r.number()
		started[change>>1] = change&1 != 0
	}
	var records []schema.Range
	for offset, running := range started {
		if running {
			records = append(records, schema.Range{Start: offset, End: offset + 1})
		}
	}
	return schema.Normalize(records)
}

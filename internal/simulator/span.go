package simulator

import (
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// opClose is the one span that belongs to no stream.
const opClose schema.Op = 0

// span is one entry of the ledger: something that a process did.
type span struct {
	op      schema.Op
	outcome schema.Outcome
	// records is set on polls and attempts, offset on commits and releases.
	records []uint64
	offset  uint64

	index    int
	process  *process
	delivery *delivery
	// began and ended are true time. ended stays 0 if a crash came first.
	began, ended time.Duration
	// seq is counted even where the process does not export it.
	seq      uint64
	exported bool
}

// delivery is one pass of one owner over a partition. A seek starts the next.
type delivery struct {
	tenure *tenure
	number int
	spans  []*span
}

func (s *span) disposes() bool {
	return s.op == schema.OpProcess && s.ended != 0 && s.outcome.Disposes()
}

func (s *span) commits() bool { return s.op == schema.OpCommit && s.outcome == schema.OK }

// perform enters a span in the ledger and lets it take its time. The tasks of
// a dead process run on until they return, but leave no trace.
func (w *world) perform(s *span, duration time.Duration) {
	p := s.process
	if p.dead {
		return
	}
	s.index, s.began = len(w.ledger), w.tick()
	w.ledger = append(w.ledger, s)
	if d := s.delivery; d != nil {
		d.spans = append(d.spans, s)
		log := d.tenure.partition
		for _, offset := range s.records {
			log.accounts[offset] = append(log.accounts[offset], s)
		}
		if s.commits() {
			log.committed = s.offset
		}
	}
	w.sleep(duration)
	if p.dead {
		return
	}
	p.ended = append(p.ended, s)
	s.ended, s.seq, s.exported = w.tick(), uint64(len(p.ended)), true
	if p.dropsSpans && s.op == schema.OpProcess && w.chance(6) {
		w.note("dropped span")
		s.exported = false
	}
}

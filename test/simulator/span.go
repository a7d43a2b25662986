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
	// reported is when the exporter had the span: at its end, or at its transaction's if it was withheld.
	reported time.Duration
	withheld bool

	// message is what an attempt was made at, in a history with detours, and copy what it wrote.
	message, copy         *message
	namesCopy, forwarding bool
	// transaction is the commit that ended an attempt's transaction, and void is set unless that took effect.
	transaction *span
	void        bool
	// pack lists the attempts that leave in this span. All but the last of them are carried.
	pack    []*span
	carried bool
}

func (s *span) inDoubt() bool { return s.transaction != nil && s.transaction.outcome == schema.Unknown }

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
			log.committed, log.commits = s.offset, append(log.commits, s)
		}
	}
	w.sleep(duration)
	if p.dead {
		return
	}
	s.ended = w.tick()
	if !s.withheld {
		w.report(s)
	}
}

// report hands a span that has ended to its process's exporter.
func (w *world) report(s *span) {
	p := s.process
	if p.dead {
		return
	}
	p.ended = append(p.ended, s)
	s.reported, s.seq, s.exported = s.ended, uint64(len(p.ended)), true
	if s.withheld {
		s.reported = w.tick()
	}
	if p.dropsSpans && s.op == schema.OpProcess && w.chance(6) {
		w.note("dropped span")
		s.exported = false
	}
}

package simulator

import (
	"fmt"
	"math"

	"github.com/commitaudit/commitaudit/schema"
)

// poison is more failures than any consumer has patience for.
const poison = math.MaxInt

// message is a record with its content.
type message struct {
	partition      *partition
	offset         uint64
	key, operation string
	// origin is the first message, on a copy whose headers name it.
	origin *message
	// failures is how many more attempts will fail.
	failures int
	redriven int
	// attempts holds an original's attempts and forwardings, at its copies too, in the order they began.
	attempts []*span
}

func (m *message) original() *message { return either(m.origin != nil, m.origin, m) }

func (m *message) copy() *message {
	return &message{key: m.key, operation: m.operation, origin: m.original(), failures: m.failures}
}

func (m *message) record() schema.Record {
	return schema.Record{Stream: m.partition.stream, Offset: m.offset}
}

// store gives a message its offset. It is not yet among the records that a consumer is handed.
func (p *partition) store(m *message) {
	m.partition, m.offset, p.messages[p.end] = p, p.end, m
	p.end++
}

func (w *world) publish(p *partition, count int) {
	l := w.layout
	for range count {
		m := &message{}
		if l.keys > 0 && w.chance(90) {
			// Every partition has the same keys, which order nothing between partitions.
			m.key = fmt.Sprint("customer-", w.IntN(l.keys))
		}
		if l.namesOperations {
			m.operation = fmt.Sprint("payment-", len(l.originals))
			if l.producerRepeats && len(l.originals) > 0 && w.chance(10) {
				w.note("operation published twice")
				m.operation = pick(w.dice, l.originals...).operation
			}
		}
		if w.chance(l.failingShare) {
			m.failures = pick(w.dice, 1, 1, 2, 3, 5, 9, 10, poison, poison, poison)
		}
		p.store(m)
		p.records, l.originals = append(p.records, m.offset), append(l.originals, m)
		if p.holey && w.chance(20) {
			p.end += uint64(w.between(1, 4))
		}
	}
}

// post stores the copy that a span wrote, and hands it to its reader once the topic's delay is over.
func (w *world) post(s *span) {
	to, copied := s.copy.partition, s.copy
	to.store(copied)
	if s.void {
		return
	}
	w.layout.travelling++
	due := w.tick() + to.delay
	w.spawn(func() {
		w.suspend(due, nil)
		to.records = append(to.records, copied.offset)
		w.layout.travelling--
	})
}

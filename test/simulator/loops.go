package simulator

import (
	"iter"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

const commitInterval = 60 * time.Millisecond

// handled works through records in order, and yields the offset after each unit.
func (t *tenure) handled(records []uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for unit := range slices.Chunk(records, t.process.unitSize) {
			if t.interrupted() {
				return
			}
			t.handle(unit)
			t.done = after(unit)
			if !yield(t.done) {
				return
			}
		}
	}
}

func (t *tenure) commitPerRecord() {
	for next := range t.handled(t.poll(t.peek())) {
		t.commit(next)
	}
}

func (t *tenure) commitPerBatch() {
	for next := range t.handled(t.poll(t.peek())) {
		if next == t.position {
			t.commit(next)
		}
	}
}

func (t *tenure) commitPeriodically() {
	for next := range t.handled(t.poll(t.peek())) {
		if t.now-t.lastCommitAt >= commitInterval {
			t.commit(next)
		}
	}
}

func (t *tenure) transact() {
	records := t.poll(t.peek())
	if t.chance(25) {
		t.note("rolled-back transaction")
		t.attempt(records, schema.RolledBack)
		t.send(t.position, schema.RolledBack)
		t.seek(t.done)
		return
	}
	t.attempt(records, schema.OK)
	t.done = t.position
	t.insist(t.done)
}

func (t *tenure) commitFirst() {
	records := t.poll(t.peek())
	t.commit(t.position)
	for next := range t.handled(records) {
		if t.process.withdraws && next < t.position && t.chance(12) {
			t.note("withdrawn commit")
			t.attempt(t.partition.from(next)[:1], schema.Failed)
			t.drain()
			t.insist(next)
			t.seek(next)
			return
		}
	}
}

func (t *tenure) commitInRead() {
	record := t.peek()[:1]
	t.insist(after(record))
	t.handle(t.poll(record))
	t.done = t.position
}

// pool shares one poll among workers, and calls finished as each unit is done.
// It keeps t.done at the low watermark.
func (t *tenure) pool(records []uint64, finished func(next uint64)) {
	units := slices.Collect(slices.Chunk(records, min(t.process.unitSize, 2)))
	complete := make([]bool, len(units))
	taken, low := 0, 0
	workers := t.between(2, 4)
	for range workers {
		t.inBackground(func() {
			for taken < len(units) && !t.interrupted() {
				mine := taken
				taken++
				t.handle(units[mine])
				complete[mine] = true
				for ; low < len(units) && complete[low]; low++ {
					t.done = after(units[low])
				}
				finished(after(units[mine]))
			}
			workers--
		})
	}
	t.await(func() bool { return workers == 0 })
}

func (t *tenure) poolWithWatermark() {
	sent := t.done
	t.pool(t.poll(t.peek()), func(uint64) {
		if t.done > sent {
			sent = t.done
			t.commit(sent)
		}
	})
}

func (t *tenure) poolWithHighest() {
	var sent uint64
	t.pool(t.poll(t.peek()), func(next uint64) {
		if next > sent {
			sent = next
			t.commit(sent)
		}
	})
}

func (t *tenure) poolWithAutoCommit() {
	records := t.poll(t.peek())
	if !t.timerSet {
		t.timerSet = true
		t.inBackground(func() {
			t.sleep(t.lasting(time.Millisecond, commitInterval))
			t.timerSet = false
			t.commitAndWait(t.position)
		})
	}
	t.pool(records, func(uint64) {})
}

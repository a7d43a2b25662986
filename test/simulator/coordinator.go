package simulator

import (
	"slices"
	"time"
)

// replayGap is the least time before a deliberate replay: far beyond any skew.
const replayGap = 5 * time.Minute

// coordinate is the plot: records arrive, and something disturbs the group as it reads them.
func (w *world) coordinate() {
	for number := range w.between(1, 3) {
		w.partitions = append(w.partitions, w.createPartition(number))
	}
	w.produceEverywhere()
	w.maxProcesses = pick(w.dice, 1, 3, 5, 5, 5, 5, 5, 5)
	for range min(pick(w.dice, 1, 1, 2), w.maxProcesses) {
		w.startProcess()
	}
	w.adoptOrphans()
	for range w.between(1, 5) {
		w.sleep(w.lasting(time.Millisecond, 90*time.Millisecond))
		w.disturb()
		w.adoptOrphans()
		if w.chance(15) {
			w.quietSpell()
		}
		w.produceEverywhere()
	}
	w.conclude()
}

func (w *world) produceEverywhere() {
	for _, p := range w.partitions {
		w.produce(p, w.between(4, 18))
	}
}

func (w *world) disturb() {
	// A process may go only while another can take over.
	replaceable := len(w.living()) > 1 || w.mayStart()
	switch n := w.IntN(100); {
	case w.mishaps && replaceable && n < 35:
		w.crash(pick(w.dice, w.partitions...).owner.process)
		w.sleep(pick(w.dice, time.Millisecond, time.Second, 45*time.Second, 3*time.Minute))
	case w.mishaps && replaceable && n < 43:
		w.expel(pick(w.dice, w.partitions...))
	case w.mishaps && n < 53:
		w.replay()
	case replaceable && n%3 == 0:
		w.close(pick(w.dice, w.living()...))
	case replaceable:
		w.rebalance(pick(w.dice, w.partitions...))
	}
}

func (w *world) mayStart() bool { return len(w.processes) < w.maxProcesses }

func (w *world) living() []*process {
	return slices.DeleteFunc(slices.Clone(w.processes), func(p *process) bool { return p.dead })
}

// successor finds or starts a process other than the given one.
func (w *world) successor(old *process) *process {
	others := slices.DeleteFunc(w.living(), func(p *process) bool { return p == old })
	if len(others) == 0 || w.mayStart() && w.chance(25) {
		return w.startProcess()
	}
	return pick(w.dice, others...)
}

func (w *world) adoptOrphans() {
	for _, p := range w.partitions {
		if p.owner == nil || p.owner.ending != ongoing {
			w.assign(p, w.successor(nil))
		}
	}
}

func (w *world) end(t *tenure, why ending) {
	t.ending = why
	w.await(func() bool { return t.finished })
}

func (w *world) move(p *partition, to *process) {
	w.end(p.owner, revoked)
	w.sleep(pick(w.dice, time.Millisecond, 20*time.Millisecond, 3*time.Second))
	w.assign(p, to)
}

func (w *world) rebalance(p *partition) {
	w.note("rebalance")
	first := p.owner.process
	w.move(p, w.successor(first))
	if w.chance(40) {
		w.note("rebalance and back")
		w.produce(p, w.between(2, 8))
		w.sleep(w.lasting(time.Millisecond, 150*time.Millisecond))
		w.move(p, first)
	}
}

// expel gives a partition away while its owner is stuck in a handler.
func (w *world) expel(p *partition) {
	zombie := p.owner
	zombie.stall = pick(w.dice, 50*time.Millisecond, 10*time.Second, 100*time.Second)
	zombie.ending = expelled
	w.assign(p, w.successor(zombie.process))
	w.end(zombie, expelled)
}

// tenures lists what a process owns now.
func (w *world) tenures(of *process) []*tenure {
	var owned []*tenure
	for _, p := range w.partitions {
		if p.owner.process == of && p.owner.ending == ongoing {
			owned = append(owned, p.owner)
		}
	}
	return owned
}

func (w *world) close(p *process) {
	w.note("clean close")
	for _, t := range w.tenures(p) {
		w.end(t, closed)
	}
	if p.showsLifecycle {
		w.perform(&span{op: opClose, process: p}, 0)
	}
	p.dead = true
}

// halt stops a process in mid-stride.
func (w *world) halt(p *process) {
	p.dead = true
	for _, t := range w.tenures(p) {
		t.ending = crashed
	}
}

func (w *world) crash(p *process) {
	w.note("crash")
	w.halt(p)
	p.crashed = true
	if w.leaks && len(p.ended) > 0 && w.chance(75) {
		w.note("silent tail")
		for _, s := range p.ended[max(len(p.ended)-w.between(1, 12), 0):] {
			s.exported = false
		}
	}
}

func (w *world) allIdle() bool {
	return !slices.ContainsFunc(w.partitions, func(p *partition) bool { return !p.owner.idle() })
}

func (w *world) quietSpell() {
	w.await(w.allIdle)
	w.sleep(replayGap + pick(w.dice, time.Second, 2*time.Minute, 15*time.Minute, time.Hour))
}

func (w *world) replay() {
	w.quietSpell()
	p := pick(w.dice, w.partitions...)
	from := pick(w.dice, p.records[0], pick(w.dice, p.records...))
	if !w.mayStart() || w.chance(50) {
		p.owner.replaying, p.owner.replayFrom = true, from
		return
	}
	// An operator moves the committed offset, which leaves no span.
	w.note("replay by a new run")
	w.close(p.owner.process)
	p.committed = min(p.committed, from)
	w.assign(p, w.startProcess())
}

func (w *world) conclude() {
	if w.bugs && w.chance(25) {
		w.replay()
		w.adoptOrphans()
	}
	if w.mishaps && w.chance(20) {
		w.sleep(w.lasting(time.Millisecond, 90*time.Millisecond))
		w.crash(pick(w.dice, w.living()...))
	}
	w.await(w.allIdle)
	for _, p := range w.living() {
		if w.chance(60) {
			w.close(p)
		} else {
			// The history ends while this one waits for more records.
			w.halt(p)
		}
	}
}

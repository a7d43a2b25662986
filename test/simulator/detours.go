package simulator

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// GenerateDetours returns a history whose records have keys and operation ids, and pass through
// retry topics, dead letters, redrives and transactions. Its span ids are those of Generate's history of that seed.
func GenerateDetours(seed uint64) History {
	random := dice{rand.New(rand.NewPCG(seed, 0xc2b2ae3d27d4eb4f))}
	w := &world{dice: random, climate: drawClimate(random), group: fmt.Sprintf("detours-%d", seed), features: map[string]bool{}}
	w.spawn(w.coordinateDetours)
	w.run()
	for _, p := range w.processes {
		if p.packs {
			w.pack(p)
		}
	}
	if w.layout.replayed {
		return w.detourTruth().history(seed, detourKinds...)
	}
	return w.detourTruth().history(seed, append(detourKinds, schema.Rewind)...)
}

// layout is the topics that an application's records pass through, and how it is written.
type layout struct {
	habits habits
	manners
	sources, retries []*partition
	// dead has a reader only if it is among the world's partitions.
	dead *partition
	// originals holds the messages that name no origin.
	originals []*message
	// travelling counts the copies that are written and not yet due.
	travelling int
	// kills is how many more processes may die at the worst moment.
	kills    int
	replayed bool
}

func (w *world) openTopic(topic, group string, number int) *partition {
	p := w.createPartition(number)
	p.stream.Topic, p.stream.Group, p.messages = topic, group, map[uint64]*message{}
	return p
}

func (w *world) layOut() {
	l := &layout{}
	w.layout = l
	l.habits, l.manners = w.drawManners()
	if w.mishaps {
		l.kills = w.between(0, 3)
	}
	for number := range w.between(1, 2) {
		l.sources = append(l.sources, w.openTopic(topic, w.group, number))
	}
	for tier := range pick(w.dice, 0, 0, 1, 2, 3) {
		retry := w.openTopic(fmt.Sprintf("%s-retry-%d", topic, tier), pick(w.dice, w.group, w.group+"-retries"), 0)
		retry.delay = pick(w.dice, 5*time.Millisecond, 2*time.Second, replayGap, replayGap)
		l.retries = append(l.retries, retry)
	}
	w.partitions = slices.Concat(l.sources, l.retries)
	l.dead = w.openTopic(topic+"-dead", w.group+"-alerts", 0)
	l.dead.delay = pick(w.dice, 5*time.Millisecond, replayGap)
	switch n := w.IntN(100); {
	case n < 25:
		w.partitions = append(w.partitions, l.dead)
	case n < 40:
		l.dead.stream.Group, l.dead.delay = w.group, replayGap
		w.partitions = append(w.partitions, l.dead)
	}
}

// coordinateDetours is the plot: records arrive and fail, the group is disturbed, and an operator redrives.
func (w *world) coordinateDetours() {
	w.layOut()
	w.maxProcesses = pick(w.dice, 1, 2, 4, 6)
	for range min(w.between(1, 3), w.maxProcesses) {
		w.startProcess()
	}
	for range w.between(1, 4) {
		for _, p := range w.layout.sources {
			w.publish(p, w.between(3, 12))
		}
		w.adoptOrphans()
		w.sleep(w.lasting(time.Millisecond, 150*time.Millisecond))
		w.adoptOrphans()
		switch p, n := pick(w.dice, w.partitions...), w.IntN(100); {
		case w.mishaps && n < 30:
			w.crash(p.owner.process)
			w.sleep(pick(w.dice, time.Millisecond, 45*time.Second, 3*time.Minute))
		case n%3 == 0 && w.maxProcesses > 1:
			w.note("rebalance")
			w.move(p, w.successor(p.owner.process))
		case n%7 == 0:
			w.close(p.owner.process)
		}
		if w.chance(25) {
			w.rest()
			w.redrive()
		}
	}
	w.rest()
	w.redrive()
	if w.bugs && w.chance(15) {
		w.rest()
		w.replaySource()
	}
	w.settle()
	for _, p := range w.living() {
		if w.chance(60) {
			w.close(p)
		} else {
			w.halt(p)
		}
	}
}

// settle waits until every record has gone as far as it will, and replaces the processes that die meanwhile.
func (w *world) settle() {
	orphaned := func() bool {
		return slices.ContainsFunc(w.partitions, func(p *partition) bool { return p.owner.ending != ongoing })
	}
	for {
		w.adoptOrphans()
		w.await(func() bool { return orphaned() || w.layout.travelling == 0 && w.allIdle() })
		if !orphaned() {
			return
		}
		w.sleep(pick(w.dice, time.Millisecond, 45*time.Second, 3*time.Minute))
	}
}

func (w *world) rest() {
	w.settle()
	w.sleep(pick(w.dice, time.Second, replayGap, time.Hour))
}

// redrive is an operator who puts the dead letters back on their source, which leaves no span.
func (w *world) redrive() {
	dead := w.layout.dead
	if dead.stream.Group == w.group || w.chance(35) {
		return
	}
	times, newID, stripped := 1, false, w.chance(15)
	if w.bugs {
		times, newID = pick(w.dice, 1, 1, 2), w.chance(35)
	}
	for _, offset := range dead.records {
		letter := dead.messages[offset]
		for ; letter.redriven < times; letter.redriven++ {
			w.note(either(letter.redriven == 0, "redrive onto the source", "second redrive"))
			again := letter.copy()
			again.failures = pick(w.dice, 0, 0, 0, 1, poison)
			if newID && again.operation != "" {
				w.note("redrive under a new id")
				again.operation += fmt.Sprint("-again-", letter.redriven)
			}
			source := again.origin.partition
			if stripped {
				w.note("redrive without headers")
				again.origin = nil
				w.layout.originals = append(w.layout.originals, again)
			}
			source.store(again)
			source.records = append(source.records, again.offset)
		}
	}
}

// replaySource has a source's owner seek back, after the faults have been mended.
func (w *world) replaySource() {
	p := pick(w.dice, w.layout.sources...)
	w.sleep(replayGap)
	for _, m := range p.messages {
		m.failures = 0
	}
	w.layout.replayed = true
	p.owner.replaying, p.owner.replayFrom = true, pick(w.dice, p.records[0], pick(w.dice, p.records...))
}

// Groups lists the history's consumer groups.
func (h History) Groups() []string {
	var groups []string
	for _, p := range h.partitions {
		groups = append(groups, p.stream.Group)
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

var detourKinds = []schema.Kind{schema.DuplicateDeadLetter, schema.OrderInversion, schema.RetryAmplification, schema.NewOperation, schema.ConcurrentOwners}

package simulator

import (
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// ending is why a tenure is over.
type ending int

const (
	ongoing ending = iota
	revoked
	closed
	crashed
	// expelled is a zombie: it works on, but the broker refuses its commits.
	expelled
)

// tenure is one process's ownership of one partition.
type tenure struct {
	*world
	process   *process
	partition *partition
	delivery  *delivery

	// position is the next offset to read, and highest the most it has been after a poll.
	position, highest uint64
	// done ends the records that the loop is through with, and saved those it has committed.
	done, saved uint64
	// accepted holds the offsets that the broker took in this delivery.
	accepted     []uint64
	lastCommitAt time.Duration
	timerSet     bool
	// background counts the workers, timers and commits under way.
	background int
	// busy holds the messages that workers have taken, and transaction the attempts of the open one.
	busy          []*message
	transaction   []*span
	inTransaction bool

	// Orders from the coordinator.
	ending     ending
	replaying  bool
	replayFrom uint64
	stall      time.Duration

	waiting, finished bool
}

func (w *world) assign(p *partition, to *process) {
	t := &tenure{world: w, process: to, partition: p, saved: p.committed, ending: either(to.dead, crashed, ongoing)}
	t.seek(p.committed)
	p.owner = t
	w.spawn(t.consume)
}

// note leaves out what the tasks of a dead process go on to do.
func (t *tenure) note(feature string) {
	if !t.process.dead {
		t.world.note(feature)
	}
}

func (t *tenure) consume() {
	for {
		t.waiting = true
		t.await(t.hasWork)
		t.waiting = false
		if t.ending != ongoing {
			break
		}
		if t.replaying {
			t.replay()
		}
		t.note(t.process.loop.name)
		t.process.loop.round(t)
	}
	t.giveUp()
	t.finished = true
}

func (t *tenure) hasWork() bool {
	return t.ending != ongoing || t.replaying || len(t.partition.from(t.position)) > 0
}

func (t *tenure) idle() bool { return t.finished || t.waiting && t.background == 0 && !t.hasWork() }

// interrupted reports whether the rest of a poll is to be left undone.
func (t *tenure) interrupted() bool { return t.ending != ongoing && t.ending != expelled }

func (t *tenure) inBackground(body func()) {
	t.background++
	t.spawn(func() {
		body()
		t.background--
	})
}

func (t *tenure) drain() { t.await(func() bool { return t.background == 0 }) }

func (t *tenure) seek(offset uint64) {
	t.drain()
	t.partition.deliveries++
	t.delivery = &delivery{tenure: t, number: t.partition.deliveries}
	t.position, t.done, t.accepted = offset, offset, nil
}

func (t *tenure) replay() {
	t.note("replay by seeking back")
	t.replaying = false
	t.seek(t.replayFrom)
	t.saved = t.position
	if t.chance(40) {
		t.send(t.position, schema.OK)
	}
}

func (t *tenure) giveUp() {
	t.drain()
	switch p := t.process; {
	case p.dead:
		return
	case p.revokesAtPosition && t.position > t.saved:
		t.note("commit of the read position on revoke")
		t.insist(t.position)
	case p.withdraws && t.done < t.saved:
		t.note("withdrawn commit")
		t.insist(t.done)
	case !p.forgetful && t.done > t.saved:
		t.insist(t.done)
	}
	if t.process.resendsStale && t.chance(60) {
		t.resendStale()
	}
	if t.process.showsLifecycle && t.highest > 0 {
		t.do(span{op: schema.OpRelease, offset: t.highest}, 0)
	}
}

func (t *tenure) do(s span, duration time.Duration) {
	s.process, s.delivery = t.process, t.delivery
	t.perform(&s, duration)
}

// peek returns the records that the next poll will hand over.
func (t *tenure) peek() []uint64 {
	records := t.partition.from(t.position)
	return records[:min(len(records), t.between(1, t.process.pollSize)+1)]
}

func (t *tenure) poll(records []uint64) []uint64 {
	t.do(span{op: schema.OpPoll, records: records}, t.lasting(time.Millisecond, 4*time.Millisecond))
	t.position = after(records)
	t.highest = max(t.highest, t.position)
	return records
}

func (t *tenure) attempt(records []uint64, outcome schema.Outcome) {
	duration := t.lasting(time.Millisecond, 15*time.Millisecond) + t.stall
	t.stall = 0
	t.do(span{op: schema.OpProcess, records: records, outcome: outcome}, duration)
}

// handle makes attempts until the handler is through with some records.
func (t *tenure) handle(records []uint64) {
	if t.layout != nil {
		t.handleMessage(t.partition.messages[records[0]])
		return
	}
	p := t.process
	for p.flakyHandler && t.chance(12) {
		t.note("retry")
		t.attempt(records, schema.Failed)
	}
	outcome := schema.OK
	switch {
	case p.swallowsFailures && t.chance(12):
		t.note("swallowed failure")
		outcome = schema.Failed
	case p.flakyHandler && t.chance(12):
		outcome = pick(t.dice, schema.Filtered, schema.DeadLettered, schema.Deferred)
	}
	t.attempt(records, outcome)
}

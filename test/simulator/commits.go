package simulator

import (
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// commit tries once to save the work below an offset, as the process's habits have it.
func (t *tenure) commit(next uint64) {
	if !t.process.async {
		t.commitAndWait(next)
		return
	}
	t.note("asynchronous commit")
	t.inBackground(func() { t.commitAndWait(next) })
	// Let the commit leave before the loop goes on.
	t.sleep(10 * time.Microsecond)
}

func (t *tenure) commitAndWait(next uint64) {
	t.try(next)
	if t.process.resendsStale && t.chance(10) {
		t.resendStale()
	}
}

// insist commits until the broker agrees, or never will.
func (t *tenure) insist(next uint64) {
	for !t.try(next) {
		if t.ending == expelled {
			return
		}
	}
}

func (t *tenure) try(next uint64) (accepted bool) {
	offset := next
	switch {
	case t.process.offByOne && next > 0:
		t.note("off-by-one commit")
		offset--
	case t.process.skipsHoles:
		offset = t.partition.pastHole(next)
	}
	outcome := schema.OK
	if t.process.flakyCommits && t.chance(30) {
		t.note("failed commit")
		outcome = schema.Failed
	} else {
		t.saved = next
	}
	return t.send(offset, outcome)
}

// resendStale repeats one of the last few commits after a newer one has landed.
func (t *tenure) resendStale() {
	if n := len(t.accepted); n >= 2 {
		t.note("stale commit")
		t.send(pick(t.dice, t.accepted[max(n-4, 0):n-1]...), schema.OK)
	}
}

// send puts a commit on the wire. The broker applies it at once; the answer takes a while.
func (t *tenure) send(offset uint64, outcome schema.Outcome) (accepted bool) {
	if t.ending == expelled && outcome == schema.OK {
		t.note("zombie's commit refused")
		outcome = schema.Failed
	}
	if outcome == schema.OK {
		t.accepted = append(t.accepted, offset)
	}
	slowest := 6 * time.Millisecond
	if t.process.async {
		slowest = 40 * time.Millisecond
	}
	t.lastCommitAt = t.now
	t.do(span{op: schema.OpCommit, offset: offset, outcome: outcome}, t.lasting(time.Millisecond, slowest))
	return outcome == schema.OK
}

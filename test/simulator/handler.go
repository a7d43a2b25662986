package simulator

import (
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// manners are how an application treats keys and failures.
type manners struct {
	// keys is how many there are, and failingShare the percentage of records that fail at least once.
	keys, failingShare int
	namesOperations    bool
	// patience is how many attempts a record gets in one delivery.
	patience int
	// showsForwarding gives the write of a copy a span of its own, and namesCopies says where that went.
	showsForwarding, namesCopies bool
	flakyWrites                  bool

	// mixesKeys lets two workers have records of one key.
	mixesKeys bool
	// commitsFirst commits past a failed record before it writes the copy.
	commitsFirst bool
	// dropsWrites goes on after a failed write, and swallows after a failed attempt.
	dropsWrites, swallows bool
	producerRepeats       bool
}

var (
	workerPoolLoop  = loop{"worker pool", (*tenure).poolWithWatermark}
	transactionLoop = loop{"transactional loop", (*tenure).transactWithCopies}
)

func (w *world) drawManners() (habits, manners) {
	h := habits{
		loop:     pick(w.dice, pick(w.dice, sequentialLoops...), workerPoolLoop, transactionLoop),
		pollSize: w.between(2, 8), unitSize: 1, async: w.chance(25), flakyCommits: w.chance(20), forgetful: w.mishaps && w.chance(40),
	}
	m := manners{
		keys: pick(w.dice, 0, 2, 5, 5, 40), failingShare: pick(w.dice, 0, 10, 25, 25), namesOperations: w.chance(70),
		patience: pick(w.dice, 1, 1, 2, 2, 4, 10), showsForwarding: w.chance(75), namesCopies: w.chance(80), flakyWrites: w.chance(30),
	}
	if !w.bugs {
		return h, m
	}
	m.failingShare = 25
	switch w.IntN(8) {
	case 0, 1:
		h.loop, m.commitsFirst, m.showsForwarding = pick(w.dice, sequentialLoops...), true, true
	case 2, 6:
		h.loop, m.mixesKeys, m.keys = workerPoolLoop, true, 2
	case 3:
		m.dropsWrites, m.flakyWrites, m.showsForwarding = true, true, true
	case 4:
		m.swallows = true
	case 5:
		m.producerRepeats, m.namesOperations = true, true
	}
	return h, m
}

// onlyAlerts reports whether a partition's reader is another group that merely takes note of dead letters.
func (w *world) onlyAlerts(p *partition) bool { return p == w.layout.dead && p.stream.Group != w.group }

// handleMessage runs the handler until it succeeds or patience ends, and then passes the record on.
func (t *tenure) handleMessage(m *message) {
	l := t.layout
	if t.onlyAlerts(t.partition) {
		t.note("another group reads dead letters")
		t.work(&span{message: m, outcome: schema.OK})
		return
	}
	t.busy = append(t.busy, m)
	defer func() { t.busy = slices.DeleteFunc(t.busy, func(other *message) bool { return other == m }) }()
	t.await(func() bool {
		return l.mixesKeys || t.busy[slices.IndexFunc(t.busy, func(other *message) bool { return other.key == m.key })] == m
	})
	if t.partition == l.dead {
		t.note("redrive from the dead-letter topic")
		m.failures = 0
	}
	if m.origin != nil && slices.Contains(l.retries, t.partition) {
		sameInstance := m.origin.partition.owner.process == t.process
		t.note(either(t.partition.stream.Group != t.group, "retry by another group", either(sameInstance, "retry by the same instance", "retry by another instance")))
	}
	for tries := 1; m.failures > 0; tries++ {
		m.failures--
		if tries == l.patience {
			t.giveUpOn(m)
			return
		}
		t.note("retry in place")
		t.work(&span{message: m, outcome: schema.Failed})
	}
	t.work(&span{message: m, outcome: either(t.chance(6), schema.Filtered, schema.OK)})
}

// giveUpOn makes a record's last attempt, which fails, and writes its copy.
func (t *tenure) giveUpOn(m *message) {
	l := t.layout
	to, outcome := l.dead, schema.DeadLettered
	if tier := slices.Index(l.retries, t.partition) + 1; tier < len(l.retries) {
		t.note(either(tier == 0, "retry topic", "further retry topic"))
		to, outcome = l.retries[tier], schema.Deferred
	}
	swallowed := l.swallows && t.chance(50)
	if l.showsForwarding || swallowed {
		t.work(&span{message: m, outcome: schema.Failed})
	}
	if swallowed {
		t.note("swallowed failure")
		return
	}
	if l.commitsFirst {
		t.note("commit before the copy")
		t.insist(m.offset + 1)
		t.maybeDie()
	}
	for l.flakyWrites && l.showsForwarding && t.chance(40) {
		t.note("failed write")
		t.work(&span{message: m, outcome: schema.Failed, forwarding: true})
		if l.dropsWrites {
			return
		}
	}
	copied := m.copy()
	copied.partition = to
	t.work(&span{message: m, outcome: outcome, forwarding: l.showsForwarding, copy: copied, namesCopy: l.namesCopies})
	t.maybeDie()
}

func (t *tenure) maybeDie() {
	if t.layout.kills > 0 && t.ending == ongoing && t.chance(30) {
		t.note("kill beside a copy's write")
		t.layout.kills--
		t.crash(t.process)
	}
}

// work makes an attempt, or writes a copy. Outside a transaction the broker has the copy before the span ends.
func (t *tenure) work(s *span) {
	if t.process.dead {
		return
	}
	s.op, s.records, s.process, s.delivery = schema.OpProcess, []uint64{s.message.offset}, t.process, t.delivery
	original := s.message.original()
	original.attempts = append(original.attempts, s)
	if t.inTransaction {
		s.void, s.withheld, t.transaction = true, true, append(t.transaction, s)
	} else if s.copy != nil {
		t.post(s)
	}
	t.perform(s, t.lasting(time.Millisecond, 15*time.Millisecond))
}

// transactWithCopies joins a poll's work, copies and offsets in one transaction.
func (t *tenure) transactWithCopies() {
	records := t.poll(t.peek())
	t.inTransaction, t.transaction = true, nil
	for _, offset := range records {
		t.handleMessage(t.partition.messages[offset])
	}
	t.inTransaction = false
	if t.process.dead {
		return
	}
	outcome := pick(t.dice, schema.OK, schema.OK, schema.OK, schema.OK, schema.RolledBack, either(t.mishaps, schema.Unknown, schema.OK))
	landed := outcome == schema.OK || outcome == schema.Unknown && t.chance(50)
	t.note(either(outcome == schema.Unknown, "unanswered ", "") + either(landed, "committed transaction", "aborted transaction"))
	end := &span{op: schema.OpCommit, offset: t.position, outcome: outcome, void: !landed, withheld: true, process: t.process, delivery: t.delivery}
	for _, s := range t.transaction {
		s.void, s.transaction = !landed, end
		if s.copy != nil {
			t.post(s)
		}
		if outcome == schema.RolledBack && s.outcome.Disposes() {
			s.outcome = schema.RolledBack
		}
	}
	if landed {
		t.partition.committed, t.done, t.saved = t.position, t.position, t.position
	}
	t.perform(end, t.lasting(time.Millisecond, 6*time.Millisecond))
	for _, s := range append(t.transaction, end) {
		t.report(s)
	}
	if outcome == schema.Unknown {
		t.maybeDie()
	}
	if !landed {
		t.seek(t.done)
	}
}

// Package suite is the one set of tests that every adapter passes, on real Kafka.
package suite

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
)

// Work is the handler of one record.
type Work = func(partition int32, offset int64) error

// Member is what a Consumer is to do.
type Member struct {
	Brokers      []string
	Group, Topic string
	Options      recorder.Options
	Work         Work
	// DeadLetters, if set, is the topic to which a sound Consumer copies a failed record, with Failure.
	DeadLetters string
}

// Consumer reads from the start of the topic until ctx ends, and closes. It
// reports each result of Work, and moves on after an error.
type Consumer = func(ctx context.Context, m Member) error

// Run takes a consumer that commits a record only after its work, and one that commits it while the work waits.
func Run(t *testing.T, sound, early Consumer) {
	run := func(name string, partitions int32, test func(*Rig, Consumer)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(NewRig(t, kafkatest.Brokers(t), partitions), sound)
		})
	}
	run("rebalances raise nothing", 2, quietRebalances)
	run("rebalances under load raise only real repeats", 2, busyRebalances)
	run("a swallowed failure is lost", 2, swallowedFailure)
	run("dead letters keep their origin", 1, deadLetters)
	run("a journal outlasts an outage", 1, journaledOutage)
	run("an early commit is caught", 1, func(r *Rig, sound Consumer) { earlyTurn(r, sound, early) })
}

// earlyTurn gives the early consumer a turn between two sound ones.
func earlyTurn(r *Rig, sound, early Consumer) {
	l := &ledger{}
	honest := func(partition int32, offset int64) error {
		if r.Committed(partition) > offset {
			l.note(schema.EarlyCommit, partition, offset)
		}
		return l.succeed(partition, offset)
	}
	slow := func(partition int32, offset int64) error {
		for r.Committed(partition) <= offset && r.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		time.Sleep(200 * time.Millisecond) // An adapter may hear of a commit a little after the broker.
		return honest(partition, offset)
	}
	turn := func(name string, consume Consumer, work Work) {
		r.Produce(3)
		defer r.Start(name, consume, work)()
		kafkatest.Eventually(r, name+"'s work", func() bool { return int64(l.of(processed, 0).Len()) == r.ends[0] })
		r.AwaitCommits()
	}
	turn("before", sound, honest)
	turn("early", early, slow)
	turn("after", sound, honest)

	assert.Equal(r, "3-5", l.of(schema.EarlyCommit, 0).String(), "want the second turn's records early in the ledger")
	r.checkNone(r.checkAgainst(l, schema.EarlyCommit))
}

func swallowedFailure(r *Rig, consume Consumer) {
	var l ledger
	// More than a client buffers, behind a handler that makes it wait.
	r.Produce(300)
	r.Consume("a", consume, func(partition int32, offset int64) error {
		if offset == 7+int64(partition) {
			time.Sleep(400 * time.Millisecond)
			l.note(schema.Lost, partition, offset)
			return errors.New("refused")
		}
		return nil
	})
	r.checkNone(r.checkAgainst(&l, schema.Lost))
}

// quietRebalances moves a partition away and back while nothing is uncommitted.
func quietRebalances(r *Rig, consume Consumer) {
	rebalance(r, consume, &ledger{}, true)
	r.Audit.Check(r)
	r.CheckClean()
}

// busyRebalances does it with records in hand, which a sound consumer may have to repeat.
func busyRebalances(r *Rig, consume Consumer) {
	var l ledger
	rebalance(r, consume, &l, false)
	r.checkNone(slices.DeleteFunc(r.checkAgainst(&l, schema.Duplicate), func(f schema.Finding) bool {
		// Two members that repeat each other's records also overlap, and undo each other's commits.
		return (f.Kind == schema.Rewind || f.Kind == schema.ConcurrentOwners) && len(f.Ranges.Subtract(l.of(schema.Duplicate, f.Partition))) == 0
	}))
}

func rebalance(r *Rig, consume Consumer, l *ledger, quiet bool) {
	work := func(partition int32, offset int64) error {
		time.Sleep(5 * time.Millisecond)
		return l.succeed(partition, offset)
	}
	var joined atomic.Bool
	second := func(partition int32, offset int64) error {
		joined.Store(true)
		return work(partition, offset)
	}
	feed := func(what string, until func() bool) {
		kafkatest.Eventually(r, what, func() bool {
			r.Produce(2)
			return until()
		})
	}
	change := func(members int, do func()) {
		if !quiet {
			do()
			return
		}
		r.AwaitCommits()
		do()
		kafkatest.Eventually(r, "the rebalance to end", func() bool { return r.sharedBy(members) })
	}
	var stopB func()
	stopA := r.Start("a", consume, work)
	feed("work on both partitions", func() bool { return l.of(processed, 0) != nil && l.of(processed, 1) != nil })
	change(2, func() { stopB = r.Start("b", consume, second) })
	feed("the second member's work", joined.Load)
	change(1, stopB)
	r.Produce(5)
	r.AwaitCommits()
	stopA()

	// One as b joined, and one for each partition as a member closed.
	assert.GreaterOrEqual(r, len(r.Spans.Spans(schema.EventRelease)), 4)
}

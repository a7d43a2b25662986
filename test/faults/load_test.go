//go:build linux

package faults

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/test/rig"
)

const (
	stepInterval = 500 * time.Millisecond
	// stepsPerRequest is how much of its backlog a sender puts into one request.
	stepsPerRequest = 5
	// The senders' pauses before a retry are spread up to longestPause, so their backlogs arrive at different moments.
	longestPause = grace / 3
)

// load is a sender for each script. A sender resends only what was not acknowledged.
type load struct {
	t     *testing.T
	to    *serve
	began time.Time
	// steps is where the scripts end.
	steps                atomic.Int64
	acknowledged, failed atomic.Int64
	// done counts each sender's acknowledged steps.
	done    []atomic.Int64
	scripts []script
	stop    func()
}

func startLoad(t *testing.T, to *serve, began time.Time, scripts []script) *load {
	l := &load{t: t, to: to, began: began, scripts: scripts, done: make([]atomic.Int64, len(scripts))}
	l.steps.Store(math.MaxInt32)
	l.start(l.progress())
	return l
}

// start has each sender go on from a step.
func (l *load) start(from []int64) {
	ctx, cancel := context.WithCancel(l.t.Context())
	var senders sync.WaitGroup
	l.stop = func() { cancel(); senders.Wait() }
	l.t.Cleanup(l.stop)
	for i, s := range l.scripts {
		l.done[i].Store(from[i])
		pause := longestPause * time.Duration(i+1) / time.Duration(len(l.scripts))
		senders.Go(func() { l.play(ctx, s, &l.done[i], transports[i/2%2], pause) })
	}
}

func (l *load) progress() (steps []int64) {
	for i := range l.done {
		steps = append(steps, l.done[i].Load())
	}
	return steps
}

// due counts the steps whose time has come.
func (l *load) due() int { return int(time.Since(l.began) / stepInterval) }

func (l *load) play(ctx context.Context, s script, done *atomic.Int64, send transport, pause time.Duration) {
	for step := int(done.Load()); step < int(l.steps.Load()) && sleep(ctx, time.Until(l.began.Add(time.Duration(step+1)*stepInterval))); {
		var body []byte
		steps := int(l.steps.Load())
		for end := min(l.due(), step+stepsPerRequest, steps); step < end; step++ {
			body = append(body, s.request(step, step == steps-1)...)
		}
		if l.deliver(ctx, send, body, pause) {
			done.Store(int64(step))
		}
	}
}

func (l *load) deliver(ctx context.Context, send transport, body []byte, pause time.Duration) bool {
	for {
		err := l.to.export(ctx, send, body)
		if err == nil {
			l.acknowledged.Add(1)
			return true
		}
		assert.NotErrorIs(l.t, err, errFinal, "a sender was told to drop its spans")
		l.failed.Add(1)
		if !sleep(ctx, pause) {
			return false
		}
	}
}

// catchUp waits until every sender has had a step acknowledged that is not due yet, or its last.
func (l *load) catchUp() {
	l.t.Helper()
	l.reach(min(l.due()+1, int(l.steps.Load())))
}

func (l *load) reach(steps int) {
	l.t.Helper()
	for i := range l.done {
		rig.Await(l.t, "an acknowledgement", func() string { return rig.Unless(l.done[i].Load() >= int64(steps)) })
	}
}

// finish ends the scripts at one step, soon, and returns it.
func (l *load) finish() (steps int) {
	steps = (l.due()/stepsPerHistory + 2) * stepsPerHistory
	l.steps.Store(int64(steps))
	l.reach(steps)
	return steps
}

func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

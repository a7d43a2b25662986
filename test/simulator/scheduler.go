package simulator

import (
	"iter"
	"slices"
	"time"
)

// scheduler runs tasks one at a time in simulated true time. Tasks are
// coroutines, so that a consumer reads like the loop it models.
type scheduler struct {
	now     time.Duration
	tasks   []*task
	current *task
}

type task struct {
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	// A task waits for wakeAt, and for ready if that is set.
	wakeAt time.Duration
	ready  func() bool
}

// tick returns an instant that no other event has, so that order is never a tie.
func (s *scheduler) tick() time.Duration {
	s.now += time.Microsecond
	return s.now
}

func (s *scheduler) spawn(body func()) {
	t := &task{wakeAt: s.now}
	t.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
		t.yield = yield
		body()
	})
	s.tasks = append(s.tasks, t)
}

func (s *scheduler) sleep(d time.Duration) { s.suspend(s.now+d, nil) }

func (s *scheduler) await(ready func() bool) {
	if !ready() {
		s.suspend(s.now, ready)
	}
}

func (s *scheduler) suspend(wakeAt time.Duration, ready func() bool) {
	t := s.current
	t.wakeAt, t.ready = wakeAt, ready
	t.yield(struct{}{})
}

// run returns when every task has.
func (s *scheduler) run() {
	for len(s.tasks) > 0 {
		var next *task
		for _, t := range s.tasks {
			if (next == nil || t.wakeAt < next.wakeAt) && (t.ready == nil || t.ready()) {
				next = t
			}
		}
		if next == nil {
			panic("simulator: every task waits for another")
		}
		s.now, s.current = max(s.now, next.wakeAt), next
		if _, more := next.resume(); !more {
			s.tasks = slices.DeleteFunc(s.tasks, func(t *task) bool { return t == next })
		}
	}
}

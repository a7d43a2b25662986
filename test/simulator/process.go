package simulator

import (
	"fmt"
	"slices"
	"time"
)

// maxSkew is the most that two clocks differ by.
const maxSkew = time.Minute

// process is one run of a consumer, from its start to its close or crash.
type process struct {
	instance
	habits
	// runID is empty where the instance exports none.
	runID string
	// identity is the first process whose spans look like this one's.
	identity *process
	// namesake is set once a later process shares this one's identity.
	namesake      bool
	dropsSpans    bool
	dead, crashed bool
	// ended holds its spans in the order they ended.
	ended []*span
}

// instance is what survives a restart: a name, a clock and an instrumentation.
type instance struct {
	name string
	skew time.Duration

	numbersSpans   bool
	namesRuns      bool
	showsLifecycle bool
	// namesLastRecord spells a commit as the last record that it covers.
	namesLastRecord bool
	// usesStatus leaves a commit's outcome to the span's status.
	usesStatus bool
}

func (w *world) startProcess() *process {
	p := &process{instance: w.drawInstance(), habits: w.drawHabits()}
	p.identity = p
	if len(w.processes) > 0 {
		last := w.processes[len(w.processes)-1]
		if w.chance(60) {
			p.habits = last.habits
		}
		if last.dead && w.chance(45) {
			w.restart(last, p)
		}
	}
	if p.namesRuns {
		p.runID = fmt.Sprintf("%s-run-%d", w.group, len(w.processes)+1)
	}
	p.dropsSpans = w.leaks && p.numbersSpans && w.chance(50)
	w.processes = append(w.processes, p)
	return p
}

func (w *world) drawInstance() instance {
	return instance{
		name:            fmt.Sprintf("%s-worker-%d", w.group, len(w.processes)+1),
		skew:            pick(w.dice, 0, -maxSkew/2, maxSkew/2, w.lasting(-maxSkew/2, maxSkew/2)),
		numbersSpans:    w.chance(70),
		namesRuns:       w.chance(50),
		showsLifecycle:  w.chance(55),
		namesLastRecord: w.chance(30),
		usesStatus:      w.chance(20),
	}
}

func (w *world) restart(old, fresh *process) {
	fresh.instance = old.instance
	if old.namesRuns {
		w.note("restart with a run id")
		return
	}
	w.note("restart without a run id")
	fresh.identity, old.namesake = old.identity, true
}

// complete reports whether every span that ended was exported.
func (p *process) complete() bool {
	return !slices.ContainsFunc(p.ended, func(s *span) bool { return !s.exported })
}

// firstGapAfter finds the first gap in p's seq after one of its exported spans.
// A gap opens when the span before it ends, and shows only if another follows.
func (p *process) firstGapAfter(s *span) (opens time.Duration, found bool) {
	if !p.numbersSpans {
		return 0, false
	}
	previous := s
	for _, next := range p.ended[s.seq:] {
		if !next.exported {
			continue
		}
		if next.seq > previous.seq+1 {
			return previous.ended, true
		}
		previous = next
	}
	return 0, false
}

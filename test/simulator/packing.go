package simulator

import "github.com/commitaudit/commitaudit/schema"

// pack folds a process's plain attempts into one span for each delivery and outcome, and numbers its spans again.
// A pack leaves with its last attempt, before the next poll or commit.
func (w *world) pack(p *process) {
	type kind struct {
		delivery *delivery
		outcome  schema.Outcome
		inDoubt  bool
	}
	open := map[kind]*span{}
	for _, s := range p.ended {
		switch {
		case s.op != schema.OpProcess || !s.exported:
			clear(open)
		case s.message.origin == nil && s.copy == nil && !s.forwarding:
			k := kind{s.delivery, s.outcome, s.inDoubt()}
			if last := open[k]; last != nil {
				w.note("packed attempts")
				s.pack, last.pack, last.carried = last.pack, nil, true
			}
			s.pack, open[k] = append(s.pack, s), s
		}
	}
	var seq uint64
	for _, s := range p.ended {
		if !s.carried {
			seq++
			s.seq = seq
		}
	}
}

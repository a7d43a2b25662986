package analyzers

import (
	"fmt"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// The journal of a killed instance completes its evidence, except for two things: the
// effects of the handlers that were running, and the fate of a commit that was in flight.

// maxRunning bounds the runs of offsets that one instance can name as running.
const maxRunning = 1 << 16

// kill is what an instance's journal said of its death.
type kill struct {
	Seen bool `json:",omitempty"`
	// Unsure is set where any unfinished record may have been running.
	Unsure bool `json:",omitempty"`
	// Running is keyed by runningKey.
	Running map[string]schema.Ranges `json:",omitempty"`
	Runs    int                      `json:",omitempty"`
}

// runningKey leaves out the group and the cluster, of which a run has one, and which the configuration may rename.
func runningKey(topic string, partition int32) string { return fmt.Sprint(topic, "/", partition) }

func (k *kill) observe(p schema.Presence) {
	k.Seen = k.Seen || p.Killed
	for _, r := range p.Running {
		if k.Unsure = k.Unsure || len(r.Offsets) == 0 || k.Runs > maxRunning; k.Unsure {
			return
		}
		if k.Running == nil {
			k.Running = map[string]schema.Ranges{}
		}
		key := runningKey(r.Topic, r.Partition)
		known := k.Running[key]
		k.Running[key] = schema.Normalize(slices.Concat(known, r.Offsets))
		k.Runs += len(k.Running[key]) - len(known)
	}
}

func (k *kill) accounted() bool { return k.Seen && !k.Unsure }

// interrupted is the records of this stream whose handlers were running when an instance died.
func (j *judgement) interrupted(holder schema.ID) schema.Ranges {
	running := j.consult(holder).Kill.Running
	if len(running) == 0 {
		return nil
	}
	return running[runningKey(j.ID.Topic, j.ID.Partition)]
}

// killedCommitting reports whether the only commit past m's records had no answer when their holder died.
func (j *judgement) killedCommitting(m *mark) bool {
	return m.Probable && j.consult(m.Holder).Kill.Seen
}

// claimLoss claims undisposed records, with what any journals add.
func (j *judgement) claimLoss(c claim, m *mark, records schema.Ranges, patient bool) {
	if c.kind != schema.Lost || c.cause == causeSilentTail || len(records) == 0 {
		j.claim(c, m, records)
		return
	}
	sender := j.consult(m.Holder)
	if j.killedCommitting(m) && !patient && sender.complete() && (m.Other == 0 || j.consult(m.Other).complete()) && j.landed(m, m.Commit) {
		c.probable = false
	}
	if sender.Kill.Unsure && sender.LastAt-m.Until < lateAttempt {
		c.probable = true // Even after a failure, since a retry may have been running.
	}
	running := j.interrupted(m.Holder)
	if m.Other != 0 {
		running = running.Union(j.everInterrupted())
	}
	j.claim(c, m, records.Subtract(running))
	c.cause, c.probable = causeHandlerRunning, true
	j.claim(c, m, records.Intersect(running))
}

// everInterrupted is interrupted for all of the stream's instances.
func (j *judgement) everInterrupted() schema.Ranges {
	if j.anyInterrupted == nil {
		var all []schema.Range
		for id := range j.Holders {
			all = append(all, j.interrupted(id)...)
		}
		j.anyInterrupted = new(schema.Normalize(all))
	}
	return *j.anyInterrupted
}

// landed reports whether m's unanswered commit is known to have been stored: the
// broker showed that very offset as it was sent, or the next owner went on above it.
func (j *judgement) landed(m *mark, commit uint64) bool {
	if b := j.Broker; b != nil && b.Highest.Offset == commit && b.Highest.At <= m.Until+sessionTimeout {
		return true
	}
	for id, h := range j.Holders {
		above := h.Attempted > commit || (h.First != nil && h.First.Offset >= commit)
		// With a hole in its spans, it may have read the records again unseen.
		if id != m.Holder && above && h.LastAt > m.Until && j.consult(id).sequenced() && j.consult(id).gaps() == 0 {
			return true
		}
	}
	return false
}

// earlyCommitLanded is landed for records that were done between their holder's last commit and its death.
func (j *judgement) earlyCommitLanded(m *mark) bool {
	if !j.killedCommitting(m) {
		return false
	}
	reread := slices.ContainsFunc(j.Marks, func(other *mark) bool {
		return (other.Kind == markRepeated || other.Kind == markUndisposed) && len(other.Ranges.Intersect(m.Ranges)) > 0
	})
	last := j.Holders[m.Holder].LastCommit
	return last != nil && last.At <= m.From && !reread && j.landed(m, last.Offset)
}

// unseenDuplicates names the records that were done again after a kill had caught their handlers.
func (j *judgement) unseenDuplicates() {
	for _, m := range j.Marks {
		if m.Kind == markUndisposed && m.Disposed {
			c := claim{kind: schema.Duplicate, severity: schema.Info, cause: causeHandlerRunning, holder: m.Holder, probable: true}
			j.claim(c, m, m.Ranges.Intersect(j.interrupted(m.Holder)))
		}
	}
}

func describeInterrupted(d *draft) string {
	caught := fmt.Sprintf("%s died while its handler was running on %s", names(d.holders), d.ranges)
	switch {
	case d.kind == schema.Duplicate:
		return fmt.Sprintf("%s, which another delivery processed: the work may have been done twice.", caught)
	case d.recovered:
		return fmt.Sprintf("%s, after it had committed %d; a later delivery processed %s.", caught, d.commit, d.number("it", "them"))
	}
	return fmt.Sprintf("%s, after it had committed %d: the work may not have been done.", caught, d.commit)
}

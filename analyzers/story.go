package analyzers

import (
	"cmp"
	"encoding/hex"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// Story is what happened to one record.
type Story struct {
	schema.Stream
	Era    int32  `json:"era,omitempty"`
	Offset uint64 `json:"offset,string"`
	// Origin is set where the record is a retry-topic or dead-letter copy.
	Origin *schema.Record `json:"origin,omitempty"`
	Steps  []Step         `json:"steps"`
	// Verdict is the kind of the worst standing finding, or one of the Verdict constants.
	Verdict  string           `json:"verdict"`
	Findings []schema.Finding `json:"findings"`
}

// The verdicts on a record that no standing finding names.
const (
	// VerdictProcessed is for a record that was disposed of and then committed.
	VerdictProcessed = "processed"
	// VerdictUncommitted is for one that was disposed of, with no span of a covering commit.
	VerdictUncommitted = "processed_uncommitted"
	// VerdictUndecided is for one that was committed inside its stock process span.
	VerdictUndecided = "undecided"
	VerdictPending   = "pending"
	// VerdictInDoubt is for one that was processed in a transaction whose end is not known.
	VerdictInDoubt = "in_doubt"
	// VerdictDeadLettered and VerdictDeferred are for one that waits at a copy.
	VerdictDeadLettered = "dead_lettered"
	VerdictDeferred     = "deferred"
	// VerdictNoRecord is for an offset at which the watcher found a marker, an aborted record or nothing.
	VerdictNoRecord = "no_record"
	VerdictUnseen   = "unseen"
)

// Step is one span of a story.
type Step struct {
	// Delivery counts the hand-overs of the record from 1.
	Delivery int       `json:"delivery"`
	Op       string    `json:"op"`
	Began    time.Time `json:"began_at"`
	Ended    time.Time `json:"ended_at"`
	Instance string    `json:"instance"`
	Host     string    `json:"host"`
	Outcome  string    `json:"outcome,omitempty"`
	// Commit is the committed offset: the next one to read.
	Commit  uint64 `json:"commit,string,omitempty"`
	TraceID string `json:"trace_id"`
	// At is set on an attempt at a copy, and Copy on one that wrote a copy.
	At   *schema.Record `json:"at,omitempty"`
	Copy *schema.Record `json:"copy,omitempty"`
}

// Tell gives a record's story, from the evidence that Join would need for it and
// its stream's findings. Of the eras, which are oldest first, it takes the latest
// that shows the record. Deliveries come in their likeliest order, and each one's
// steps in its holder's.
func Tell(eras []schema.Coverage, offset uint64, chunks []schema.Chunk, findings []schema.Finding) Story {
	a := New(Config{})
	for _, c := range eras {
		s := a.era(c.Stream, c.Era)
		s.Began, s.Widened = c.Began, int64(c.Skew)
	}
	var story Story
	for _, s := range slices.Backward(a.streams[eras[0].Stream]) {
		if story = a.tell(s, offset, a.chunksOf(s, chunks), findings); len(story.Steps)+len(story.Findings) > 0 {
			break
		}
	}
	if story.Verdict == VerdictProcessed && slices.ContainsFunc(eras, func(c schema.Coverage) bool { return c.Era == story.Era && c.InDoubtRanges.Contains(offset) }) {
		story.Verdict = VerdictInDoubt
	}
	return story
}

func (a *Auditor) tell(s *stream, offset uint64, chunks []schema.Chunk, findings []schema.Finding) Story {
	story := Story{Stream: s.ID, Era: s.Era, Offset: offset, Steps: []Step{}, Verdict: VerdictUnseen, Findings: []schema.Finding{}}
	j := newJoin(s, schema.Range{Start: offset, End: offset + 1}, chunks, a.skew(s))
	j.sweep(func(records schema.Range, evidence []witness) {
		j.markRecords(records, evidence)
		for _, w := range evidence {
			if w.Op == schema.OpOrigin {
				story.Origin = new(w.peer())
			}
		}
		var committed bool
		story.Steps, committed = j.steps(evidence)
		switch parked := slices.IndexFunc(j.marks.marks, func(m *mark) bool { return m.Kind == markParked }); {
		case len(story.Steps) == 0:
			if !slices.ContainsFunc(evidence, func(w witness) bool { return w.Op == schema.OpLogged }) {
				story.Verdict = VerdictNoRecord
			}
		case len(j.disposed) == 0:
			story.Verdict = VerdictPending
		case parked >= 0:
			story.Verdict = string(j.marks.marks[parked].Cause)
		case len(j.undecided) > 0:
			story.Verdict = VerdictUndecided
		case committed:
			story.Verdict = VerdictProcessed
		default:
			story.Verdict = VerdictUncommitted
		}
	})
	for _, f := range findings {
		if f.Stream == s.ID && f.Era == s.Era && f.State != schema.Retracted && f.Ranges.Contains(offset) {
			story.Findings = append(story.Findings, f)
		}
	}
	schema.SortFindings(story.Findings)
	if len(story.Findings) > 0 && (story.Findings[0].State == schema.Open || story.Findings[0].State == schema.Acknowledged) {
		story.Verdict = string(story.Findings[0].Kind)
	}
	return story
}

// steps lists the deliveries of the record at hand, and then the attempts at its copies.
func (j *join) steps(evidence []witness) (steps []Step, committed bool) {
	steps, all := []Step{}, j.deliveries
	slices.SortStableFunc(all, func(a, b delivery) int {
		return compareBool(!j.cameFirst(&a, &b), !j.cameFirst(&b, &a))
	})
	for i := range all {
		steps = append(steps, j.stepsOf(i+1, &all[i], evidence)...)
		committed = committed || (all[i].cover != nil && !all[i].undone)
	}
	if n := len(all); n > 0 && !committed {
		if commit, by := j.laterCommit(&all[n-1]); commit != nil && commit != all[n-1].cover {
			steps, committed = append(steps, j.stepOf(n, commit, by)), true
		}
	}
	number, previous := len(all), schema.Record{}
	for _, w := range j.journey.hops() {
		if w.peer() != previous {
			number, previous = number+1, w.peer()
		}
		step := j.stepOf(number, w.Event, w.by)
		step.At = new(w.peer())
		steps = append(steps, step)
	}
	return steps, committed
}

// hops lists the attempts at copies, each after the one that wrote its copy, whatever the clocks say.
func (l *journey) hops() []witness {
	hops := slices.DeleteFunc(slices.Clone(l.attempts), func(w witness) bool { return !w.linked() })
	// since holds the earliest place in time that each copy's attempts can have.
	since := map[schema.Record]int64{}
	when := func(w witness) int64 { return max(w.Ended, since[w.peer()]) }
	for range min(len(l.copies), rivalsCompared) {
		for _, w := range hops {
			if copied := find(l.copies, w, comparePlaces); copied.Event != nil {
				since[w.peer()] = when(l.writerOf(copied)) + 1
			}
		}
	}
	slices.SortStableFunc(hops, func(a, b witness) int { return cmp.Compare(when(a), when(b)) })
	return hops
}

// laterCommit is the lowest commit past the record by an owner after d's.
func (j *join) laterCommit(d *delivery) (commit *schema.Event, by *timeline) {
	for _, t := range j.timelines {
		if next := j.commitAfter(d, t); next != nil && (commit == nil || next.Start < commit.Start) {
			commit, by = next, t
		}
	}
	return commit, by
}

func (j *join) stepsOf(number int, d *delivery, evidence []witness) []Step {
	var events []*schema.Event
	for _, w := range evidence[d.firstWitness : d.firstWitness+d.witnesses] {
		events = append(events, w.Event)
	}
	if refusal := d.by.refusedPast(d.offset, max(d.from, d.Began)); refusal != nil && refusal != d.cover && d.holds(refusal) {
		events = append(events, refusal)
	}
	if d.cover != nil {
		events = append(events, d.cover)
	} else if d.release != nil {
		events = append(events, d.release)
	}
	// A commit counts from its start, and anything else from its end.
	moment := func(e *schema.Event) int64 {
		if e.Op == schema.OpCommit {
			return e.Began
		}
		return e.Ended
	}
	slices.SortStableFunc(events, func(a, b *schema.Event) int { return cmp.Compare(moment(a), moment(b)) })
	steps := make([]Step, len(events))
	for i, e := range events {
		if steps[i] = j.stepOf(number, e, d.by); d.undone && (e.Flags&schema.InDoubt != 0 || e == d.cover) {
			steps[i].Outcome = schema.RolledBack.String()
		}
	}
	return steps
}

func (j *join) stepOf(number int, e *schema.Event, by *timeline) Step {
	step := Step{
		Delivery: number, Op: e.Op.String(), Began: time.Unix(0, e.Began).UTC(), Ended: time.Unix(0, e.Ended).UTC(),
		Instance: by.Instance.Name, Host: by.Instance.Host, TraceID: hex.EncodeToString(e.TraceID[:]),
	}
	if e.Op == schema.OpProcess || e.Op == schema.OpLinked {
		step.Op, step.Outcome = schema.OpProcess.String(), e.Outcome.String()
		if e.Flags&schema.Forwarding != 0 {
			step.Op = "forward"
		}
		if copied := find(j.journey.written, witness{Event: e}, bySpan); copied.Event != nil {
			step.Copy = new(copied.peer())
		}
	}
	if e.Op == schema.OpCommit {
		step.Commit, step.Outcome = e.Start, e.Outcome.String()
	}
	return step
}

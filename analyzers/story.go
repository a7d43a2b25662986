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
	Steps  []Step `json:"steps"`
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
	return story
}

func (a *Auditor) tell(s *stream, offset uint64, chunks []schema.Chunk, findings []schema.Finding) Story {
	story := Story{Stream: s.ID, Era: s.Era, Offset: offset, Steps: []Step{}, Verdict: VerdictUnseen, Findings: []schema.Finding{}}
	j := newJoin(s, schema.Range{Start: offset, End: offset + 1}, chunks, a.skew(s))
	j.sweep(func(records schema.Range, evidence []witness) {
		j.markRecords(records, evidence)
		all := j.deliveries
		if len(all) == 0 {
			if !slices.ContainsFunc(evidence, func(w witness) bool { return w.Op == schema.OpLogged }) {
				story.Verdict = VerdictNoRecord
			}
			return
		}
		slices.SortStableFunc(all, func(a, b delivery) int {
			return compareBool(!j.cameFirst(&a, &b), !j.cameFirst(&b, &a))
		})
		committed := false
		for i := range all {
			story.Steps = append(story.Steps, stepsOf(i+1, &all[i], evidence)...)
			committed = committed || all[i].cover != nil
		}
		if commit, by := j.laterCommit(&all[len(all)-1]); !committed && commit != nil {
			story.Steps, committed = append(story.Steps, stepOf(len(all), commit, by)), true
		}
		switch {
		case len(j.disposed) == 0:
			story.Verdict = VerdictPending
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
	if len(story.Findings) > 0 && story.Findings[0].State == schema.Open {
		story.Verdict = string(story.Findings[0].Kind)
	}
	return story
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

func stepsOf(number int, d *delivery, evidence []witness) []Step {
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
		steps[i] = stepOf(number, e, d.by)
	}
	return steps
}

func stepOf(number int, e *schema.Event, by *timeline) Step {
	step := Step{
		Delivery: number, Op: e.Op.String(), Began: time.Unix(0, e.Began).UTC(), Ended: time.Unix(0, e.Ended).UTC(),
		Instance: by.Instance.Name, Host: by.Instance.Host, TraceID: hex.EncodeToString(e.TraceID[:]),
	}
	if e.Op == schema.OpProcess || e.Op == schema.OpCommit {
		step.Outcome = e.Outcome.String()
	}
	if e.Op == schema.OpCommit {
		step.Commit = e.Start
	}
	return step
}

// Package story tells what happened to records, from their evidence. It changes no verdict.
package story

import (
	"cmp"
	"encoding/hex"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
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
	VerdictProcessed    = "processed"
	VerdictUncommitted  = "processed_uncommitted"
	VerdictUndecided    = "undecided"
	VerdictPending      = "pending"
	VerdictInDoubt      = "in_doubt"
	VerdictDeadLettered = "dead_lettered"
	VerdictDeferred     = "deferred"
	VerdictNoRecord     = "no_record"
	VerdictUnseen       = "unseen"
)

var meanings = map[string]string{
	VerdictProcessed:    "It was processed and committed.",
	VerdictUncommitted:  "It was processed, and no span shows a commit that covers it.",
	VerdictUndecided:    "It was committed inside a stock process span, which does not show whether the work was done by then.",
	VerdictPending:      "It was delivered and has not been disposed of. No commit covers it, or the grace is still running.",
	VerdictInDoubt:      "It was processed in a transaction whose commit got no answer, and neither the broker nor a later owner has shown how it ended.",
	VerdictDeadLettered: "It waits as a dead letter: no attempt at its copy has resolved it.",
	VerdictDeferred:     "It waits in a retry topic: no attempt at its copy has resolved it.",
	VerdictNoRecord:     "The log has nothing to deliver there: a transaction marker, an aborted record, or a compacted one.",
	VerdictUnseen:       "No span names it: it may be unread, no record at all, or older than the stored evidence.",
}

// Meaning explains the verdict, unless that is the kind of a finding.
func (story Story) Meaning() string { return meanings[story.Verdict] }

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

// Tell gives a record's story, from the evidence that a join would need for it and
// its stream's findings. Of the eras, which are oldest first, it takes the latest
// that shows the record. Deliveries come in their likeliest order, and each one's
// steps in its holder's.
func Tell(eras []schema.Coverage, offset uint64, chunks []schema.Chunk, findings []schema.Finding) Story {
	set := stream.Outline(eras)
	var story Story
	for number := eras[len(eras)-1].Era; number >= 0 && len(story.Steps)+len(story.Findings) == 0; number-- {
		story = Story{Stream: eras[0].Stream, Era: number, Offset: offset, Steps: []Step{}, Verdict: VerdictUnseen, Findings: []schema.Finding{}}
		story.follow(set.Era(story.Stream, number), chunks)
		story.addFindings(findings)
	}
	if story.Verdict == VerdictProcessed && slices.ContainsFunc(eras, func(c schema.Coverage) bool { return c.Era == story.Era && c.InDoubtRanges.Contains(offset) }) {
		story.Verdict = VerdictInDoubt
	}
	return story
}

func (story *Story) follow(era *stream.Era, chunks []schema.Chunk) {
	var swept sweep.Sweep
	era.Start(&swept, schema.Range{Start: story.Offset, End: story.Offset + 1}, era.Own(chunks))
	for run := range swept.Runs {
		for _, w := range run.Evidence {
			if w.Op == schema.OpOrigin {
				story.Origin = new(w.PeerRecord())
			}
		}
		var committed bool
		story.Steps, committed = stepsOfRun(run)
		switch forwarded := sweep.Forwarded.Edit(&swept.Marks); {
		case len(story.Steps) == 0:
			if !run.WatcherSaw(schema.OpLogged) {
				story.Verdict = VerdictNoRecord
			}
		case len(swept.Disposed) == 0:
			story.Verdict = VerdictPending
		case len(forwarded) > 0:
			story.Verdict = forwarded[0].Fact.Outcome
		case len(swept.Undecided) > 0:
			story.Verdict = VerdictUndecided
		case committed:
			story.Verdict = VerdictProcessed
		default:
			story.Verdict = VerdictUncommitted
		}
	}
}

func (story *Story) addFindings(findings []schema.Finding) {
	for _, f := range findings {
		if f.Stream == story.Stream && f.Era == story.Era && f.State != schema.Retracted && f.Ranges.Contains(story.Offset) {
			story.Findings = append(story.Findings, f)
		}
	}
	schema.SortFindings(story.Findings)
	if len(story.Findings) > 0 && (story.Findings[0].State == schema.Open || story.Findings[0].State == schema.Acknowledged) {
		story.Verdict = string(story.Findings[0].Kind)
	}
}

// stepsOfRun lists the deliveries of the record at hand, and then the attempts at its copies.
func stepsOfRun(run *sweep.Run) (steps []Step, committed bool) {
	steps, all := []Step{}, run.Deliveries
	slices.SortStableFunc(all, func(a, b sweep.Delivery) int {
		if first := run.CameFirst(&a, &b); first == run.CameFirst(&b, &a) {
			return 0
		} else if first {
			return -1
		}
		return 1
	})
	for i := range all {
		steps = append(steps, stepsOfDelivery(run, i+1, &all[i])...)
		committed = committed || (all[i].Cover != nil && !all[i].Undone)
	}
	if n := len(all); n > 0 && !committed {
		var commit *schema.Event
		var by *sweep.Timeline
		for owner, next := range run.LaterCommits(&all[n-1]) {
			if commit == nil || next.Start < commit.Start {
				commit, by = next, owner
			}
		}
		if commit != nil && commit != all[n-1].Cover {
			steps, committed = append(steps, stepOf(run, n, commit, by)), true
		}
	}
	number, previous := len(all), schema.Record{}
	for _, w := range hopsOf(&run.Journey) {
		if w.PeerRecord() != previous {
			number, previous = number+1, w.PeerRecord()
		}
		step := stepOf(run, number, w.Event, w.By)
		step.At = new(w.PeerRecord())
		steps = append(steps, step)
	}
	return steps, committed
}

// hopsOf lists the attempts at copies, each after the one that wrote its copy, whatever the clocks say.
func hopsOf(l *sweep.Journey) []sweep.Entry {
	hops := slices.DeleteFunc(slices.Clone(l.Attempts), func(w sweep.Entry) bool { return !w.Linked() })
	// since holds the earliest place in time that each copy's attempts can have.
	since := map[schema.Record]int64{}
	when := func(w sweep.Entry) int64 { return max(w.Ended, since[w.PeerRecord()]) }
	for range min(len(l.Copies), sweep.RivalsCompared) {
		for _, w := range hops {
			if copied := l.CopyReadBy(w); copied.Event != nil {
				since[w.PeerRecord()] = when(l.WriterOf(copied)) + 1
			}
		}
	}
	slices.SortStableFunc(hops, func(a, b sweep.Entry) int { return cmp.Compare(when(a), when(b)) })
	return hops
}

func stepsOfDelivery(run *sweep.Run, number int, d *sweep.Delivery) []Step {
	var events []*schema.Event
	for _, w := range d.Entries {
		events = append(events, w.Event)
	}
	if refusal := d.Refusal(); refusal != nil && refusal != d.Cover {
		events = append(events, refusal)
	}
	if d.Cover != nil {
		events = append(events, d.Cover)
	} else if d.Release != nil {
		events = append(events, d.Release)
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
		steps[i] = stepOf(run, number, e, d.By)
		if d.Undone && (e.Flags&schema.InDoubt != 0 || e == d.Cover) {
			steps[i].Outcome = schema.RolledBack.String()
		}
	}
	return steps
}

func stepOf(run *sweep.Run, number int, e *schema.Event, by *sweep.Timeline) Step {
	step := Step{
		Delivery: number, Op: e.Op.String(), Began: time.Unix(0, e.Began).UTC(), Ended: time.Unix(0, e.Ended).UTC(),
		Instance: by.Instance.Name, Host: by.Instance.Host, TraceID: hex.EncodeToString(e.TraceID[:]),
	}
	if e.Op == schema.OpProcess || e.Op == schema.OpLinked {
		step.Op, step.Outcome = schema.OpProcess.String(), e.Outcome.String()
		if e.Flags&schema.Forwarding != 0 {
			step.Op = "forward"
		}
		if copied := run.Journey.CopyWrittenBy(sweep.Entry{Event: e}); copied.Event != nil {
			step.Copy = new(copied.PeerRecord())
		}
	}
	if e.Op == schema.OpCommit {
		step.Commit, step.Outcome = e.Start, e.Outcome.String()
	}
	return step
}

package replay

import "github.com/commitaudit/commitaudit/schema"

// item is one line of what a plan asks of people.
type item struct{ id, text string }

var stopConditions = []item{
	{"end_of_range", "The reader has reached the end of a range. A group that is moved back and left running repeats everything up to its old commit."},
	{"canary_failed", "A canary record fails, is dead-lettered, or has another effect than was expected."},
	{"rate_exceeded", "The replay runs above its rate budget, or the sink or the live traffic suffers."},
	{"unplanned_finding", "The group gets a new finding, other than the repeats and the rewind of the declared replay."},
	{"deadline_reached", "The deadline has come."},
	{"source_changed", "The topic is deleted, created again or cut back, or its log starts inside a range."},
}

var verifications = []item{
	{"none_remain", "Every planned record has been processed since the plan was made."},
	{"none_repeated", "No planned record has been processed more than once since then."},
	{"findings_recovered", "The findings on the planned records are no longer open."},
	{"sink_reconciled", "A person has compared the sink with the records. Spans show that a handler ran, and not its effect."},
}

// The questions that only some plans raise.
const (
	askRepeats      = "repeats"
	askProbable     = "probable_loss"
	askAcknowledged = "acknowledged"
	askRedrive      = "redrive"
	askTwinLetters  = "duplicate_dead_letters"
	askDeferred     = "deferred"
	askBlindSpots   = "blind_spots"
)

var questions = []item{
	{"reader_versions", "Which version of the consumer will read these records, and is the fault fixed in it?"},
	{"schema", "Can that version still decode them, and do they mean to it what they meant when they were written?"},
	{"owner", "Who runs the replay, watches it and stops it?"},
	{"approver", "Who approves it, for the owners of the sink?"},
	{"order", "Later records of the same keys may have run since. What does an older record do to their result?"},
}

var furtherQuestions = []item{
	{askRepeats, "Records in the ranges have succeeded, and would run again. Does the sink ignore them, or can the reader leave them out?"},
	{askProbable, "Some losses rest on silence, and those records may have had their effect. What does the sink hold for them?"},
	{askAcknowledged, "A person has acknowledged a finding on these records. Does its note say that they were made good some other way?"},
	{askRedrive, "Dead-lettered records can be read again from the source or from their dead letters. Which one? Both would run them twice."},
	{askTwinLetters, "Some records were dead-lettered more than once. How will a redrive take only one letter of each?"},
	{askDeferred, "Records in the ranges wait in a retry topic. Will they run both there and in the replay?"},
	{askBlindSpots, "The evidence of this group has gaps, which may hide losses that this plan does not name. What happened there?"},
}

func (p *planner) addChecklist() {
	plan := &p.plan
	plan.Definitions = map[string]string{}
	for _, stop := range stopConditions {
		plan.StopConditionIDs, plan.Definitions[stop.id] = append(plan.StopConditionIDs, stop.id), stop.text
	}
	for _, check := range verifications {
		plan.VerificationIDs, plan.Definitions[check.id] = append(plan.VerificationIDs, check.id), check.text
	}
	for _, span := range plan.Spans {
		p.ask(askRepeats, span.AlreadySucceeded.Count > 0)
		p.ask(askDeferred, span.Deferred.Count > 0)
		for _, part := range span.Planned {
			p.ask(askRedrive, part.Reason == DeadLettered)
			p.ask(askProbable, part.Confidence == schema.Probable)
		}
	}
	for _, q := range questions {
		plan.OpenQuestions = append(plan.OpenQuestions, Question{q.id, q.text})
	}
	for _, q := range furtherQuestions {
		if p.doubts[q.id] {
			plan.OpenQuestions = append(plan.OpenQuestions, Question{q.id, q.text})
		}
	}
}

func (p *planner) ask(id string, raised bool) { p.doubts[id] = p.doubts[id] || raised }

package analyzers

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// conditions judges what the last sample shows. Their findings resolve when a later one does not.
func (j *judgement) conditions() {
	if j.Began != nil {
		cause := causeRecreated
		if j.Began.Truncated {
			cause = causeTruncated
		}
		j.claim(claim{kind: schema.LogWasReset, severity: schema.Warning, cause: cause},
			new(seenAt(j.Began.At, fact{})), schema.SetOf(schema.Range{Start: j.Began.From, End: j.Began.OldEnd}))
	}
	if j.Broker == nil || !j.Broker.committing() || j.Ended != nil {
		return
	}
	sample := j.Broker.Live
	// A commit from before a truncation is the reset's doing.
	if j.Broker.Highest.At != 0 {
		j.claim(claim{kind: schema.CommitBeyondEnd, severity: schema.Warning, cause: causeBeyondEnd, episode: int64(sample.Committed)},
			&mark{Period: schema.Period{From: j.Broker.Highest.At, Until: sample.At}, Commit: sample.Committed},
			schema.SetOf(schema.Range{Start: sample.LogEnd, End: sample.Committed}))
	}
	limit := int64(cmp.Or(j.policy.StallAfter, j.config.StallAfter))
	waiting := waitingRecords(sample)
	// A group that was already abandoned when the watching began is not news.
	if len(waiting) == 0 || limit == 0 || sample.WaitingSince == 0 || sample.At-sample.WaitingSince < limit ||
		sample.Members == schema.Retired || (!j.Broker.Active && len(j.Holders) == 0) {
		return
	}
	if cause, stalled := j.stallCause(sample, waiting[0], limit); stalled {
		j.claim(claim{kind: schema.Stalled, severity: schema.Warning, cause: cause, episode: sample.WaitingSince},
			&mark{Period: schema.Period{From: sample.WaitingSince, Until: sample.At}, Commit: sample.Committed}, waiting)
	}
}

func (j *judgement) stallCause(sample schema.Sample, waiting schema.Range, limit int64) (cause schema.Cause, stalled bool) {
	next := func(match func(*mark) bool) bool {
		return slices.ContainsFunc(j.Marks, func(m *mark) bool { return match(m) && m.Ranges.Contains(waiting.Start) })
	}
	var attempted, effective uint64
	var lastAt int64
	offByOne := false
	for _, h := range j.Holders {
		attempted, effective, lastAt = max(attempted, h.Attempted), max(effective, h.Effective), max(lastAt, h.LastAt)
		offByOne = offByOne || (h.LastCommit != nil && h.LastCommit.Offset == waiting.Start && h.Attempted == waiting.Start+1)
	}
	done := j.finished().Contains(waiting.Start)
	working := attempted >= waiting.End-1 || sample.At-lastAt < limit
	switch {
	case done && effective <= waiting.Start && working:
		// A consumer that filters may have nothing to commit for a long time.
		return "", false
	case sample.Members == schema.NoMembers:
		return causeNoMembers, true
	case done && offByOne:
		return causeOffByOne, true
	case next(func(m *mark) bool {
		return m.Kind == markRepeated && m.Cause != causeRewind && m.Cause != causeRepeatedAttempt
	}):
		return causeEvictionLoop, true
	case done:
		return causeCommitsStopped, true
	case next(func(m *mark) bool { return m.Kind == markUndisposed && m.Failed }):
		return causeFailingRecord, true
	}
	return causeNoProgress, true
}

var stallReasons = map[schema.Cause]string{
	causeNoMembers:      "the group has no members",
	causeOffByOne:       "the last record is processed but never committed",
	causeEvictionLoop:   "the same batch is read and processed again and again",
	causeCommitsStopped: "records are processed but no longer committed",
	causeFailingRecord:  "the first of them keeps failing",
	causeNoProgress:     "nothing shows that they are being processed",
}

func describeStall(d *draft) string {
	return fmt.Sprintf("The commit%s has stood at %d for %s with %s waiting: %s.",
		d.owner(" of "), d.commit, time.Duration(d.Until-d.From).Round(time.Second), d.ranges, stallReasons[d.cause])
}

func describeBeyondEnd(d *draft) string {
	return fmt.Sprintf("The commit%s is %d but the log ends at %d, so a restart resets the group, or skips the records written up to there.",
		d.owner(" of "), d.commit, d.ranges[0].Start)
}

func describeLogReset(d *draft) string {
	what := "The topic was deleted and created again"
	if d.cause == causeTruncated {
		what = fmt.Sprintf("A new leader cut the log back to %d", d.ranges[0].Start)
	}
	return fmt.Sprintf("%s, so the offsets %s now name other records.", what, d.ranges)
}

package analyzers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

const owedUnread = "unread"

// debt is some records that the group still owes.
type debt struct {
	reason  string
	records schema.Ranges
	// appended is when the first of them was written, or 0.
	appended int64
	// of is the finding that names them, unless they are just unread.
	of *draft
	// parked holds the marks of records that wait at copies, oldest first, and place is where, if that is known.
	parked []*mark
	place  *schema.Place
}

// finished is the set of records that were delivered and disposed of.
func (s *stream) finished() schema.Ranges { return s.Seen.exact().Subtract(s.unfinished()) }

func (s *stream) unfinished() schema.Ranges {
	return s.marked(func(m *mark) bool { return m.Kind == markUndisposed && !m.Disposed })
}

// overtaken judges the records that left the log, or the group's reach, before it had read them.
func (j *judgement) overtaken() {
	for _, m := range j.Marks {
		if m.Kind != markOvertaken && m.Kind != markForgotten {
			continue
		}
		// A group without spans may have read the records and not yet committed them.
		c := claim{
			kind: schema.ReplayExpired, severity: schema.Critical, cause: cmp.Or(m.Cause, j.deletedBy()),
			owed: owedUnread, probable: m.Probable || len(j.Holders) == 0,
		}
		if m.Kind == markForgotten {
			if c.cause, c.probable = schema.ClockOffsets, j.resetPolicy() == ""; j.resetPolicy() != schema.ResetEarliest {
				j.claim(c, m, m.Ranges.Subtract(j.Seen.hulls()))
			}
			continue
		}
		j.narrow(m)
		if m.Probable && (len(j.Seen) == 0 || len(m.Ranges) == 0 || m.Ranges[0].Start < j.Seen[0].Start) {
			if !j.wait(schema.Hash(fmt.Sprint(m.fact)), 0, j.grace) {
				m.Ranges = nil
			}
			continue
		}
		j.claim(c, m, j.afterSpans(schema.ReplayExpired, m, m.Ranges))
	}
}

// narrow drops for good what the group had read after all. Of a run that it had
// begun, only the end is owed: other holes, and a lone offset, are what markers leave.
func (j *judgement) narrow(m *mark) {
	var owed []schema.Range
	if !m.Probable {
		owed = m.Ranges.Intersect(j.unfinished())
	}
	seen := j.Seen.exact()
	for _, r := range m.Ranges {
		unseen := schema.SetOf(r).Subtract(seen)
		if n := len(unseen); n > 0 && unseen[n-1].End == r.End && (unseen[n-1].Len() > 1 || (unseen[0] == r && !m.Probable)) {
			owed = append(owed, unseen[n-1])
		}
	}
	m.Ranges = schema.Normalize(owed)
}

// deletedBy is the clock that moves this topic's log start. Somebody may have deleted the records instead.
func (j *judgement) deletedBy() schema.Cause {
	if settings := j.Broker.log().Settings; settings != nil && settings.Retention < 0 && settings.RetentionBytes >= 0 {
		return schema.ClockRetentionSize
	}
	return schema.ClockRetentionTime
}

// debts lists what is still owed. Losses and skips must have been judged.
func (j *judgement) debts() []debt {
	var debts []debt
	for _, d := range j.drafts {
		if (d.kind == schema.Lost || d.kind == schema.Skipped) && !d.recovered {
			owed := debt{reason: string(d.kind), records: d.ranges, of: d}
			if j.Broker != nil {
				owed.appended = j.Broker.Stamps[d.ranges[0].Start]
			}
			debts = append(debts, owed)
		}
	}
	if b := j.Broker; b != nil && b.committing() && j.Ended == nil && b.Live.Members != schema.Retired {
		records := waitingRecords(b.Live)
		// After a rewind the group means to read its records again.
		if b.Live.Committed >= b.Highest.Offset {
			records = records.Subtract(schema.SetOf(j.Seen.hulls().Hull()).Subtract(j.unfinished()))
		}
		if len(records) > 0 {
			debts = append(debts, debt{reason: owedUnread, records: records, appended: b.Live.OldestAt})
		}
	}
	return append(debts, j.parkedDebts()...)
}

// replayWindow reads every clock for every debt, and claims the records that one has run out on or soon will.
func (j *judgement) replayWindow(debts []debt) []schema.Owed {
	var all []schema.Owed
	for _, d := range debts {
		readings := j.readClocks(d)
		slices.SortStableFunc(readings, func(a, b reading) int {
			order := []schema.ClockState{schema.ClockExpired, schema.ClockRunning, schema.ClockUnknown, schema.ClockStopped}
			return cmp.Or(slices.Index(order, a.State)-slices.Index(order, b.State), a.Deadline.Compare(b.Deadline))
		})
		owed := schema.Owed{Reason: d.reason, Range: d.records.Hull(), Records: d.records.Len(), Copy: d.place}
		var expired, expiring schema.Ranges
		for _, r := range readings {
			owed.Clocks = append(owed.Clocks, r.Clock)
			j.claimExpiry(schema.ReplayExpired, d, r, r.expired.Subtract(expired))
			expired = expired.Union(r.expired)
		}
		for _, r := range readings {
			j.claimExpiry(schema.ReplayExpiring, d, r, r.expiring.Subtract(expired).Subtract(expiring))
			expiring = expiring.Union(r.expiring)
		}
		all = append(all, owed)
	}
	return all
}

func (j *judgement) claimExpiry(kind schema.Kind, d debt, r reading, records schema.Ranges) {
	if len(records) == 0 {
		return
	}
	c := claim{kind: kind, severity: schema.Critical, cause: r.Name, owed: d.reason, probable: r.estimated}
	m := seenAt(j.Broker.latest().At, fact{})
	if d.of != nil {
		c.severity, c.holder, c.excuse, c.probable = d.of.severity, d.of.holder, d.of.excuse, c.probable || d.of.probable
		m.Holder, m.Period = d.of.firstHolder, d.of.Period
	}
	if d.parked != nil {
		// Where no attempt at a copy has ever been seen, its reader may be doing its work unaudited.
		if m.Holder, m.Period = d.parked[0].Holder, d.parked[0].Period; len(j.Followers) == 0 {
			if c.probable = true; d.reason == schema.Deferred.String() {
				c.severity = schema.Info
			}
		}
		if d.place != nil {
			c.copies = d.place.Topic
		}
	}
	if kind == schema.ReplayExpiring && c.severity == schema.Critical {
		c.severity = schema.Warning
	}
	if draft := j.claim(c, &m, records); kind == schema.ReplayExpiring && (draft.deadline.IsZero() || r.Deadline.Before(draft.deadline)) {
		draft.deadline = r.Deadline
	}
}

// expiryWords say what records are once a clock has run out.
var expiryWords = map[schema.Cause]string{
	schema.ClockRetentionTime: "past the topic's retention time",
	schema.ClockRetentionSize: "past the topic's size limit",
	schema.ClockCompaction:    "open to compaction, which keeps only the latest value of each key",
	schema.ClockOffsets:       "out of the group's reach as its committed offsets expire",
	schema.ClockSource:        "older than the source's history",
	schema.ClockSink:          "older than the sink's memory of operations, so that a replay repeats effects",
}

func describeExpiry(d *draft) string {
	noun := d.number("Record", "Records")
	owed := fmt.Sprintf("%s %s, which the group has not processed,", noun, d.ranges)
	if d.owed != owedUnread {
		owed = fmt.Sprintf("%s %s, which %s %s,", noun, d.ranges, cmp.Or(names(d.holders), "the group"), strings.ReplaceAll(d.owed, "_", "-"))
	}
	if d.copies != "" {
		owed = strings.TrimSuffix(owed, ",") + " to " + d.copies + ","
	}
	switch {
	case d.kind == schema.ReplayExpiring && d.deadline.IsZero():
		return fmt.Sprintf("%s will soon be %s.", owed, expiryWords[d.cause])
	case d.kind == schema.ReplayExpiring:
		return fmt.Sprintf("%s will from %s be %s.", owed, d.deadline.Format("2006-01-02 15:04 MST"), expiryWords[d.cause])
	case leavesLog(d.cause):
		return fmt.Sprintf("%s %s left the log and can no longer be replayed from it.", owed, d.number("has", "have"))
	}
	return fmt.Sprintf("%s %s %s.", owed, d.number("is", "are"), expiryWords[d.cause])
}

// leavesLog reports whether records are gone for good once this clock has run out.
func leavesLog(clock schema.Cause) bool {
	return clock == schema.ClockRetentionTime || clock == schema.ClockRetentionSize || clock == causeLogReset
}

func moment(at int64) time.Time {
	if at == 0 {
		return time.Time{}
	}
	return time.Unix(0, at).UTC()
}

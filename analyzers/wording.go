package analyzers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	causeCommitBeforeProcess  schema.Cause = "commit_before_process"
	causeCommitBeforeHandOver schema.Cause = "commit_before_handover"
	causeHighestOffsetWins    schema.Cause = "highest_offset_wins"
	causeSwallowedFailure     schema.Cause = "swallowed_failure"
	causeSilentTail           schema.Cause = "silent_tail"
	causeMissingSpans         schema.Cause = "missing_spans"
	causeReceiptOnly          schema.Cause = "receipt_only"
	causeCrashBeforeCommit    schema.Cause = "crash_before_commit"
	causeRebalance            schema.Cause = "rebalance"
	causeFailedCommit         schema.Cause = "failed_commit"
	causeOffByOne             schema.Cause = "off_by_one_commit"
	causeRewind               schema.Cause = "rewind"
	causeRepeatedAttempt      schema.Cause = "repeated_attempt"
	causeStaleCommit          schema.Cause = "stale_commit"
	causeOperatorReset        schema.Cause = "operator_reset"
	causeUnread               schema.Cause = "unread"
	causeNotReplayed          schema.Cause = "not_replayed"
)

var describe = map[schema.Kind]func(*draft) string{
	schema.EarlyCommit:    describeEarlyCommit,
	schema.Lost:           describeLoss,
	schema.BlindSpot:      describeBlindSpot,
	schema.Duplicate:      describeDuplicate,
	schema.Rewind:         describeRewind,
	schema.ReplayExpiring: describeExpiry,
	schema.ReplayExpired:  describeExpiry,
}

var remedies = map[schema.Cause]string{
	causeCommitBeforeProcess:  "Commit after the handler returns, also on revoke and close.",
	causeCommitBeforeHandOver: "Use a read call that does not commit, and commit after the handler returns.",
	causeHighestOffsetWins:    "Commit only up to the lowest unfinished record, and report an outcome for every record.",
	causeSwallowedFailure:     "Retry or dead-letter a failed record before any higher offset is committed.",
	causeSilentTail:           "Check the sink for these records, and close the exporter on shutdown.",
	causeMissingSpans:         "Check the sink for these records, and look for export errors or rejected spans from this instance.",
	causeReceiptOnly:          "Emit a process span with an outcome for each record.",
	causeCrashBeforeCommit:    "Make the handler idempotent; more frequent commits shrink the repeat.",
	causeRebalance:            "Finish and commit work in the revoke callback, and make the handler idempotent.",
	causeFailedCommit:         "Check commit errors and keep each batch within the poll interval; make the handler idempotent.",
	causeOffByOne:             "Commit the last processed offset plus one.",
	causeRewind:               "Find what moved the position back; if it was meant, make sure that the handler is idempotent.",
	causeRepeatedAttempt:      "Stop retrying a record once it has succeeded, and report each attempt once.",
	causeStaleCommit:          "Commit from one place, and never retry a commit after a newer one was sent.",
	causeOperatorReset:        "If the reset was meant, make sure that the handler is idempotent.",
}

func advise(d *draft) string {
	switch {
	case d.kind == schema.ReplayExpired:
		return "Restore these records from their source, and raise the topic's retention above the longest outage."
	case d.kind == schema.ReplayExpiring && d.cause == causeUnread:
		return "Get the consumer to catch up, or raise the topic's retention now."
	case d.kind == schema.ReplayExpiring:
		return "Replay these records, or raise the topic's retention now."
	case d.kind != schema.Lost || d.recovered:
		return remedies[d.cause]
	case d.cause == causeSilentTail:
		return "Commit after the handler returns. Check the sink for these records, and replay the missing ones before they expire."
	}
	return remedies[d.cause] + " Replay these records before they expire."
}

// number picks the word that agrees with how many records d holds.
func (d *draft) number(one, several string) string {
	if d.ranges.Len() == 1 {
		return one
	}
	return several
}

// names lists the first instances with their hosts, and counts the others.
func names(holders []*holder) string {
	var all []string
	for _, h := range holders {
		name := h.Instance.Name
		if host := h.Instance.Host; host != "" && !strings.Contains(name, host) {
			name += " on " + host
		}
		all = append(all, name)
	}
	if all = slices.Compact(all); len(all) > 2 {
		return fmt.Sprintf("%s and %d other instances", all[0], len(all)-1)
	}
	return strings.Join(all, " and ")
}

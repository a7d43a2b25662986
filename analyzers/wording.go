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
	causeHandlerRunning       schema.Cause = "handler_running"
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
	causeUnseen               schema.Cause = "unseen_records"
	causeSampling             schema.Cause = "sampling"
	causeBootSampling         schema.Cause = "spring_boot_sampling"
	causeClientJump           schema.Cause = "client_jump"
	causeResetToLatest        schema.Cause = "reset_to_latest"
	causeNewPartition         schema.Cause = "new_partition"
	causeExpiredOffsets       schema.Cause = "expired_offsets"
	causeLogReset             schema.Cause = "log_reset"
	causeBeyondEnd            schema.Cause = "commit_beyond_end"
	causeRecreated            schema.Cause = "topic_recreated"
	causeTruncated            schema.Cause = "log_truncated"
	causeNoMembers            schema.Cause = "no_members"
	causeEvictionLoop         schema.Cause = "eviction_loop"
	causeCommitsStopped       schema.Cause = "commits_stopped"
	causeFailingRecord        schema.Cause = "failing_record"
	causeNoProgress           schema.Cause = "no_progress"
	causeZombie               schema.Cause = "zombie"
	causeSharedPartition      schema.Cause = "shared_partition"
	causeReadUncommitted      schema.Cause = "read_uncommitted"
	causeFaultyFilter         schema.Cause = "faulty_filter"

	causeCommitBeforeDeadLetter schema.Cause = "commit_before_dead_letter"
	causeDeadLetterFailed       schema.Cause = "dead_letter_failed"
	causeUncommittedDeadLetter  schema.Cause = "redelivered"
	causeFailedAgain            schema.Cause = "failed_again"
	causeRepeatedCopy           schema.Cause = "repeated_copy"
	causeSameOperation          schema.Cause = "same_operation"
	causeChangedID              schema.Cause = "changed_id"
	causeOverBudget             schema.Cause = "over_budget"
	causePastDeadline           schema.Cause = "past_deadline"
	causeRedelivery             schema.Cause = "redelivery_loop"
	causeWorkerPool             schema.Cause = "worker_pool"
	causeLateRetry              schema.Cause = "late_retry"
	causeLaterDelivery          schema.Cause = "later_delivery"
	causeRetryTopic             schema.Cause = "retry_topic"
	causeRedrive                schema.Cause = "redrive"
)

var describe = map[schema.Kind]func(*draft) string{
	schema.EarlyCommit:      describeEarlyCommit,
	schema.Lost:             describeLoss,
	schema.BlindSpot:        describeBlindSpot,
	schema.Duplicate:        describeDuplicate,
	schema.Rewind:           describeRewind,
	schema.ReplayExpiring:   describeExpiry,
	schema.ReplayExpired:    describeExpiry,
	schema.Skipped:          describeSkip,
	schema.Stalled:          describeStall,
	schema.ConcurrentOwners: describeConcurrent,
	schema.CommitBeyondEnd:  describeBeyondEnd,
	schema.LogWasReset:      describeLogReset,
	schema.AbortedRead:      describeAbortedRead,

	schema.DuplicateDeadLetter: describeDeadLetters,
	schema.OrderInversion:      describeInversion,
	schema.RetryAmplification:  describeAmplification,
	schema.NewOperation:        describeNewOperation,
}

var remedies = map[schema.Cause]string{
	causeCommitBeforeProcess:  "Commit after the handler returns, also on revoke and close.",
	causeCommitBeforeHandOver: "Use a read call that does not commit, and commit after the handler returns.",
	causeHighestOffsetWins:    "Commit only up to the lowest unfinished record, and report an outcome for every record.",
	causeSwallowedFailure:     "Commit past a failed record only once a retry has succeeded or the broker has acknowledged its dead letter, so that neither a swallowed error nor a kill loses it.",
	causeSilentTail:           "Check the sink for these records, and close the exporter on shutdown.",
	causeHandlerRunning:       "Check the sink for a second effect, and make the handler idempotent.",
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
	causeUnseen:               "Check the sink for these records. If spans are sampled, export all of this consumer's.",
	causeSampling:             "Set OTEL_TRACES_SAMPLER=always_on, and send spans here before any Collector samples them.",
	causeBootSampling:         "Set management.tracing.sampling.probability=1.0, and send spans here before any Collector samples them.",
	causeClientJump:           "Look for a seek or a miscomputed commit in the consumer, and for known faults in its client library.",
	causeResetToLatest:        "Set auto.offset.reset to earliest, and raise the topic's retention above the longest outage.",
	causeNewPartition:         "Set auto.offset.reset to earliest.",
	causeExpiredOffsets:       "Set auto.offset.reset to earliest, or raise offsets.retention.minutes above the longest pause.",
	causeLogReset:             "Restart consumers after a topic is recreated or truncated.",
	causeBeyondEnd:            "Find what computed or copied this offset, and reset the group to the next record it has to read.",
	causeRecreated:            "Restart the group's consumers, and check where they resume.",
	causeTruncated:            "Turn unclean leader election off, and check what was done with the records that were cut off.",
	causeNoMembers:            "Start the consumers, or delete the group if it is retired.",
	causeEvictionLoop:         "Poll fewer records at once, or raise max.poll.interval.ms above the time that a batch takes.",
	causeCommitsStopped:       "Check the consumer's commit errors, and whether an unfinished record holds its commit back.",
	causeFailingRecord:        "Mend the handler, or dead-letter the record.",
	causeNoProgress:           "Check whether the consumer is stuck or paused.",
	causeZombie:               "Stop or finish a partition's work in the revoke callback, and fence writes to the sink.",
	causeSharedPartition:      "Give each partition to one instance, or let the group assign them.",
	causeReadUncommitted:      "Set isolation.level to read_committed, and undo the effects of these records.",
	causeFaultyFilter:         "The client is read_committed and still handed these over: upgrade it, and undo their effects.",

	causeCommitBeforeDeadLetter: "Commit only once the broker has acknowledged the dead letter, or do both in one transaction.",
	causeDeadLetterFailed:       "Treat a failed dead-letter write as a failure: retry it, and hold the commit back.",
	causeUncommittedDeadLetter:  "Redrive only one copy of each. Write the dead letter and the commit in one transaction, or deduplicate by origin.",
	causeFailedAgain:            "Mend the cause before the next redrive, and redrive only the latest copy.",
	causeRepeatedCopy:           "Redrive each record once, and make the handler idempotent on the record's origin.",
	causeSameOperation:          "Check whether the producer sent the operation twice, and have the sink refuse an id that it has applied.",
	causeChangedID:              "Carry the operation id unchanged through retries and redrives, and check the sink for a second effect.",
	causeOverBudget:             "Retry in one layer only, and carry the attempt count along; or raise the group's retry-budget.",
	causePastDeadline:           "Dead-letter a record once its deadline has passed; or raise the group's retry-deadline.",
	causeRedelivery:             "Find why the commit does not hold: these records succeed and are then read again.",
	causeWorkerPool:             "Give all records of a key to one worker, or have the sink refuse an older version.",
	causeLateRetry:              "Hold back a key's later records while one is retried, or have the sink refuse an older version.",
	causeLaterDelivery:          "Check that the older value has not replaced the newer one, and have the sink refuse an older version.",
	causeRetryTopic:             "Send a key's later records after the one that waits, or have the sink refuse an older version.",
	causeRedrive:                "Check that the older value has not replaced the newer one, and have the sink refuse an older version.",
}

var expiryRemedies = map[schema.Cause]string{
	schema.ClockRetentionTime: "raise the topic's retention.ms",
	schema.ClockRetentionSize: "raise the topic's retention.bytes",
	schema.ClockCompaction:    "raise the topic's min.compaction.lag.ms",
	schema.ClockOffsets:       "commit the group's offsets again",
	schema.ClockSource:        "keep the source's history longer",
	schema.ClockSink:          "make the sink remember operations longer",
}

func advise(d *draft) string {
	advice := remedies[d.cause]
	switch {
	case d.kind == schema.ReplayExpired && leavesLog(d.cause):
		advice = "Restore these records from their source, and keep the log for longer than the longest outage."
	case d.kind == schema.ReplayExpired && d.cause == schema.ClockOffsets:
		advice = "Reset the group to the first of these records before its consumers start."
	case d.kind == schema.ReplayExpired && d.cause == schema.ClockSink:
		advice = "Check the sink for each of these records before you replay it."
	case d.kind == schema.ReplayExpired:
		advice = "The log now holds the only copy: process these records before it drops them."
	case d.kind == schema.ReplayExpiring && d.owed == owedUnread:
		advice = "Get the consumer to catch up, or " + expiryRemedies[d.cause] + " now."
	case d.kind == schema.ReplayExpiring && d.copies != "":
		advice = "Process the copies in " + d.copies + ", or " + expiryRemedies[d.cause] + " now."
	case d.kind == schema.ReplayExpiring:
		advice = "Replay these records, or " + expiryRemedies[d.cause] + " now."
	case d.kind == schema.Lost && d.recovered && d.cause == causeHandlerRunning:
		advice = remedies[causeCommitBeforeProcess]
	case (d.kind != schema.Lost && d.kind != schema.Skipped) || d.recovered:
	case d.cause == causeSilentTail || d.cause == causeHandlerRunning:
		advice = "Commit after the handler returns. Check the sink for these records, and replay the missing ones before they expire."
	case d.cause == causeOperatorReset:
		advice = "If the reset was not meant to drop these records, replay them before they expire."
	default:
		advice += " Replay these records before they expire."
	}
	if d.excuse != "" {
		advice = "The " + d.excuse + " policy expects this. Otherwise: " + advice
	}
	return advice
}

// owner names the draft's instances after a prefix, if it has any.
func (d *draft) owner(prefix string) string {
	if len(d.holders) == 0 {
		return ""
	}
	return prefix + names(d.holders)
}

// cite gives the draft's example in brackets. The format takes its offset and the other record.
func (d *draft) cite(format string) string {
	if d.example == nil || !d.ranges.Contains(d.example.Offset) {
		return ""
	}
	other := fmt.Sprint(d.example.Other.Offset)
	if at := d.example.Other.Stream; at != d.stream {
		other = fmt.Sprintf("%s of %s/%d", other, at.Topic, at.Partition)
	}
	return " (" + fmt.Sprintf(format, d.example.Offset, other) + ")"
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
	for i, h := range holders {
		name := h.Instance.Name
		// Two instances on one host name it once.
		shared := i == 0 && len(holders) == 2 && h.Instance.Host == holders[1].Instance.Host && name != holders[1].Instance.Name
		if host := h.Instance.Host; host != "" && !shared && !strings.Contains(name, host) {
			name += " on " + host
		}
		all = append(all, name)
	}
	if all = slices.Compact(all); len(all) > 2 {
		return fmt.Sprintf("%s and %d other instances", all[0], len(all)-1)
	}
	return strings.Join(all, " and ")
}

package render

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/internal/replay"
)

var verdictMeanings = map[replay.Verdict]string{
	replay.Candidate:            "The evidence shows nothing against this replay. That is no approval: a person has to answer the open questions.",
	replay.InsufficientEvidence: "The evidence does not show that this replay can be done.",
	replay.Blocked:              "This replay cannot be done as planned.",
	replay.OutsideModel:         "This replay crosses clusters, on which nothing can be said.",
}

var rateBases = map[string]string{
	"given":    "as given",
	"observed": "a tenth of the group's recent rate",
	"deadline": "enough to finish in half of the time left",
	"minimum":  "the least that is proposed",
}

// ReplayPlan writes a plan for its reviewer, or as the JSON that a verification reads.
func ReplayPlan(w io.Writer, format Format, plan replay.Plan) error {
	if format == JSON {
		return Indented(w, plan)
	}
	out := bufio.NewWriter(w)
	replayHeading(out, "Replay plan", plan.Group, plan.Source)
	fmt.Fprintf(out, "Made at %s.\n\nVerdict: %s\n", plan.CreatedAt.Format(time.RFC3339), plan.Verdict)
	paragraph(out, "  ", verdictMeanings[plan.Verdict])
	for _, reason := range plan.Reasons {
		bullet(out, reason.ID, reason.Text)
	}
	if len(plan.LeftOut) > 0 {
		paragraph(out, "  ", "Left out, as acknowledged and gone from the log: "+strings.Join(plan.LeftOut, ", "))
	}
	for _, span := range plan.Spans {
		writeSpan(out, span)
	}
	if len(plan.Spans) > 0 {
		writePace(out, plan)
		fmt.Fprintln(out, "\nStop when")
		for _, id := range plan.StopConditionIDs {
			bullet(out, id, plan.Definitions[id])
		}
		fmt.Fprintln(out, "\nVerify that")
		for _, id := range plan.VerificationIDs {
			bullet(out, id, plan.Definitions[id])
		}
	}
	fmt.Fprintln(out, "\nOpen questions")
	for _, question := range plan.OpenQuestions {
		bullet(out, question.ID, question.Text)
	}
	return out.Flush()
}

func replayHeading(w io.Writer, title, group string, source replay.Incarnation) {
	fmt.Fprintln(w, Plain(fmt.Sprintf("%s for group %s on topic %s", title, group, source.Topic)))
	if source.Cluster != "" {
		fmt.Fprintln(w, Plain(fmt.Sprintf("Cluster %s, cluster id %s, topic id %s.", source.Cluster, cmp.Or(source.ClusterID, "unknown"), cmp.Or(source.TopicID, "unknown"))))
	}
}

func bullet(w io.Writer, id, words string) {
	var wrapped strings.Builder
	paragraph(&wrapped, "    ", id+": "+words)
	fmt.Fprint(w, "  - ", strings.TrimLeft(wrapped.String(), " "))
}

func labelled(w io.Writer, label, value string) { fmt.Fprintf(w, "  %-26s%s\n", label, Plain(value)) }

// offsetsLine leaves out an empty set.
func offsetsLine(w io.Writer, label string, offsets replay.Offsets, notes ...string) {
	if offsets.Count > 0 {
		labelled(w, label, strings.Join(append([]string{fmt.Sprintf("%s (%d)", Runs(offsets.Ranges()), offsets.Count)}, notes...), ", "))
	}
}

func writeSpan(w io.Writer, span replay.Span) {
	fmt.Fprintf(w, "\nPartition %d: from %d up to, not including, %d\n", span.Partition, span.Start, span.End)
	for _, part := range span.Planned {
		var notes []string
		if part.FindingID != "" {
			notes = append(notes, strings.TrimSpace(fmt.Sprintf("%s finding %s", part.Confidence, part.FindingID)))
		}
		offsetsLine(w, "planned, "+part.Reason, part.Offsets, notes...)
		if at := part.Copy; at != nil {
			where := at.Topic
			if at.Letters.Count > 0 {
				where = fmt.Sprintf("%s/%d at %s", at.Topic, at.Partition, Runs(at.Letters.Ranges()))
			}
			labelled(w, "  dead letters", where)
			for _, clock := range at.Clocks {
				if clock.Keeper == "topic" {
					labelled(w, "    "+string(clock.Name), clockWords(clock.Clock))
				}
			}
		} else if part.Reason == replay.DeadLettered {
			labelled(w, "  dead letters", "no span says where")
		}
	}
	offsetsLine(w, "succeeded, would rerun", span.AlreadySucceeded)
	offsetsLine(w, "filtered", span.Filtered)
	offsetsLine(w, "in a retry topic", span.Deferred)
	offsetsLine(w, "others with no success", span.Unsettled)
	offsetsLine(w, "shown by no evidence", span.Unaccounted)
	offsetsLine(w, "gone from the log", span.Gone)
	labelled(w, "completeness", string(span.Completeness))
	labelled(w, "isolation", span.Isolation)
	if log := span.Log; log != nil {
		labelled(w, "log", fmt.Sprintf("from %d up to %d, at %s", log.Start, log.End, log.SampledAt.Format(time.RFC3339)))
		if log.Committed != nil {
			labelled(w, "group's commit", fmt.Sprint(*log.Committed))
		}
	}
	for _, clock := range span.Clocks {
		labelled(w, clock.Keeper+": "+string(clock.Name), clockWords(clock.Clock))
	}
}

func writePace(w io.Writer, plan replay.Plan) {
	deadline, canary := "none is known", "none"
	if at := plan.Deadline.At; at != nil {
		deadline = fmt.Sprintf("%s (%s)", at.Format(time.RFC3339), plan.Deadline.Clock)
	}
	if unknown := plan.Deadline.UnknownClocks; len(unknown) > 0 {
		deadline += fmt.Sprintf("; %s may end sooner", Quantity(len(unknown), "unknown clock"))
	}
	if plan.Canary != nil {
		canary = fmt.Sprintf("%s of partition %d", plan.Canary.Range(), plan.Canary.Partition)
	}
	rate := plan.RateBudget
	fmt.Fprintln(w, "\nPace")
	labelled(w, "deadline", deadline)
	labelled(w, "canary", canary)
	labelled(w, "rate budget", fmt.Sprintf("%g a second (%s), %.0f s in all", rate.RecordsPerSecond, rateBases[rate.Basis], rate.Seconds))
	labelled(w, "intent", plan.IntentPolicy+": each record keeps its key, headers and operation id")
}

var outcomeMeanings = map[string]string{
	replay.Done:       "No planned record remains or has run twice. Spans do not show effects: compare the sink.",
	replay.Repeated:   "No planned record remains, but some have run more than once.",
	replay.Incomplete: "The evidence shows no success for some planned records.",
}

// ReplayVerification writes what has become of a plan's records.
func ReplayVerification(w io.Writer, format Format, v replay.Verification) error {
	if format == JSON {
		return Indented(w, v)
	}
	out := bufio.NewWriter(w)
	replayHeading(out, "Verification of the plan of "+v.PlannedAt.Format(time.RFC3339), v.Group, v.Source)
	fmt.Fprintf(out, "\nOutcome: %s\n", v.Outcome)
	paragraph(out, "  ", outcomeMeanings[v.Outcome])
	for _, span := range v.Spans {
		fmt.Fprintf(out, "\nPartition %d\n", span.Partition)
		offsetsLine(out, "processed once", span.Once)
		offsetsLine(out, "processed more than once", span.MoreThanOnce)
		offsetsLine(out, "filtered", span.Filtered)
		offsetsLine(out, "hold no record", span.NoRecord)
		offsetsLine(out, "remaining", span.Remaining)
		offsetsLine(out, "  waiting at a copy", span.Waiting)
		offsetsLine(out, "  gone from the log", span.Gone)
		offsetsLine(out, "not planned, ran again", span.RanAgain)
	}
	if len(v.Findings) > 0 {
		fmt.Fprintln(out, "\nFindings")
	}
	for _, f := range v.Findings {
		offsetsLine(out, fmt.Sprint(f.ID, " ", f.Kind), f.Offsets, fmt.Sprint("partition ", f.Partition), string(f.State))
	}
	return out.Flush()
}

package render

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
)

var verdicts = map[string]string{
	analyzers.VerdictProcessed:   "It was processed and committed.",
	analyzers.VerdictUncommitted: "It was processed, and no span shows a commit that covers it.",
	analyzers.VerdictUndecided:   "It was committed inside a stock process span, which does not show whether the work was done by then.",
	analyzers.VerdictPending:     "It was delivered and has not been disposed of. No commit covers it, or the grace is still running.",
	analyzers.VerdictNoRecord:    "The log has nothing to deliver there: a transaction marker, an aborted record, or a compacted one.",
	analyzers.VerdictUnseen:      "No span names it: it may be unread, no record at all, or older than the stored evidence.",
}

// Story writes one record's story.
func Story(w io.Writer, format Format, story analyzers.Story) error {
	if format == JSON {
		return writeJSON(w, story)
	}
	out := bufio.NewWriter(w)
	if format == CSV {
		rows := newGrid(out, CSV, "delivery", "op", "began_at", "ended_at", "instance", "host", "outcome", "commit", "trace_id", "verdict")
		for _, s := range story.Steps {
			commit := ""
			if s.Commit > 0 {
				commit = strconv.FormatUint(s.Commit, 10)
			}
			rows.add(s.Delivery, s.Op, s.Began.Format(time.RFC3339Nano), s.Ended.Format(time.RFC3339Nano), s.Instance, s.Host, s.Outcome, commit, s.TraceID, story.Verdict)
		}
		return errors.Join(rows.flush(), out.Flush())
	}

	fmt.Fprintf(out, "Offset %d of %s, in group %s\n\n", story.Offset, Plain(partitionName(story.Stream)), Plain(story.Group))
	if len(story.Steps) > 0 {
		rows := newGrid(out, Table, "delivery", "time (UTC)", "instance", "host", "event", "outcome", "trace id")
		for _, s := range story.Steps {
			at, event := s.Ended, s.Op
			if s.Commit > 0 {
				at, event = s.Began, fmt.Sprintf("commit %d", s.Commit)
			}
			rows.add(s.Delivery, at.Format("2006-01-02 15:04:05.000000"), s.Instance, s.Host, event, s.Outcome, s.TraceID)
		}
		if err := rows.flush(); err != nil {
			return err
		}
		fmt.Fprintln(out)
	}
	paragraph(out, "", "Verdict: "+story.Verdict+". "+verdicts[story.Verdict])
	explain(out, story.Findings)
	return out.Flush()
}

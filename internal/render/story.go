package render

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/schema"
)

// Trail is a record's story. For a copy it also has the origin's, which holds the whole way.
type Trail struct {
	analyzers.Story
	OriginStory *analyzers.Story `json:"origin_story,omitempty"`
	// Clocks are those of the findings in both.
	Clocks Clocks `json:"-"`
}

// Story writes one record's story.
func Story(w io.Writer, format Format, trail Trail) error {
	if format == JSON {
		return Indented(w, trail)
	}
	out, story := bufio.NewWriter(w), trail.Story
	if format == CSV {
		rows := newGrid(out, CSV, "delivery", "op", "began_at", "ended_at", "instance", "host", "outcome", "commit", "trace_id", "verdict", "at", "copy")
		for _, s := range story.Steps {
			commit := ""
			if s.Commit > 0 {
				commit = strconv.FormatUint(s.Commit, 10)
			}
			rows.add(s.Delivery, s.Op, s.Began.Format(time.RFC3339Nano), s.Ended.Format(time.RFC3339Nano), s.Instance, s.Host, s.Outcome, commit, s.TraceID, story.Verdict, recordName(s.At), recordName(s.Copy))
		}
		return errors.Join(rows.flush(), out.Flush())
	}

	fmt.Fprintf(out, "Offset %d of %s, in group %s\n\n", story.Offset, Plain(PartitionName(story.Stream)), Plain(story.Group))
	if len(story.Steps) > 0 {
		rows := newGrid(out, Table, "delivery", "time (UTC)", "instance", "host", "event", "outcome", "trace id")
		for _, s := range story.Steps {
			at, event := s.Ended, s.Op
			if s.Commit > 0 {
				at, event = s.Began, fmt.Sprintf("commit %d", s.Commit)
			}
			if s.At != nil {
				event += " " + recordName(s.At)
			}
			if s.Copy != nil {
				event += " to " + recordName(s.Copy)
			}
			rows.add(s.Delivery, at.Format("2006-01-02 15:04:05.000000"), s.Instance, s.Host, event, s.Outcome, s.TraceID)
		}
		if err := rows.flush(); err != nil {
			return err
		}
		fmt.Fprintln(out)
	}
	paragraph(out, "", "Verdict: "+story.Verdict+". "+story.Meaning())
	explain(out, story.Findings, trail.Clocks)
	if trail.OriginStory == nil {
		return out.Flush()
	}
	fmt.Fprint(out, "\nIt is a copy. Its origin's story holds the whole way:\n\n")
	return errors.Join(Story(out, format, Trail{Story: *trail.OriginStory, Clocks: trail.Clocks}), out.Flush())
}

func recordName(r *schema.Record) string {
	if r == nil {
		return ""
	}
	return fmt.Sprintf("%s@%d", PartitionName(r.Stream), r.Offset)
}

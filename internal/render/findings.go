package render

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/commitaudit/commitaudit/schema"
)

const proseWidth = 96

// Audit is what `check`, `import` and `findings` answer.
type Audit struct {
	Findings []schema.Finding `json:"findings"`
	Coverage Coverage         `json:"coverage"`
	// Narrowed is set where a filter may have hidden findings of the streams in Coverage.
	Narrowed bool `json:"-"`
}

// Write writes the audit. A CSV file has no place for coverage, so that goes to notes.
func (a Audit) Write(w, notes io.Writer, format Format) error {
	switch format {
	case JSON:
		a.Findings = append([]schema.Finding{}, a.Findings...)
		a.Coverage.Streams = append([]schema.Coverage{}, a.Coverage.Streams...)
		return Indented(w, a)
	case CSV:
		a.Coverage.write(notes)
		return findingsCSV(w, a.Findings)
	}
	out := bufio.NewWriter(w)
	if len(a.Findings) == 0 && a.Narrowed {
		fmt.Fprintln(out, "No findings match these filters.")
	} else if len(a.Findings) == 0 {
		fmt.Fprintln(out, "No findings.")
	} else if err := findingsTable(out, a.Findings); err != nil {
		return err
	}
	explain(out, a.Findings, ClocksOf(a.Coverage.Streams))
	fmt.Fprintln(out)
	a.Coverage.write(out)
	return out.Flush()
}

func findingsTable(w io.Writer, findings []schema.Finding) error {
	rows := newGrid(w, Table, "id", "severity", "kind", "state", "group", "partition", "offsets", "records")
	for _, f := range findings {
		rows.add(f.ID, f.Severity, f.Kind, f.State, f.Group, PartitionName(f.Stream), f.Ranges.String(), f.Records)
	}
	return rows.flush()
}

func explain(w io.Writer, findings []schema.Finding, clocks Clocks) {
	for _, f := range findings {
		fmt.Fprintf(w, "\n%s  %s, %s (%s)\n", f.ID, f.Kind, f.Confidence, f.Cause)
		paragraph(w, "  ", f.Summary)
		paragraph(w, "  ", f.Advice)
		if runs := Runs(f.Ranges); runs != f.Ranges.String() {
			paragraph(w, "  ", "Offsets: "+runs+".")
		}
		if own := clocks.On(f); len(own) > 0 {
			paragraph(w, "  ", "Left to replay: "+leftToReplay(own, time.Now())+".")
		}
		if ack := f.Acknowledgement; ack != nil {
			paragraph(w, "  ", fmt.Sprintf("Acknowledged by %s at %s: %s", ack.By, ack.At.Format(time.RFC3339), ack.Note))
		}
	}
}

func paragraph(w io.Writer, indent, words string) {
	for line := range strings.Lines(text.WrapSoft(Plain(words), proseWidth)) {
		fmt.Fprintln(w, indent+strings.TrimSpace(line))
	}
}

func findingsCSV(w io.Writer, findings []schema.Finding) error {
	rows := newGrid(w, CSV, "id", "kind", "severity", "confidence", "state", "cause", "cluster", "group", "topic", "partition",
		"ranges", "records", "instances", "hosts", "first_at", "last_at", "deadline", "summary", "advice", "acknowledged_at", "acknowledged_by", "note")
	for _, f := range findings {
		ranges := make([]string, len(f.Ranges))
		for i, r := range f.Ranges {
			ranges[i] = fmt.Sprintf("[%d,%d)", r.Start, r.End)
		}
		deadline := ""
		if !f.Deadline.IsZero() {
			deadline = f.Deadline.Format(time.RFC3339)
		}
		var acknowledgedAt, by, note string
		if ack := f.Acknowledgement; ack != nil {
			acknowledgedAt, by, note = ack.At.Format(time.RFC3339), ack.By, ack.Note
		}
		rows.add(f.ID, f.Kind, f.Severity, f.Confidence, f.State, f.Cause, f.Cluster, f.Group, f.Topic, f.Partition,
			strings.Join(ranges, " "), f.Records, strings.Join(f.Instances, " "), strings.Join(f.Hosts, " "),
			f.FirstAt.Format(time.RFC3339Nano), f.LastAt.Format(time.RFC3339Nano), deadline, f.Summary, f.Advice, acknowledgedAt, by, note)
	}
	return rows.flush()
}

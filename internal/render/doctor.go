package render

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/internal/doctor"
)

// Diagnosis writes a report as JSON, or else for people.
func Diagnosis(out io.Writer, format Format, report doctor.Report, now time.Time) error {
	if format == JSON {
		return Indented(out, report)
	}
	w := bufio.NewWriter(out)
	for _, check := range report.Checks {
		writeAdvice(w, check.Subject, check.Advice)
	}
	for _, service := range report.Services {
		fmt.Fprintln(w)
		writeAdvice(w, "Service "+service.Name, service.Advice)
		if service.Consumer {
			paragraph(w, adviceIndent, "Spans lack: "+listOr(service.Lacks, "nothing")+". Possible verdicts: "+listOr(service.Verdicts, "none")+".")
		}
		var table strings.Builder
		rows := newGrid(&table, Table, "emitter", "polls", "attempts", "commits", "no offset", "producer", "other", "rejected", "last seen")
		for _, e := range service.Emitters {
			seen := "-"
			if !e.LastSeen.IsZero() {
				seen = max(now.Sub(e.LastSeen), 0).Round(time.Second).String() + " ago"
			}
			rows.add(cmp.Or(e.Dialect, e.Scope, "-"), e.Polls, e.Attempts, e.Commits, e.NoOffset, e.Producer, e.Other, e.Rejected, seen)
		}
		if err := rows.flush(); err != nil {
			return err
		}
		for line := range strings.Lines(table.String()) {
			fmt.Fprint(w, adviceIndent, line)
		}
	}
	if report.Healthy {
		fmt.Fprintln(w, "\nNothing to fix.")
	}
	return w.Flush()
}

const adviceIndent = "      "

func writeAdvice(w io.Writer, subject string, advice doctor.Advice) {
	var text strings.Builder
	paragraph(&text, adviceIndent, subject+": "+advice.Detail)
	fmt.Fprintf(w, "%-*s%s", len(adviceIndent), advice.Status, strings.TrimPrefix(text.String(), adviceIndent))
	if advice.Next != "" {
		paragraph(w, adviceIndent, "Next: "+advice.Next)
	}
}

func listOr[Word ~string](words []Word, none string) string {
	return cmp.Or(strings.ReplaceAll(strings.Trim(fmt.Sprint(words), "[]"), " ", ", "), none)
}

package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/schema"
)

// GroupName names a group, with its cluster unless that is the default.
func GroupName(cluster, group string) string {
	if cluster != schema.DefaultCluster {
		group = cluster + ":" + group
	}
	return render.Clip(group, render.NameLength)
}

func clock(at time.Time) string { return at.UTC().Format("2006-01-02 15:04 UTC") }

func change(now, before int) string {
	switch {
	case now > before:
		return fmt.Sprintf("up %s from %s", render.Number(now-before), render.Number(before))
	case now < before:
		return fmt.Sprintf("down %s from %s", render.Number(before-now), render.Number(before))
	}
	return "unchanged"
}

// Headline is the report in one line.
func (r *Report) Headline() string {
	switch r.Verdict {
	case Clean:
		return fmt.Sprintf("Nothing new or open in %s, all audited", render.Quantity(r.Groups, "group"))
	case Incomplete:
		if r.Groups == 0 {
			return "Nothing was audited, so the report is incomplete"
		}
		return "Nothing new or open, but the audit is incomplete"
	}
	critical := func(d Digest) string {
		if d.Critical == 0 {
			return ""
		}
		return " (" + render.Number(d.Critical) + " critical)"
	}
	line := fmt.Sprintf("%s%s, %s still open from before%s, %s recovered", render.Quantity(r.New.Findings, "new finding"), critical(r.New),
		render.Number(r.StillOpen.Findings), critical(r.StillOpen), render.Number(r.Recovered.Findings))
	if len(r.NotAudited) > 0 {
		line += "; the audit is incomplete"
	}
	return line
}

// section is a list of findings as every format shows it.
type section struct {
	ID, Title, Note string
	Digest
}

func (r *Report) sections() []section {
	var revised string
	if r.Revised > 0 {
		revised = fmt.Sprintf("Found or changed in this period: %s.", render.Number(r.Revised))
	}
	all := []section{{"new", "New", "", r.New}, {"open", "Still open from before", revised, r.StillOpen}, {"recovered", "Recovered", "", r.Recovered}}
	for i := range all {
		s := &all[i]
		if s.Findings == 0 {
			s.Note = "None."
			continue
		}
		s.Note = strings.TrimSpace(fmt.Sprintf("%s, in %s: %s critical, %s warning, %s info. %s",
			s.Extent(), render.Quantity(s.Groups, "group"), render.Number(s.Critical), render.Number(s.Warning), render.Number(s.Info), s.Note))
	}
	return all
}

func (r *Report) deadlinesNote() string {
	note := "No known deadline is running."
	if r.Running > len(r.Deadlines) {
		note = fmt.Sprintf("The nearest %d of %s.", len(r.Deadlines), render.Number(r.Running))
	} else if r.Running > 0 {
		note = "When records that are still owed can no longer be replayed."
	}
	if r.Unknown > 0 {
		note += fmt.Sprintf(" The deadline is unknown for %s of owed records.", render.Quantity(r.Unknown, "range"))
	}
	return note
}

func (r *Report) timeLeft(d Deadline) string {
	return render.TimeLeft(schema.Clock{State: schema.ClockRunning, Deadline: d.At}, r.WrittenAt)
}

func (g Gap) places() string {
	places := strings.Join(g.Examples, "; ")
	if more := g.Count - len(g.Examples); more > 0 {
		places += "; and " + render.Number(more) + " more"
	}
	return places
}

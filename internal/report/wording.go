package report

import (
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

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

func number[N int | uint64](n N) string { return humanize.BigComma(new(big.Int).SetUint64(uint64(n))) }

func quantity[N int | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

func change(now, before int) string {
	switch {
	case now > before:
		return fmt.Sprintf("up %s from %s", number(now-before), number(before))
	case now < before:
		return fmt.Sprintf("down %s from %s", number(before-now), number(before))
	}
	return "unchanged"
}

// Headline is the report in one line.
func (r *Report) Headline() string {
	switch r.Verdict {
	case Clean:
		return fmt.Sprintf("Nothing new or open in %s, all audited", quantity(r.Groups, "group"))
	case Incomplete:
		return "Nothing new or open, but the audit is incomplete"
	}
	line := quantity(r.New.Findings, "new finding")
	if r.New.Critical > 0 {
		line += " (" + number(r.New.Critical) + " critical)"
	}
	line += fmt.Sprintf(", %s still open from before, %s recovered", number(r.StillOpen.Findings), number(r.Recovered.Findings))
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
		revised = fmt.Sprintf("Found or changed in this period: %s.", number(r.Revised))
	}
	all := []section{{"new", "New", "", r.New}, {"open", "Still open from before", revised, r.StillOpen}, {"recovered", "Recovered", "", r.Recovered}}
	for i := range all {
		s := &all[i]
		if s.Findings == 0 {
			s.Note = "None."
			continue
		}
		s.Note = strings.TrimSpace(fmt.Sprintf("%s, in %s: %s critical, %s warning, %s info. %s",
			s.Extent(), quantity(s.Groups, "group"), number(s.Critical), number(s.Warning), number(s.Info), s.Note))
	}
	return all
}

func (r *Report) deadlinesNote() string {
	note := "No known deadline is running."
	if r.Running > len(r.Deadlines) {
		note = fmt.Sprintf("The nearest %d of %s.", len(r.Deadlines), number(r.Running))
	} else if r.Running > 0 {
		note = "When records that are still owed can no longer be replayed."
	}
	if r.Unknown > 0 {
		note += fmt.Sprintf(" The deadline is unknown for %s of owed records.", quantity(r.Unknown, "range"))
	}
	return note
}

func (r *Report) timeLeft(d Deadline) string {
	return render.TimeLeft(schema.Clock{State: schema.ClockRunning, Deadline: d.At}, r.WrittenAt)
}

func (g Gap) places() string {
	places := strings.Join(g.Examples, "; ")
	if more := g.Count - len(g.Examples); more > 0 {
		places += "; and " + number(more) + " more"
	}
	return places
}

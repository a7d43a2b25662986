package notify

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/report"
	"github.com/commitaudit/commitaudit/schema"
)

// Event is why a message is sent.
type Event string

// The events.
const (
	Firing    Event = "firing"
	Escalated Event = "escalated"
	Updated   Event = "updated"
	Reminder  Event = "reminder"
	Closed    Event = "closed"
	Reported  Event = "report"
)

// Message is what is stored until it is delivered, and what a webhook gets.
type Message struct {
	// ID is the same in every attempt.
	ID    string    `json:"id"`
	Event Event     `json:"event"`
	At    time.Time `json:"at"`

	Alert  *Alert  `json:"alert,omitempty"`
	Before *Before `json:"before,omitempty"`
	// Reasons counts a closed alert's findings by what became of them.
	Reasons         map[string]int          `json:"reasons,omitempty"`
	Acknowledgement *schema.Acknowledgement `json:"acknowledgement,omitempty"`

	Name   string         `json:"name,omitempty"`
	Report *report.Report `json:"report,omitempty"`
}

// Before is an alert as the previous message gave it.
type Before struct {
	Severity schema.Severity `json:"severity"`
	Findings int             `json:"findings"`
	Records  uint64          `json:"records,string"`
}

var explanations = map[string]string{
	string(schema.Recovered):    "the records have since been processed",
	string(schema.Resolved):     "the condition has ended",
	string(schema.Retracted):    "later evidence disproved it",
	string(schema.Acknowledged): "a person has decided on it",
	unrouted:                    "still open, but no route to this receiver matches it any more",
	deleted:                     "no longer in the store",
}

func (m *Message) urgency() int {
	if m.Alert == nil {
		return -1
	}
	return m.Alert.Severity.Rank()
}

func (a *Alert) name() string {
	return fmt.Sprintf("%s in %s", a.Kind, report.GroupName(a.Cluster, a.Group))
}

// title is one line, with no control character.
func (m *Message) title() string {
	switch m.Event {
	case Reported:
		return fmt.Sprintf("[report] %s: %s", render.Clip(m.Name, render.NameLength), m.Report.Headline())
	case Closed:
		return fmt.Sprintf("[closed] %s: %s", m.Alert.name(), strings.Join(slices.Sorted(maps.Keys(m.Reasons)), ", "))
	case Firing:
		return fmt.Sprintf("[%s] %s: %s", m.Alert.Severity, m.Alert.name(), m.Alert.Extent())
	}
	return fmt.Sprintf("[%s, %s] %s: %s", m.Alert.Severity, m.Event, m.Alert.name(), m.Alert.Extent())
}

// text is the plain body that follows the title.
func (m *Message) text() string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	if m.Report != nil {
		_ = m.Report.Write(&text, report.Text) // Only the writer can fail.
		return text.String()
	}
	a := m.Alert
	if m.Event == Closed {
		for _, reason := range slices.Sorted(maps.Keys(m.Reasons)) {
			line("%d %s: %s.", m.Reasons[reason], reason, explanations[reason])
		}
		if decision := m.Acknowledgement; decision != nil {
			line("Acknowledged by %s: %s", render.Clip(decision.By, render.NameLength), render.Clip(decision.Note, render.NameLength))
		}
		line("It was open from %s to %s.", a.Since.Format(time.RFC3339), m.At.Format(time.RFC3339))
		return text.String()
	}
	if m.Before != nil {
		line("Open since %s. At the last message: %s; findings: %d; records: %d.", a.Since.Format(time.RFC3339), m.Before.Severity, m.Before.Findings, m.Before.Records)
	}
	worst := a.Examples[0]
	line("%s (%s, finding %s): %s", worst.Place(), worst.Confidence, worst.ID, worst.Story())
	if hosts := worst.Hosts; len(hosts) > 0 {
		line("Hosts: %s", render.Clip(strings.Join(hosts, ", "), render.NameLength))
	}
	if len(a.Causes) > 1 {
		line("Causes: %s", strings.Trim(fmt.Sprint(a.Causes), "[]"))
	}
	if !a.Deadline.IsZero() {
		line("Nearest deadline: %s", a.Deadline.Format(time.RFC3339))
	}
	line("%s", worst.Remedy())
	line("See: commitaudit findings --state open --kind %s", a.Kind)
	return text.String()
}

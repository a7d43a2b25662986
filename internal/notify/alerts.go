package notify

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/internal/config"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/report"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

// Alert is one kind of fault in one group, however many findings and partitions show it.
type Alert struct {
	ID       string          `json:"id"`
	Cluster  string          `json:"cluster"`
	Group    string          `json:"group"`
	Kind     schema.Kind     `json:"kind"`
	Severity schema.Severity `json:"severity"`
	Causes   []schema.Cause  `json:"causes"`
	// Since is when the alert fired, and Deadline the nearest of its findings'.
	Since    time.Time `json:"since"`
	Deadline time.Time `json:"deadline,omitzero"`
	report.Digest
}

// fault is an alert as the store shows it now. Its route is that of its worst finding.
type fault struct {
	Alert
	route    config.Route
	findings []schema.Finding
}

// told is an open alert as its receiver last heard of it.
type told struct {
	Alert Alert `json:"alert"`
	// At is the time of the last message, and NewsAt of the last that was no reminder.
	At     time.Time `json:"at"`
	NewsAt time.Time `json:"news_at"`
	// Growing is set if the last message showed more records than the one before. Further growth is then no news.
	Growing bool `json:"growing"`
	// Members are the ids of its findings, then and since. Spread is set once one has joined.
	Members map[string]bool `json:"members"`
	Spread  bool            `json:"spread"`
	// Peak and Causes hold all that it has been, so that a fault which wavers is not escalated twice.
	Peak   schema.Severity `json:"peak"`
	Causes []schema.Cause  `json:"causes"`
}

func (c *courier) route(f *schema.Finding) (config.Route, bool) {
	for _, route := range c.Routes {
		if f.Severity.Rank() >= route.Severity.Rank() && route.Has(f.Cluster, f.Group) {
			return route, true
		}
	}
	return config.Route{}, false
}

func (c *courier) gather(open []schema.Finding) {
	c.faults = map[string]*fault{}
	for i := range open {
		finding := &open[i]
		route, routed := c.route(finding)
		if !routed {
			continue
		}
		id := fmt.Sprintf("%016x", schema.Hash(finding.Cluster, finding.Group, string(finding.Kind)))
		f := c.faults[id]
		if f == nil {
			f = &fault{Alert: Alert{ID: id, Cluster: finding.Cluster, Group: finding.Group, Kind: finding.Kind, Severity: finding.Severity}, route: route}
			c.faults[id] = f
		}
		f.findings = append(f.findings, *finding)
		if !slices.Contains(f.Causes, finding.Cause) {
			f.Causes = append(f.Causes, finding.Cause)
		}
		f.runsOut(finding.Deadline)
		if t := c.thread(id).Told; t != nil && !t.Members[finding.ID] {
			t.Members[finding.ID], t.Spread = true, true
		}
	}
	for _, f := range c.faults {
		f.Digest = report.Summarize(f.findings)
	}
}

func (c *courier) planAlerts(ctx context.Context) error {
	open := c.open.Load()
	if open == nil {
		return nil
	}
	if open != c.seen {
		c.seen = open
		c.gather(*open)
	}
	for id := range c.faults {
		c.thread(id)
	}
	now := c.now()
	for id, t := range c.threads {
		f := c.faults[id]
		event := t.due(f, now)
		if event == "" || t.dueSince.IsZero() {
			t.dueSince = now
		}
		switch {
		case event == "":
			t.dueSince = time.Time{}
			if t.Told == nil && t.Schedule == nil && len(t.Outbox) == 0 && !c.unsaved[id] {
				delete(c.threads, id)
			}
		case now.Sub(t.dueSince) < c.settle:
		case event == Closed:
			if err := c.close(ctx, id, t); err != nil {
				return err
			}
		default:
			awaited, err := c.readClocks(ctx, f)
			if err != nil {
				return err
			}
			if !awaited || event != Firing || now.Sub(t.dueSince) >= clocksWait {
				c.post(id, t.tell(event, f, now))
			}
		}
	}
	return nil
}

// clocksWait is how long the first word of a loss waits for the watcher to read its records' age.
const clocksWait = 15 * time.Second

// readClocks gives a loss the deadline of its replay. It reports whether a watcher has yet to tell any.
func (c *courier) readClocks(ctx context.Context, f *fault) (awaited bool, err error) {
	if f.Kind != schema.Lost && f.Kind != schema.Skipped {
		return false, nil
	}
	streams, err := c.db.Coverage(ctx, store.Filter{Groups: []string{f.Group}})
	clocks, read := render.ClocksOf(streams), false
	f.Deadline = time.Time{}
	for _, finding := range f.findings {
		for _, clock := range clocks.On(finding) {
			f.runsOut(clock.Deadline)
			read = read || (clock.Name == schema.ClockRetentionTime && clock.State != schema.ClockUnknown)
		}
	}
	return !read && slices.ContainsFunc(streams, func(stream schema.Coverage) bool { return stream.Broker }), err
}

func (f *fault) runsOut(at time.Time) {
	if !at.IsZero() && (f.Deadline.IsZero() || at.Before(f.Deadline)) {
		f.Deadline = at
	}
}

// due says what the receiver should hear of a fault, which is nil if none of its findings is open.
func (t *thread) due(f *fault, now time.Time) Event {
	was := t.Told
	switch {
	case was == nil && f == nil:
		return ""
	case was == nil:
		return Firing
	case f == nil:
		return Closed
	case f.Severity.Rank() > was.Peak.Rank():
		return Escalated
	case slices.ContainsFunc(f.Causes, func(cause schema.Cause) bool { return !slices.Contains(was.Causes, cause) }):
		return Updated
	case len(t.Outbox) > 0:
		return ""
	case now.Sub(was.NewsAt) >= f.route.UpdateEvery && (was.Spread || f.Severity != was.Alert.Severity || (!was.Growing && f.Records > was.Alert.Records)):
		return Updated
	case now.Sub(was.At) >= f.route.RemindEvery:
		return Reminder
	}
	return ""
}

func (t *thread) tell(event Event, f *fault, now time.Time) *Message {
	m := &Message{Event: event, Alert: new(f.Alert)}
	if t.Told == nil {
		t.Told = &told{Alert: Alert{Since: now.UTC()}}
	} else {
		m.Before = &Before{t.Told.Alert.Severity, t.Told.Alert.Findings, t.Told.Alert.Records}
	}
	was := t.Told
	m.Alert.Since = was.Alert.Since
	was.Growing, was.Spread = f.Records > was.Alert.Records, false
	was.Alert, was.At = *m.Alert, now
	if event != Reminder {
		was.NewsAt = now
	}
	if f.Severity.Rank() > was.Peak.Rank() {
		was.Peak = f.Severity
	}
	was.Causes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(was.Causes, f.Causes))))
	was.Members = map[string]bool{}
	for _, finding := range f.findings {
		was.Members[finding.ID] = true
	}
	return m
}

// The reasons for closing that are not a finding's state.
const (
	unrouted = "unrouted"
	deleted  = "deleted"
)

// close asks the store what became of an alert's findings.
func (c *courier) close(ctx context.Context, id string, t *thread) error {
	alert := t.Told.Alert
	findings, err := c.db.Findings(ctx, store.Filter{Groups: []string{alert.Group}, Kinds: []string{string(alert.Kind)}, States: store.AllStates})
	if err != nil {
		return err
	}
	m, missing := &Message{Event: Closed, Alert: &alert, Reasons: map[string]int{}}, maps.Clone(t.Told.Members)
	for _, f := range findings {
		if !missing[f.ID] {
			continue
		}
		delete(missing, f.ID)
		reason := string(f.State)
		if f.State == schema.Open {
			if _, routed := c.route(&f); routed {
				// It has opened again since the last look.
				t.dueSince = time.Time{}
				return nil
			}
			reason = unrouted
		}
		m.Reasons[reason]++
		if f.Acknowledgement != nil {
			m.Acknowledgement = f.Acknowledgement
		}
	}
	if len(missing) > 0 {
		m.Reasons[deleted] = len(missing)
	}
	t.Told = nil
	c.post(id, m)
	return nil
}

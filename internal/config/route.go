package config

import (
	"fmt"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/commitaudit/commitaudit/schema"
)

// Groups picks consumer groups. The zero value picks them all.
type Groups struct{ selector }

// Has reports whether the group is picked.
func (g Groups) Has(cluster, group string) bool {
	return (g.cluster == "" || g.cluster == cluster) && (len(g.match) == 0 || matchesAny(g.match, group))
}

// Route sends a receiver the findings of some groups, from Severity up.
type Route struct {
	Groups
	Severity schema.Severity
	// RemindEvery is the longest that an open alert stays silent, and UpdateEvery the least between two updates.
	RemindEvery, UpdateEvery time.Duration
}

// Report is a report on some groups that is sent on a schedule.
type Report struct {
	Name string
	Groups
	Schedule Schedule
}

// Receivers lists the receivers that an alert or a report names, in the file's order.
func (f *File) Receivers() []Receiver {
	return slices.DeleteFunc(slices.Clone(f.receivers), func(r Receiver) bool { return len(r.Routes)+len(r.Reports) == 0 })
}

func (f *File) addRoute(node *yaml.Node) error {
	route, severity := Route{RemindEvery: 4 * time.Hour, UpdateEvery: 30 * time.Minute}, string(schema.Warning)
	to, err := f.readAddressed(node, &route.Groups, fields{
		"severity":     one(&severity, oneOf(string(schema.Info), string(schema.Warning), string(schema.Critical))),
		"remind-every": one(&route.RemindEvery, duration),
		"update-every": one(&route.UpdateEvery, duration),
	})
	route.Severity = schema.Severity(severity)
	for _, r := range to {
		r.Routes = append(r.Routes, route)
	}
	return err
}

func (f *File) addReport(node *yaml.Node) error {
	report := Report{Schedule: Schedule{Zone: time.UTC}}
	to, err := f.readAddressed(node, &report.Groups, fields{
		"name":      one(&report.Name, text),
		"cron":      one(&report.Schedule.wall, cronLine),
		"time-zone": one(&report.Schedule.Zone, timeZone),
	}, "name", "cron")
	if err != nil {
		return err
	}
	for _, r := range to {
		if r.Alertmanager != nil {
			return fmt.Errorf("%q is an Alertmanager, which takes alerts and no reports", r.Name)
		}
		if slices.ContainsFunc(r.Reports, func(other Report) bool { return other.Name == report.Name }) {
			return fmt.Errorf("%q already gets a report named %q", r.Name, report.Name)
		}
		r.Reports = append(r.Reports, report)
	}
	return nil
}

// readAddressed reads an entry that picks groups and names receivers.
func (f *File) readAddressed(node *yaml.Node, groups *Groups, keys fields, required ...string) (to []*Receiver, err error) {
	keys["match"], keys["cluster"] = several(&groups.match, pattern), one(&groups.cluster, f.knownCluster)
	keys["to"] = several(&to, func(name string) (*Receiver, error) {
		if r := f.receiver(name); r != nil {
			return r, nil
		}
		return nil, fmt.Errorf("%q is not listed under receivers", name)
	})
	if err := keys.read(node, append(required, "to")...); err != nil {
		return nil, err
	}
	return to, nil
}

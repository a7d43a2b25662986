// Package doctor explains why an audit shows nothing, from facts that others have gathered.
package doctor

import (
	"maps"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/collector"
	"github.com/commitaudit/commitaudit/collector/otlp"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

// Facts are what a diagnosis rests on.
type Facts struct {
	Now time.Time
	// Store is nil when the spans come from files.
	Store  *store.Condition
	Census otlp.Census
	// HasEvidence is set if the store has judged any span. The census leaves out imported ones.
	HasEvidence bool
	// WatchReports and Committing are what the watchers have stored: the latter holds the streams with a committed offset.
	WatchReports []schema.WatchReport
	Committing   []schema.Stream
	// Clusters have just been asked.
	Clusters []Cluster
	Names    *collector.Names
}

// Status says whether something needs a person.
type Status string

// The statuses.
const (
	OK Status = "ok"
	// Note is for a limit that may be meant.
	Note Status = "note"
	Fix  Status = "fix"
)

// Advice is a conclusion, with the one next step if there is any.
type Advice struct {
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Next   string `json:"next,omitempty"`
}

// Check is advice on a part of the set-up.
type Check struct {
	Subject string `json:"subject"`
	Advice
}

// Report is healthy if nothing in it has the status Fix.
type Report struct {
	Healthy  bool      `json:"healthy"`
	Checks   []Check   `json:"checks"`
	Services []Service `json:"services"`
}

// Diagnose lists the checks in the order in which to fix them, and the services by name.
func Diagnose(facts Facts) Report {
	report := Report{Services: []Service{}}
	if facts.Store != nil {
		report.Checks = facts.storeChecks()
	}
	report.Checks = append(report.Checks, facts.clusterChecks()...)

	byService := map[string][]otlp.Count{}
	for source, count := range facts.Census {
		if source.Service != "" {
			byService[source.Service] = append(byService[source.Service], *count)
		}
	}
	brokers := facts.brokers()
	for _, name := range slices.Sorted(maps.Keys(byService)) {
		report.Services = append(report.Services, diagnoseService(name, byService[name], brokers))
	}
	if facts.Store == nil || facts.Store.Readable() {
		report.Checks = append(report.Checks, facts.spanChecks(report.Services)...)
	}
	report.Healthy = !slices.ContainsFunc(report.Checks, func(c Check) bool { return c.Status == Fix }) &&
		!slices.ContainsFunc(report.Services, func(s Service) bool { return s.Status == Fix })
	return report
}

// Streams lists what the services say they read. Partitions are left at 0.
func (f Facts) Streams() (streams []schema.Stream) {
	for source, count := range f.Census {
		for _, reading := range count.Readings {
			streams = append(streams, streamOf(source.Service, reading, f.Names))
		}
	}
	return streams
}

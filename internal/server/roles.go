package server

import "slices"

// Role is one of the jobs of serve. Any number of processes may have each.
type Role string

// The roles.
const (
	// Receive takes OTLP.
	Receive Role = "receive"
	// Watch samples the brokers.
	Watch Role = "watch"
	// Analyze turns evidence into findings.
	Analyze Role = "analyze"
	// Notify sends alerts and scheduled reports.
	Notify Role = "notify"
	// Show serves the page and the API.
	Show Role = "show"
)

// Roles is what one process does. Without any, it does everything.
type Roles []Role

// Has reports whether the process does that job.
func (r Roles) Has(role Role) bool { return len(r) == 0 || slices.Contains(r, role) }

package server

import "slices"

// Role is one of the jobs of serve.
type Role string

// Receive takes OTLP.
const Receive Role = "receive"

// Roles is what one process does. Without any, it does everything.
type Roles []Role

// Has reports whether the process does that job.
func (r Roles) Has(role Role) bool { return len(r) == 0 || slices.Contains(r, role) }

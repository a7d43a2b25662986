package schema

import (
	"cmp"
	"slices"
	"time"
)

// Kind is the sort of fault that a finding reports.
type Kind string

// The kinds that other packages name. The analyzers list them all.
const (
	EarlyCommit      Kind = "early_commit"
	Lost             Kind = "lost"
	Duplicate        Kind = "duplicate"
	Rewind           Kind = "rewind"
	BlindSpot        Kind = "blind_spot"
	ReplayExpiring   Kind = "replay_expiring"
	ReplayExpired    Kind = "replay_expired"
	Skipped          Kind = "skipped"
	Stalled          Kind = "stalled"
	ConcurrentOwners Kind = "concurrent_owners"
	CommitBeyondEnd  Kind = "commit_beyond_end"
	LogWasReset      Kind = "log_reset"
	AbortedRead      Kind = "aborted_read"

	DuplicateDeadLetter Kind = "duplicate_dead_letter"
	OrderInversion      Kind = "order_inversion"
	RetryAmplification  Kind = "retry_amplification"
	NewOperation        Kind = "new_operation"
)

// Severity is how urgently a finding needs a person.
type Severity string

// The severities.
const (
	Info     Severity = "info"
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// Severities lists every severity, mildest first.
var Severities = []Severity{Info, Warning, Critical}

// Rank grows with urgency.
func (s Severity) Rank() int { return slices.Index(Severities, s) }

// Confidence tells positive evidence from an inference.
type Confidence string

// The confidences.
const (
	Confirmed Confidence = "confirmed"
	Probable  Confidence = "probable"
)

// State is where a finding stands now.
type State string

// The states.
const (
	Open      State = "open"
	Recovered State = "recovered"
	Resolved  State = "resolved"
	Retracted State = "retracted"
	// Acknowledged is an open finding on which a person has decided. The analyzers never give it.
	Acknowledged State = "acknowledged"
)

// States lists every state.
var States = []State{Open, Acknowledged, Recovered, Resolved, Retracted}

// Cause is the likely mechanism behind a finding.
type Cause string

// Finding is one fault on one stream.
type Finding struct {
	ID         string     `json:"id"`
	Kind       Kind       `json:"kind"`
	Severity   Severity   `json:"severity"`
	Confidence Confidence `json:"confidence"`
	State      State      `json:"state"`
	Cause      Cause      `json:"cause"`
	Stream
	// Era counts the resets of the log before these records were written.
	Era       int32    `json:"era,omitempty"`
	Ranges    Ranges   `json:"ranges"`
	Records   uint64   `json:"records"`
	Instances []string `json:"instances"`
	Hosts     []string `json:"hosts"`
	// FirstAt and LastAt bound the fault, on the clock of whoever saw it.
	FirstAt time.Time `json:"first_at"`
	LastAt  time.Time `json:"last_at"`
	// Deadline is when the first of the records leaves its replay window, for replay_expiring.
	Deadline time.Time `json:"deadline,omitzero"`
	Summary  string    `json:"summary"`
	Advice   string    `json:"advice"`
	// Acknowledgement is set while the state is Acknowledged.
	Acknowledgement *Acknowledgement `json:"acknowledgement,omitempty"`
}

// Acknowledgement is a person's decision on a finding. By and Note are their own text.
type Acknowledgement struct {
	By   string    `json:"by"`
	At   time.Time `json:"at"`
	Note string    `json:"note"`
}

// SortFindings puts open findings first, then the more severe, then orders by stream and offset.
func SortFindings(findings []Finding) {
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(slices.Index(States, a.State)-slices.Index(States, b.State), b.Severity.Rank()-a.Severity.Rank(),
			a.Compare(b.Stream), cmp.Compare(a.Ranges[0].Start, b.Ranges[0].Start), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID))
	})
}

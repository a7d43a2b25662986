// Package replay plans the recovery of records for a person to review, and later
// shows what came of it. It only reads the store: it never replays anything.
//
// Make picks the records (choice.go), describes the span around them in each
// partition (span.go), and draws the verdict from those spans (verdict.go).
// docs/replay-plan.schema.json describes every field of a Plan.
package replay

import (
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	formatVersion = 1
	// preserveOriginal has a replayed record keep its key, headers and operation id.
	preserveOriginal = "preserve-original"
)

// Plan is a proposal to read some records of one topic again.
type Plan struct {
	FormatVersion int `json:"formatVersion"`
	// CreatedAt is on the store's clock, which also stamps the arrival of evidence.
	CreatedAt time.Time   `json:"createdAt"`
	Group     string      `json:"group"`
	Source    Incarnation `json:"sourceIncarnation"`
	Verdict   Verdict     `json:"verdict"`
	Reasons   []Reason    `json:"reasons"`
	Spans     []Span      `json:"ranges"`
	// LeftOut lists the acknowledged findings whose records have all left the log.
	LeftOut          []string    `json:"leftOutFindingIds"`
	IntentPolicy     string      `json:"intentPolicy"`
	Deadline         Deadline    `json:"deadline"`
	Canary           *Canary     `json:"canary"`
	RateBudget       *RateBudget `json:"rateBudget"`
	StopConditionIDs []string    `json:"stopConditionIds"`
	VerificationIDs  []string    `json:"verificationIds"`
	// Definitions says what each of those ids means.
	Definitions   map[string]string `json:"definitions"`
	OpenQuestions []Question        `json:"openQuestions"`
}

// Incarnation is one life of a topic. An id is empty where the broker has not shown it.
type Incarnation struct {
	Cluster   string `json:"cluster,omitempty"`
	ClusterID string `json:"clusterId,omitempty"`
	Topic     string `json:"topic"`
	TopicID   string `json:"topicId,omitempty"`
}

// Bounds is a run of offsets in one partition.
type Bounds struct {
	Partition int32  `json:"partition"`
	Start     uint64 `json:"startInclusive,string"`
	End       uint64 `json:"endExclusive,string"`
}

// Range is the run without its partition.
func (b Bounds) Range() schema.Range { return schema.Range{Start: b.Start, End: b.End} }

// Span is what Kafka would hand over again in one partition: everything from the first planned record to the last.
type Span struct {
	Bounds
	Era          int32        `json:"era"`
	Isolation    string       `json:"isolation"`
	Completeness Completeness `json:"completeness"`
	Log          *Log         `json:"log"`
	Planned      []Planned    `json:"planned"`
	// AlreadySucceeded would run again. Only a plan for a given range or finding can have planned records among them.
	AlreadySucceeded Offsets `json:"alreadySucceeded"`
	// Filtered, Deferred and Unsettled are the span's other records. The unsettled ones are not planned, and have no known success.
	Filtered  Offsets `json:"filtered"`
	Deferred  Offsets `json:"deferred"`
	Unsettled Offsets `json:"unsettled"`
	// Unaccounted offsets are shown by no span and no read of the log.
	Unaccounted Offsets `json:"unaccounted"`
	// Gone offsets have left the log, or now name other records.
	Gone   Offsets `json:"gone"`
	Clocks []Clock `json:"clocks"`
}

// Completeness is whether the log still holds all of a span.
type Completeness string

// The degrees of completeness.
const (
	Complete Completeness = "complete"
	Partial  Completeness = "partial"
	Unknown  Completeness = "unknown"
)

// Log is the broker's last word on a partition.
type Log struct {
	SampledAt time.Time `json:"sampledAt"`
	Start     uint64    `json:"startInclusive,string"`
	End       uint64    `json:"endExclusive,string"`
	// Committed is nil where the group has no committed offset.
	Committed *uint64 `json:"committed,string,omitempty"`
}

// Planned is some records that the plan is for, and why.
type Planned struct {
	// Reason is lost, skipped, dead_lettered or requested.
	Reason string `json:"reason"`
	Offsets
	FindingID  string            `json:"findingId,omitempty"`
	Confidence schema.Confidence `json:"confidence,omitempty"`
	Copy       *Copy             `json:"copy,omitempty"`
}

// Copy is where dead-lettered records wait. Letters is empty where no span gives their offsets there.
type Copy struct {
	schema.Place
	Letters Offsets `json:"letters"`
	Clocks  []Clock `json:"clocks"`
}

// Clock is one limit on the replay, and whose it is: the topic's, the group's, the source's or the sink's.
type Clock struct {
	Keeper string `json:"keeper"`
	schema.Clock
}

// Deadline is when the first known clock runs out. One of UnknownClocks may do so sooner.
type Deadline struct {
	At            *time.Time     `json:"at"`
	Clock         schema.Cause   `json:"clock,omitempty"`
	UnknownClocks []schema.Cause `json:"unknownClocks"`
}

// Canary is a few planned records to replay and check before the others.
type Canary = Bounds

// RateBudget caps the replay, over all partitions.
type RateBudget struct {
	RecordsPerSecond float64 `json:"recordsPerSecond"`
	// Basis is given, observed, deadline or minimum.
	Basis string `json:"basis"`
	// Seconds is how long all spans take at that rate, if every offset holds a record.
	Seconds float64 `json:"seconds"`
}

// Question is something that the evidence cannot answer.
type Question struct {
	ID   string `json:"id"`
	Text string `json:"question"`
}

// Verdict is how far a plan can go. None is an approval.
type Verdict string

// The verdicts.
const (
	Candidate            Verdict = "candidate_for_human_review"
	InsufficientEvidence Verdict = "insufficient_evidence"
	Blocked              Verdict = "blocked"
	OutsideModel         Verdict = "outside_model"
)

// Reason is one thing that keeps a plan from being a candidate, with the verdict that it alone would give.
type Reason struct {
	ID      string  `json:"id"`
	Verdict Verdict `json:"verdict"`
	Text    string  `json:"text"`
}

// Wanted is the set of the span's planned offsets.
func (s Span) Wanted() schema.Ranges {
	var all []schema.Range
	for _, p := range s.Planned {
		all = append(all, p.Set...)
	}
	return schema.Normalize(all)
}

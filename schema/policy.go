package schema

import "time"

// Policy is what the user has declared about a stream's group and topic. A
// policy lowers severity and sets clocks. It hides no evidence.
type Policy struct {
	// AtMostOnce groups commit first by design.
	AtMostOnce bool
	// IdempotentSink groups can process a record twice without harm.
	IdempotentSink bool
	// ExternalCheckpoints groups, such as Flink's and Spark's, do not resume from their commits.
	ExternalCheckpoints bool
	// DeadLetterTopic is where the group's framework sends failed records.
	DeadLetterTopic string
	// Isolation and ResetPolicy stand in where the spans carry none.
	Isolation, ResetPolicy string
	// Grace and StallAfter replace the defaults, unless they are zero.
	Grace, StallAfter time.Duration
	// SourceHistory is how long the topic's outbox or CDC source keeps a record, and
	// SinkMemory how long the group's sink remembers an operation. Zero is unknown.
	SourceHistory, SinkMemory time.Duration
	// RetryBudget is the most attempts that a record may take, or 0 for DefaultRetryBudget.
	RetryBudget int
	// RetryDeadline is how long after its first attempt a record may still be retried. Zero is forever.
	RetryDeadline time.Duration
	// Replays are the declared replays on this stream.
	Replays []Replay
}

// DefaultRetryBudget is what Spring Kafka's default error handler spends.
const DefaultRetryBudget = 10

// Replay declares that some records are meant to run again.
type Replay struct {
	Offsets Range
	// From and Until bound when they do. The zero time is no bound.
	From, Until time.Time
}

// Values of AttrIsolation and AttrResetPolicy.
const (
	ReadCommitted   = "read_committed"
	ReadUncommitted = "read_uncommitted"
	ResetEarliest   = "earliest"
	ResetLatest     = "latest"
	ResetNone       = "none"
)

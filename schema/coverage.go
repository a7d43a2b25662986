package schema

import "time"

// Coverage says how much of a stream the evidence shows. Counts are decimal
// strings in JSON, as offsets are.
type Coverage struct {
	Stream
	// Era counts the resets of the log before this history. Superseded is set once another has followed.
	Era        int32 `json:"era,omitempty"`
	Superseded bool  `json:"superseded,omitempty"`
	// Spans is false for a stream that only the broker has shown.
	Spans bool `json:"spans"`
	// Commits is false when neither a span nor the broker has shown a commit, so that nothing can be called early or lost.
	Commits bool `json:"commits"`
	// Broker is set when the last sample of the broker showed a committed offset.
	Broker    bool   `json:"broker"`
	Delivered uint64 `json:"delivered,string"`
	// Pending records are delivered and undisposed, and no verdict is due yet.
	Pending uint64 `json:"pending,string"`
	// Undecided records were committed inside a stock process span.
	Undecided uint64 `json:"undecided,string"`
	// Unverified offsets lie between the first delivery and the highest read or
	// commit, and no span names them. UnverifiedRanges holds them all; where they
	// are too many to list, one range stands for several.
	Unverified       uint64 `json:"unverified,string"`
	UnverifiedRanges Ranges `json:"unverified_ranges"`
	// Gaps counts the holes in the evidence of this stream's instances.
	Gaps int `json:"gaps"`
	// Skew is the bound beyond which this stream's clocks are compared.
	Skew time.Duration `json:"skew_ns"`
	// Position is set once the broker has been sampled for this stream.
	Position *Position `json:"position,omitempty"`
	// Owed lists the records that are still to be processed, with their clocks.
	Owed []Owed `json:"owed,omitempty"`
}

// Position is where a group stood in a partition at the last sample.
type Position struct {
	SampledAt time.Time `json:"sampled_at"`
	Gone      Gone      `json:"gone,omitempty"`
	Members   Members   `json:"members,omitempty"`
	Owner     Member    `json:"owner,omitzero"`
	Committed uint64    `json:"committed,string"`
	LogStart  uint64    `json:"log_start,string"`
	LogEnd    uint64    `json:"log_end,string"`
	// Lag counts the offsets that the group could read now. It is 0 where only markers follow.
	Lag uint64 `json:"lag,string"`
	// OldestAt is when the first of them was appended. It is zero without lag, or if unknown.
	OldestAt time.Time `json:"oldest_at,omitzero"`
}

// Owed is some records that a group has yet to process.
type Owed struct {
	// Reason is "unread", "lost" or "skipped".
	Reason string `json:"reason"`
	// Finding is the id of the finding that names them, if they are not just unread.
	Finding string `json:"finding,omitempty"`
	// Range runs from the first of the records to the last, and Records counts them.
	Range   Range  `json:"range"`
	Records uint64 `json:"records,string"`
	// Clocks holds every clock for the first of the records, the one that runs out first at the front.
	Clocks []Clock `json:"clocks"`
}

// Clock is one limit on replaying a record.
type Clock struct {
	Name  Cause      `json:"name"`
	State ClockState `json:"state"`
	// Deadline is set for a clock that is running, and for one that ran out at a known time.
	Deadline time.Time `json:"deadline,omitzero"`
	// Note says why the state is unknown, or what follows when the clock runs out.
	Note string `json:"note,omitempty"`
}

// The clocks. They are also the causes of replay_expiring and replay_expired.
const (
	ClockRetentionTime Cause = "retention_time"
	ClockRetentionSize Cause = "retention_size"
	ClockCompaction    Cause = "compaction"
	ClockOffsets       Cause = "group_offsets"
	ClockSource        Cause = "source_history"
	ClockSink          Cause = "sink_memory"
)

// ClockState is where a clock stands. One that is not configured is unknown, never safe.
type ClockState string

// The states of a clock.
const (
	ClockExpired ClockState = "expired"
	ClockRunning ClockState = "running"
	ClockUnknown ClockState = "unknown"
	// ClockStopped is for a clock that is known not to run: no such limit is set, or nothing moves towards it.
	ClockStopped ClockState = "stopped"
)

// Window is the part of a stream that an analysis pass reads again.
type Window struct {
	Stream Stream
	Era    int32
	Range
	// Tail is set when the window reaches the highest offset that any evidence names.
	Tail bool
}

// ChunksAbove is how many of the nearest chunks above a window its join needs,
// for each instance and each mix of OpBits. They hold the commits that cover it.
const ChunksAbove = 4

// Saved is one piece of the analysis state, as a checkpoint stores it.
type Saved struct {
	Kind  string
	ID    ID
	State []byte
	// Coverage is set for a stream, so that readers need not understand State.
	Coverage *Coverage
}

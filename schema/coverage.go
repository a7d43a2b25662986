package schema

import "time"

// Coverage says how much of a stream the evidence shows. Counts are decimal
// strings in JSON, as offsets are.
type Coverage struct {
	Stream
	// Era counts the resets of the log before this history. Superseded is set once another has followed.
	Era        int32 `json:"era,omitempty"`
	Superseded bool  `json:"superseded,omitempty"`
	// Began is the reset that began it.
	Began *LogReset `json:"began,omitempty"`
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
	// InDoubt records were processed in a transaction whose end neither the broker nor a later owner has shown.
	InDoubt       uint64 `json:"in_doubt,string,omitempty"`
	InDoubtRanges Ranges `json:"in_doubt_ranges,omitempty"`
	// WithinSkew records were begun after the broker had stored their commit, but by less than the clocks may differ.
	WithinSkew uint64 `json:"within_skew,string"`
	// Unverified offsets lie between the first delivery and the highest read or
	// commit, and no span names them. UnverifiedRanges holds them all; where they
	// are too many to list, one range stands for several.
	Unverified       uint64 `json:"unverified,string"`
	UnverifiedRanges Ranges `json:"unverified_ranges"`
	// LoopSpans is set where process spans end when the poll loop moves on, and so say nothing of work handed to a pool.
	LoopSpans bool `json:"loop_spans,omitempty"`
	// Gaps counts the runs of missing sequence numbers in the evidence of this stream's instances.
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
	TopicID   string    `json:"topic_id,omitempty"`
	Committed uint64    `json:"committed,string"`
	LogStart  uint64    `json:"log_start,string"`
	LogEnd    uint64    `json:"log_end,string"`
	// Lag counts the offsets that the group could read now. It is 0 where only markers follow.
	Lag uint64 `json:"lag,string"`
	// OldestAt is when the first of them was appended. It is zero without lag, or if unknown.
	OldestAt time.Time `json:"oldest_at,omitzero"`
	// Waiting is set when the commit is standing still, so that the lag ages between samples.
	Waiting bool `json:"waiting,omitempty"`
}

package schema

// Coverage says how much of a stream the evidence shows. Counts are decimal
// strings in JSON, as offsets are.
type Coverage struct {
	Stream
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
}

// Window is the part of a stream that an analysis pass reads again.
type Window struct {
	Stream Stream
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

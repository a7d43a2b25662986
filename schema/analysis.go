package schema

// Extent is the part of a stream that an analysis pass reads again.
type Extent struct {
	Stream Stream
	Era    int32
	Range
	// AtHead is set when the extent reaches the highest offset that any evidence names.
	AtHead bool
}

// ChunksAbove is how many of the nearest chunks above an extent its join needs,
// for each instance and each mix of OpBits. They hold the commits that cover it.
const ChunksAbove = 4

// KeyLookup asks for the chunks of an extent's stream, above it, that hold an attempt
// or a link with one of these keys. The nearest ChunksAbove for each key will do.
type KeyLookup struct {
	Extent
	Keys []uint64
}

// Success is an attempt that ended ok and names its operation. For an attempt at a copy, the record is the origin.
type Success struct {
	Stream    Stream
	Offset    uint64
	Operation uint64
	Instance  ID
	// Ended is on the instance's clock.
	Ended int64
}

// Saved is one piece of the analysis state, as a checkpoint stores it.
type Saved struct {
	Kind  string
	ID    ID
	State []byte
	// Coverage is set for a stream, so that readers need not understand State.
	Coverage *Coverage
}

// SavedWatchReports is the kind of the Saved whose State is a JSON object of each cluster's last WatchReport.
const SavedWatchReports = "witnesses"

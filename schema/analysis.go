package schema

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

// SavedWitnesses is the kind of the Saved whose State is a JSON object of each cluster's last Witness.
const SavedWitnesses = "witnesses"

package schema

// Progress is a rollup of one stream over a short time.
type Progress struct{}

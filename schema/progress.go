package schema

import "time"

// ProgressStep is the stretch of time that one Progress describes.
const ProgressStep = 10 * time.Second

// Progress is what some evidence shows of one instance on one stream during one step. Several may describe
// the same step: of their offsets the highest counts, their Timings add up, and the last Exposure stands.
type Progress struct {
	Stream Stream
	// At starts the step, in Unix nanoseconds on the instance's clock.
	At int64
	// Broker is set for the watcher's samples. Instance and Host are then those of the partition's owner.
	Broker         bool
	Instance, Host string
	// Polled, Done, Committed and LogEnd are each one more than the highest such offset, or 0 for none.
	Polled, Done, Committed, LogEnd uint64
	Attempts, Commits               Timing
	// Measured is unset where Exposure says nothing, as for an instance that reports no commits.
	Measured bool
	Exposure
}

// Timing sums up the durations of some spans.
type Timing struct {
	Count          uint64
	Total, Longest time.Duration
}

// Add counts one span.
func (t *Timing) Add(d time.Duration) {
	t.Count, t.Total, t.Longest = t.Count+1, t.Total+d, max(t.Longest, d)
}

// Exposure is the most that a crash of the instance could have cost at any moment of a step.
// It counts records that were delivered, and so never an offset that holds no record.
type Exposure struct {
	// Undone records lay below the highest commit that it had sent, and it had not disposed of them.
	Undone uint64
	// Uncommitted records it had disposed of, and had sent no commit past.
	Uncommitted uint64
}

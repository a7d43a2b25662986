package broker

import "time"

const (
	clockPeriod = 5 * time.Minute
	// clockNoise is what a commit's journey to the watcher may add to a measurement.
	clockNoise = 250 * time.Millisecond
)

// brokerClock measures how far the brokers' clock is ahead. A commit is stamped
// before it is received, so the one that travelled fastest gives the best reading.
type brokerClock struct {
	// The best readings of the period that began at since, and of the one before.
	current, previous time.Duration
	since             int64
}

func (c *brokerClock) observe(stamped, received int64) {
	reading := time.Duration(stamped - received)
	switch {
	case c.since == 0:
		*c = brokerClock{reading, reading, received}
	case time.Duration(received-c.since) >= clockPeriod:
		*c = brokerClock{reading, c.current, received}
	default:
		c.current = max(c.current, reading)
	}
}

func (c *brokerClock) ahead() time.Duration {
	best := max(c.current, c.previous)
	if -clockNoise < best && best < 0 {
		return 0
	}
	return best.Round(time.Millisecond)
}

// when puts an entry on the watcher's clock.
func (c *brokerClock) when(e entry) int64 {
	if e.stamped <= 0 {
		return e.received
	}
	return min(e.stamped-int64(c.ahead()), e.received)
}

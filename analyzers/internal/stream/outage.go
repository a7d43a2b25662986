package stream

import "time"

// shortestOutage is longer than the time between two heartbeats of a receiver that works.
const shortestOutage = 2500 * time.Millisecond

// NoteUnreachable says that spans could not get in for some time, up to now. If that is a quarter
// of any stream's grace, it is an outage, and every running grace starts again. Shorter
// ones leave grace running, or frequent hiccups would keep a loss from ever being told.
func (set *Set) NoteUnreachable(length time.Duration, now time.Time) (outage bool) {
	if length < shortestOutage {
		return false
	}
	shortest := set.config.Grace
	for id := range set.streams {
		if own := set.policy(id).Grace; own > 0 {
			shortest = min(shortest, own)
		}
	}
	if length < shortest/4 {
		return false
	}
	set.resumedAt = max(set.resumedAt, now.UnixNano())
	return true
}

package analyzers

import "time"

// shortestOutage is longer than the time between two pulses of a receiver that works.
const shortestOutage = 2500 * time.Millisecond

// NoteUnreachable says that spans could not get in for some time, up to now. If that is a quarter
// of any stream's grace, it is an outage, and every running grace starts again. Shorter
// ones leave grace running, or frequent hiccups would keep a loss from ever being told.
func (a *Auditor) NoteUnreachable(length time.Duration, now time.Time) (outage bool) {
	if length < shortestOutage {
		return false
	}
	shortest := a.config.Grace
	for id := range a.streams {
		if own := a.policy(id).Grace; own > 0 {
			shortest = min(shortest, own)
		}
	}
	if outage = length >= shortest/4; outage {
		a.resumedAt = max(a.resumedAt, now.UnixNano())
	}
	return outage
}

package broker

import (
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	keptAlive     = 0
	unknownExpiry = -1
	// expirySlack allows for the error in a time that came from the broker's clock.
	expirySlack = time.Second
)

// expiryBase is the moment from which Kafka counts a commit's retention, or 0 if
// unknown. An empty classic group counts from when it emptied, whatever was committed
// since. Every other commit that no member subscribes to counts from when it was written.
func (s *stream) expiryBase() int64 {
	if s.group.kind == classicGroup && s.group.towards(s.key.Topic) == schema.NoMembers {
		return s.group.emptySince
	}
	return s.committedAt
}

// expiryCarriesOver reports whether the last sample's deadline still applies.
func (s *stream) expiryCarriesOver() bool {
	return s.last.OffsetsExpireAt > 0 && s.last.Members == s.group.towards(s.key.Topic) && s.last.Committed == s.committed
}

// offsetsExpireAt gives Sample.OffsetsExpireAt.
func (w *Watcher) offsetsExpireAt(s *stream, at int64) int64 {
	members, retention := s.group.towards(s.key.Topic), int64(w.offsetsRetention)
	switch base := s.expiryBase(); {
	case members == schema.Subscribed:
		return keptAlive
	case members == "" || retention == 0:
		return unknownExpiry
	case base != 0:
		return base + retention
	case s.expiryCarriesOver():
		return s.last.OffsetsExpireAt
	}
	// The count began before the watch did, so only the latest possible moment is known.
	if latest := s.since + retention; w.expiryIsNear(latest, at) {
		return latest
	}
	return unknownExpiry
}

func (w *Watcher) expiryIsNear(expiry, at int64) bool {
	return expiry > 0 && time.Duration(expiry-at) <= schema.Horizon(w.offsetsRetention)
}

// expired reports whether Kafka was entitled to remove the commit at that time.
// It goes by the last sample too, since the group may have been removed with it.
func (w *Watcher) expired(s *stream, at int64) bool {
	due := func(expiry int64) bool { return expiry > 0 && expiry <= at+int64(expirySlack) }
	return due(w.offsetsExpireAt(s, at)) || len(s.commits) == 0 && due(s.last.OffsetsExpireAt)
}

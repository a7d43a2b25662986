package sweep

import (
	"bytes"
	"cmp"

	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/schema"
)

// Entry is an event together with who reported it, and on which day. For the watcher, By is nil.
type Entry struct {
	*schema.Event
	By  *Timeline
	Day int32
}

// Linked reports whether w is an attempt at a copy.
func (w Entry) Linked() bool { return w.Op == schema.OpLinked }

// PeerRecord is the other record of a link, and none for any other event.
func (w Entry) PeerRecord() schema.Record {
	return schema.Record{Stream: w.By.Peer, Offset: w.PeerOffset}
}

// Forwards reports whether an attempt passed its record on to a copy.
func (w Entry) Forwards() bool {
	return w.Outcome == schema.DeadLettered || w.Outcome == schema.Deferred
}

// Resolves reports whether an attempt leaves nothing owed, here or at a copy.
func (w Entry) Resolves() bool { return w.Outcome == schema.OK || w.Outcome == schema.Filtered }

// Between is the basis of what two attempts show together.
func Between(first, second Entry) marks.Basis {
	return marks.Basis{
		Holder: first.By.ID, Other: second.By.ID, Day: min(first.Day, second.Day),
		Period: schema.Period{From: min(first.Ended, second.Ended), Until: max(first.Ended, second.Ended)},
	}
}

// Either reports whether one of two entries has any of some flags.
func Either(a, b Entry, flags schema.Flags) bool { return (a.Flags|b.Flags)&flags != 0 }

// IsAfter reports whether a moment on one instance's clock is known to follow a moment on another's.
func IsAfter(at int64, on *Timeline, other int64, otherOn *Timeline, skew int64) bool {
	return at > other && (on.Clock == otherOn.Clock || at-skew > other)
}

// compareSpans takes a span and its copy from a store or an export for the same.
func compareSpans(a, b *schema.Event) int {
	first, second := a.KeptSpanID(), b.KeptSpanID()
	return cmp.Or(bytes.Compare(first[:], second[:]), bytes.Compare(a.TraceID[:], b.TraceID[:]))
}

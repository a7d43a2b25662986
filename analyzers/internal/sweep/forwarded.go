package sweep

import (
	"time"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/schema"
)

// Forwarded holds the deferred and dead-lettered records. Each is owed at its copy, on that topic's clock, until an attempt there resolves it.
var Forwarded = &marks.Table[Forwarding]{
	Name: "forwarded",
	Outlive: func(m marks.Mark[Forwarding], since marks.Progress, into marks.Writer[Forwarding]) {
		into.Add(m.Fact, m.Basis, m.Ranges.Subtract(since.Resolved)...)
	},
}

// Forwarding is why and where some records wait.
type Forwarding struct {
	Outcome string
	// Place is zero if no span says where in this cluster the copies are. Gone is set once they have left it.
	Place schema.Place
	Gone  bool
	// Records that were forwarded within one Step of their topic's retention share a deadline.
	Step int64
}

func (f *Forwarding) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list, "Outcome", &f.Outcome, "Place", &f.Place, "Gone", &f.Gone, "Step", &f.Step)
}

const stepsInRetention = 16

// Left reports whether every one of some copies has left their log. A topic that only a policy names may be misspelt.
func Left(copies schema.Range, log *schema.CopyLog) bool {
	return log != nil && log.Partition != schema.AnyPartition && (log.Deleted || log.LogStart >= copies.End)
}

// markForwarded is for records that no attempt has resolved.
func (s *Sweep) markForwarded() {
	l := &s.Journey
	// The copy that counts is the last one that has not itself been passed on.
	var last, copied Entry
	for _, w := range l.Attempts {
		// Clocks may disagree on the order, but a dead letter ends a chain of retries.
		if w.Forwards() && (last.Event == nil || w.Outcome <= last.Outcome) {
			last = w
		}
	}
	if last.Event == nil {
		return
	}
	for _, c := range l.Copies {
		if !l.passedOn(c) && (copied.Event == nil || c.Ended > copied.Ended) {
			copied = c
		}
	}
	var f Forwarding
	var copies schema.Range
	if copied.Event != nil {
		last = l.WriterOf(copied)
		if peer := copied.By.Peer; peer.Cluster == s.Stream.Cluster {
			f.Place, copies = schema.Place{Topic: peer.Topic, Partition: peer.Partition}, schema.Range{Start: copied.PeerOffset, End: copied.PeerOffset + 1}
		}
	} else if last.Outcome == schema.DeadLettered && s.Policy.DeadLetterTopic != "" {
		f.Place = schema.Place{Topic: s.Policy.DeadLetterTopic, Partition: schema.AnyPartition}
	}
	if s.Broker != nil && f.Place != (schema.Place{}) {
		log := s.Broker.CopyLog(f.Place)
		f.Gone = Left(copies, log)
		if !f.Gone && log != nil && log.Settings != nil && log.Settings.Retention >= 0 {
			f.Step = last.Ended / int64(max(log.Settings.Retention/stepsInRetention, time.Second))
		}
	}
	m := marks.SeenAt(last.Ended, last.By.ID, last.Day)
	f.Outcome, m.Copies = last.Outcome.String(), copies
	Forwarded.Writer(&s.Marks).Add(f, m, s.Records)
}

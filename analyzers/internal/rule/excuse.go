package rule

import (
	"github.com/commitaudit/commitaudit/schema"
)

// Excuse is a policy under which a kind is expected.
type Excuse struct {
	// Policy is its name in the configuration, and Where says in Markdown which findings it excuses, if not all.
	Policy, Where string

	declared func(*schema.Policy) bool
	only     func(Fault) bool
}

var (
	AtMostOnce          = Excuse{Policy: "at-most-once", declared: func(p *schema.Policy) bool { return p.AtMostOnce }}
	IdempotentSink      = Excuse{Policy: "idempotent-sink", declared: func(p *schema.Policy) bool { return p.IdempotentSink }}
	ExternalCheckpoints = Excuse{Policy: "external-checkpoints", declared: func(p *schema.Policy) bool { return p.ExternalCheckpoints }}
	DeadLetterTopic     = Excuse{Policy: "dead-letter-topic", declared: func(p *schema.Policy) bool { return p.DeadLetterTopic != "" }}
	ReadUncommitted     = Excuse{Policy: "isolation", Where: "if it is `read_uncommitted`", declared: func(p *schema.Policy) bool { return p.Isolation == schema.ReadUncommitted }}
	// Replays excuses only the records of a declared replay, and before any other policy does.
	Replays = Excuse{Policy: "replays"}
)

// Only narrows an excuse to some faults.
func (e Excuse) Only(where string, match func(Fault) bool) Excuse {
	e.Where, e.only = where, match
	return e
}

func (e Excuse) fits(f Fault) bool { return e.only == nil || e.only(f) }

// replayed is the set of offsets under the replays that were declared for a moment.
func replayed(p *schema.Policy, at int64) schema.Ranges {
	var declared []schema.Range
	for _, one := range p.Replays {
		if (one.From.IsZero() || at >= one.From.UnixNano()) && (one.Until.IsZero() || at <= one.Until.UnixNano()) {
			declared = append(declared, one.Offsets)
		}
	}
	return schema.Normalize(declared)
}

package analyzers

import (
	"cmp"
	"maps"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// excuse names the policy that makes a claim mere information, if any does.
func (j *judgement) excuse(c claim) string {
	p := j.policy
	is := func(kinds ...schema.Kind) bool { return slices.Contains(kinds, c.kind) }
	replay := is(schema.ReplayExpiring, schema.ReplayExpired)
	switch {
	case c.excuse != "" || c.severity == schema.Info:
		return c.excuse
	case p.AtMostOnce && is(schema.EarlyCommit, schema.Lost):
		return "at-most-once"
	case p.IdempotentSink && (is(schema.Duplicate, schema.Rewind, schema.ConcurrentOwners) || c.cause == causeRedelivery):
		return "idempotent-sink"
	case p.ExternalCheckpoints && (replay || is(schema.EarlyCommit, schema.Lost, schema.Skipped, schema.Rewind, schema.Stalled)):
		return "external-checkpoints"
	case p.DeadLetterTopic != "" && c.kind == schema.Lost && c.severity == schema.Warning:
		return "dead-letter-topic"
	case p.Isolation == schema.ReadUncommitted && c.kind == schema.AbortedRead:
		return "isolation"
	}
	return ""
}

// claimUnlessDeclared claims records, as information where a declared replay covers them.
func (j *judgement) claimUnlessDeclared(c claim, m *mark, records schema.Ranges) {
	var declared []schema.Range
	for _, replay := range j.policy.Replays {
		if (replay.From.IsZero() || m.Until >= replay.From.UnixNano()) && (replay.Until.IsZero() || m.Until <= replay.Until.UnixNano()) {
			declared = append(declared, replay.Offsets)
		}
	}
	replayed := schema.Normalize(declared)
	j.claim(c, m, records.Subtract(replayed))
	c.severity, c.excuse = schema.Info, "replays"
	j.claim(c, m, records.Intersect(replayed))
}

// resetPolicy is what the group's latest instance, or else its policy, says of a missing position.
func (j *judgement) resetPolicy() string {
	for _, h := range j.latestHolder() {
		return cmp.Or(j.consult(h.Instance.ID()).ResetPolicy, j.policy.ResetPolicy)
	}
	return j.policy.ResetPolicy
}

// latestHolder is the instance that last worked on the stream, if any has.
func (s *stream) latestHolder() []*holder {
	holders := slices.SortedFunc(maps.Values(s.Holders), func(a, b *holder) int {
		return cmp.Or(cmp.Compare(b.LastAt, a.LastAt), cmp.Compare(a.Instance.Name, b.Instance.Name))
	})
	return holders[:min(len(holders), 1)]
}

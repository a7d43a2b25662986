package analyzers

import (
	"fmt"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/analyzers/internal/keys"
	"github.com/commitaudit/commitaudit/analyzers/internal/marks"
	"github.com/commitaudit/commitaudit/analyzers/internal/rule"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

var orderInversion = &rule.Kind{
	Name: schema.OrderInversion, Severity: schema.Warning,
	Doc: "A later record with the same key ended `ok` before this one first did. This needs keys in the spans.\n\n" +
		"Between two instances, the order shows only beyond the skew bound. A retry that another host makes sooner than that raises nothing. " +
		"The later record counts only if the group itself processed it, outside a transaction in doubt.\n\n" +
		"The finding is `probable` where an earlier success may be missing: after a kill, after a transaction that got no answer, or with stock spans. It is only info where spans are sampled.",
	Causes: []rule.Cause{
		{Name: workerPool, Words: "its workers finished out of order", Doc: "One instance's workers finished out of order.",
			Advice: "Give all records of a key to one worker, or have the sink refuse an older version."},
		{Name: lateRetry, Words: "the others went ahead during a retry", Doc: "Later records went ahead while this one was retried.",
			Advice: "Hold back a key's later records while one is retried, or have the sink refuse an older version."},
		{Name: laterDelivery, Words: "it took a later delivery", Doc: "The record succeeded in a later delivery, such as the replay of a loss.", Advice: checkOlderValue},
		{Name: retryTopic, Words: "the way led through a retry topic", Doc: "The record waited in a retry topic.",
			Advice: "Send a key's later records after the one that waits, or have the sink refuse an older version."},
		{Name: redrive, Words: "the way led through a dead-letter topic", Doc: "The record was redriven from a dead-letter topic.", Advice: checkOlderValue},
	},
	Excuses: []rule.Excuse{rule.Replays},
	State:   []stream.AnyMarker{invertedMarks},
	Rule:    judgeInversions,
	Summary: func(d *rule.Draft, cause rule.Cause) string {
		return fmt.Sprintf("%s processed %s after %s with the same key%s: %s.", d.Who(), d.Ranges, d.Number("a later record", "later records"), d.Cite("%d after %s"), cause.Words)
	},
}

const (
	workerPool      schema.Cause = "worker_pool"
	lateRetry       schema.Cause = "late_retry"
	laterDelivery   schema.Cause = "later_delivery"
	retryTopic      schema.Cause = "retry_topic"
	redrive         schema.Cause = "redrive"
	checkOlderValue              = "Check that the older value has not replaced the newer one, and have the sink refuse an older version."
)

// inversion is the fact of overtaken records. The mark's rival had them before, and showed no disposal.
type inversion struct {
	cause    schema.Cause
	probable bool
	// since and seq place the rival's last span, and oneClock is set if it also overtook them.
	since    int64
	seq      uint64
	oneClock bool
}

func (i *inversion) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list, "Cause", &i.cause, "Probable", &i.probable, "Since", &i.since, "Seq", &i.seq, "OneClock", &i.oneClock)
}

var invertedMarks = &stream.Marker[inversion]{Table: marks.Table[inversion]{Name: "inverted"}, OnOvertake: markInverted}

func markInverted(on schema.Stream, first, later *keys.Success, into marks.Writer[inversion]) {
	// A replay of what was processed before the audit began is no first success.
	if began := later.By.First; first.Fresh && began != nil && began.Offset > first.Offset && (later.By.ID != first.By.ID || first.By.PollPast(first.Offset, schema.LongAgo) != nil) {
		return
	}
	// Stock spans can hide a failure, and an earlier success.
	f := inversion{cause: inversionCause(first, later), probable: first.Unsure || sweep.Either(first.Entry, later.Entry, schema.Stock|schema.InDoubt)}
	m := sweep.Between(first.Entry, later.Entry)
	m.Other, m.Example = 0, &marks.Example{Offset: first.Offset, Other: schema.Record{Stream: on, Offset: later.Offset}}
	if rival := first.Unheard; rival != nil {
		m.Rival, f.since, f.seq, f.oneClock = rival.By.ID, rival.Ended, rival.Seq, later.By.Clock == rival.By.Clock
	}
	into.Add(f, m, schema.Range{Start: first.Offset, End: first.Offset + 1})
}

func inversionCause(first, later *keys.Success) schema.Cause {
	switch {
	case first.Linked() && first.DeadLettered:
		return redrive
	case first.Linked():
		return retryTopic
	case first.Unheard == nil && first.Retried:
		return lateRetry
	case first.Unheard == nil && later.By.ID == first.By.ID:
		return workerPool
	}
	return laterDelivery
}

func judgeInversions(v *stream.View, r rule.Report) {
	for _, m := range invertedMarks.All(v) {
		f := rule.Fault{Cause: m.Fact.cause, Probable: m.Fact.probable}
		// The record may have succeeded in its turn, in a span that never arrived.
		if m.Rival != 0 {
			rival, overtakenAt := v.Instance(m.Rival), m.From
			if !m.Fact.oneClock {
				overtakenAt += v.Skew
			}
			if rival.MayHide(m.Fact.since, m.Fact.seq, overtakenAt) {
				continue
			}
			f.Probable = f.Probable || !rival.Sequenced() || (!rival.Complete() && rival.LastAt < overtakenAt)
		}
		if v.Holder(m.Holder).Flags&(schema.Sampled|schema.BootSampled) != 0 {
			f.Severity = schema.Info
		}
		r.Add(f, m.Basis, m.Ranges)
	}
}

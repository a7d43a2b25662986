package analyzers

import (
	"fmt"

	"github.com/commitaudit/commitaudit/analyzers/internal/instance"
	"github.com/commitaudit/commitaudit/analyzers/internal/rule"
	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
	"github.com/commitaudit/commitaudit/schema"
)

var blindSpot = &rule.Kind{
	Name: schema.BlindSpot, Severity: schema.Info,
	Doc: "A commit passed some records, and the evidence that would show what became of them is missing. This takes the place of `lost` or `skipped`.",
	Causes: []rule.Cause{
		{Name: missingSpans, Words: "lost spans on the way",
			Doc:    "The exporter dropped their evidence, a span was rejected, or a gap in `commitaudit.seq` could hold the attempt. A gap counts if it begins up to 10 minutes after the commit.",
			Advice: "Check the sink for these records, and look for export errors or rejected spans from this instance."},
		{Name: silentTail, Words: "went silent and its spans lack the covering commit",
			Doc: "The consumer's last spans are missing, as after a kill. The commit that passed the records is among them.", Advice: closeTheExporter},
		{Name: receiptOnly, Words: "reports what it receives but not what it processes",
			Doc: "The instance's spans show no processing at all.", Advice: "Emit a process span with an outcome for each record."},
		{Name: unseenRecords, Doc: "A stock emitter or an earlier owner left no spans for the records, and nothing shows that they were lost or skipped.",
			Advice: "Check the sink for these records. If spans are sampled, export all of this consumer's."},
		{Name: sampling, Doc: "Scattered records have no spans.", Advice: "Set OTEL_TRACES_SAMPLER=always_on, and send spans here before any Collector samples them."},
		{Name: bootSampling, Doc: "Scattered records have no spans, and the others passed Spring Boot's sampler.",
			Advice: "Set management.tracing.sampling.probability=1.0, and send spans here before any Collector samples them."},
	},
	Rule: func(v *stream.View, r rule.Report) {
		for _, a := range v.Abandoned() {
			if cause := blindness(v, a); cause != "" && !a.Fact.Recovered {
				r.Add(rule.Fault{Cause: cause, Holder: a.Holder, Probable: true}, a.Basis, r.Hold(a.Waiting, a.Covered))
			}
		}
		cause := unseenCause(v)
		for h, records := range notSkipped(v) {
			if !h.Fact.Recovered {
				r.Add(rule.Fault{Cause: cause, Probable: true}, h.Basis, r.Hold(h.Waiting, records))
			}
		}
	},
	Summary: func(d *rule.Draft, cause rule.Cause) string {
		switch d.Cause {
		case sampling, bootSampling:
			return fmt.Sprintf("%s traces only some of its records: no span shows whether %s were processed.", d.Who(), d.Ranges)
		case unseenRecords:
			return fmt.Sprintf("The commit%s is past %s, but no span shows %s processed and the spans are not known to be complete.", d.Whose(), d.Ranges, d.Number("it", "them"))
		}
		return fmt.Sprintf("%s %s, so whether %s %s processed is unknown.", d.Who(), cause.Words, d.Ranges, d.Number("was", "were"))
	},
}

const (
	missingSpans     schema.Cause = "missing_spans"
	silentTail       schema.Cause = "silent_tail"
	receiptOnly      schema.Cause = "receipt_only"
	unseenRecords    schema.Cause = "unseen_records"
	sampling         schema.Cause = "sampling"
	bootSampling     schema.Cause = "spring_boot_sampling"
	closeTheExporter              = "Check the sink for these records, and close the exporter on shutdown."
)

// blindness is why no verdict is possible on some undisposed records. It is empty if they are lost.
func blindness(v *stream.View, a stream.Abandoned) schema.Cause {
	switch flags := v.Holder(a.Holder).Flags; {
	case a.Hidden:
		return missingSpans
	case onlyReceives(v, a):
		return receiptOnly
	case stockFailure(v, a):
	case wentSilent(v, a):
		if !v.Group(commitsEarly) {
			return silentTail
		}
	case a.Fact.Failed:
	case flags&schema.Sampled != 0:
		return sampling
	case flags&schema.Stock != 0 && !v.Instance(a.Holder).Sequenced() && !v.Group(commitsEarly):
		// Stock spans go missing unseen: sampled, never made for part of a batch, or still open at a kill.
		return unseenRecords
	}
	return ""
}

// onlyReceives tells an instance that never traces its work from one that died before it had done any.
func onlyReceives(v *stream.View, a stream.Abandoned) bool {
	sender, h := v.Instance(a.Holder), v.Holder(a.Holder)
	if sender.Sequenced() || sender.Attempts || h.Instance.Run != "" {
		return false
	}
	wentOn := h.HighestCommit != nil && a.Fact.CoveredAt != 0 && h.HighestCommit.Offset > a.Commit && h.HighestCommit.At > a.Until+instance.SessionTimeout
	return wentOn || h.Flags&schema.ReceiptOnly != 0 || !v.Group(stream.Attempts)
}

// unseenCause tells sampling from a silent tail, for records that no span names.
func unseenCause(v *stream.View) schema.Cause {
	// So many runs, with the same reader around them, show sampling.
	const scattered = 3
	var runs []schema.Range
	for _, h := range v.Unseen() {
		if !h.Fact.Recovered && !h.Fact.Empty && h.Fact.Stock {
			runs = append(runs, h.Ranges.Intersect(schema.Below(v.Holder(h.Holder).Attempted))...)
		}
	}
	switch {
	case len(schema.Normalize(runs)) < scattered:
		return unseenRecords
	case v.AnyHolder(func(h sweep.Holder) bool { return h.Flags&schema.BootSampled != 0 }):
		return bootSampling
	}
	return sampling
}

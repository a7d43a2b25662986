package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

// Verification is what has become of a plan's records.
type Verification struct {
	PlannedAt  time.Time   `json:"plannedAt"`
	VerifiedAt time.Time   `json:"verifiedAt"`
	Group      string      `json:"group"`
	Source     Incarnation `json:"sourceIncarnation"`
	// Outcome is complete, repeated if a planned record has run more than once, or incomplete if any remains.
	Outcome string     `json:"outcome"`
	Spans   []Progress `json:"ranges"`
	// Findings lists the losses and skips that name a planned record, or that the plan names.
	Findings []FindingState `json:"findings"`
}

// The outcomes of a verification.
const (
	Done       = "complete"
	Repeated   = "repeated"
	Incomplete = "incomplete"
)

// Progress puts each planned offset of a span into one of its first five sets.
type Progress struct {
	Bounds
	Once         Offsets `json:"processedOnce"`
	MoreThanOnce Offsets `json:"processedMoreThanOnce"`
	Filtered     Offsets `json:"filtered"`
	// NoRecord offsets were asked for, and the broker has since shown no record there.
	NoRecord  Offsets `json:"noRecord"`
	Remaining Offsets `json:"remaining"`
	// Waiting is the part of Remaining that is in a dead-letter or retry topic, and Gone the part that has left the log.
	Waiting Offsets `json:"remainingAtCopies"`
	Gone    Offsets `json:"remainingGone"`
	// RanAgain holds the span's other records that had succeeded before the plan, and have again.
	RanAgain Offsets `json:"ranAgain"`
}

// FindingState is where a finding stands now.
type FindingState struct {
	ID        string       `json:"id"`
	Kind      schema.Kind  `json:"kind"`
	State     schema.State `json:"state"`
	Partition int32        `json:"partition"`
	Offsets
}

// Verify sets a plan against the store. It refuses one whose offsets have come to name other records.
func Verify(ctx context.Context, db *store.Store, config analyzers.Config, plan Plan) (Verification, error) {
	if len(plan.Spans) == 0 {
		return Verification{}, errors.New("the plan names no records, so there is nothing to verify")
	}
	h, err := readHistory(ctx, db, config, plan.Source.Cluster, plan.Group, plan.Source.Topic)
	if err != nil {
		return Verification{}, err
	}
	if err := h.sameSource(plan); err != nil {
		return Verification{}, fmt.Errorf("the plan is for another incarnation of the topic: %w", err)
	}
	v := Verification{PlannedAt: plan.CreatedAt.UTC(), VerifiedAt: h.now, Group: plan.Group, Source: plan.Source, Outcome: Done, Findings: []FindingState{}}
	for _, span := range plan.Spans {
		era, _ := h.eraOf(span)
		progress, err := h.progress(ctx, era, span, plan.CreatedAt)
		if err != nil {
			return Verification{}, err
		}
		if progress.Remaining.Count > 0 {
			v.Outcome = Incomplete
		} else if progress.MoreThanOnce.Count > 0 && v.Outcome == Done {
			v.Outcome = Repeated
		}
		v.Spans, v.Findings = append(v.Spans, progress), append(v.Findings, h.findingsOn(era, span)...)
	}
	return v, nil
}

func (h *history) sameSource(plan Plan) error {
	switch planned, now := plan.Source, h.incarnation(); {
	case planned.ClusterID != "" && planned.ClusterID != now.ClusterID:
		return fmt.Errorf("its cluster id is %q, and the store has %q", planned.ClusterID, now.ClusterID)
	case planned.TopicID != "" && planned.TopicID != now.TopicID:
		return fmt.Errorf("its topic id is %q, and the store has %q", planned.TopicID, now.TopicID)
	}
	for _, span := range plan.Spans {
		era, known := h.eraOf(span)
		if !known {
			return fmt.Errorf("the store has no era %d of partition %d", span.Era, span.Partition)
		}
		if replaced := span.Wanted().Subtract(schema.SetOf(h.living(era))); len(replaced) > 0 {
			return fmt.Errorf("the offsets %s of partition %d now name other records", replaced, span.Partition)
		}
	}
	return nil
}

func (h *history) progress(ctx context.Context, era schema.Coverage, span Span, planned time.Time) (Progress, error) {
	var ever, since analyzers.Fates
	err := h.read(ctx, era, span.Range(), func(part schema.Extent, chunks []schema.Chunk) {
		h.auditor.AddFates(&ever, part, chunks)
		h.auditor.AddFates(&since, part, firstArrivedAfter(planned, chunks))
	})
	// A record that had no outcome in the plan counts every one, even of a span that was on its way then.
	wanted, before := span.Wanted(), span.AlreadySucceeded.Ranges().Union(span.Filtered.Ranges())
	fresh, again := wanted.Subtract(before), wanted.Intersect(before)
	among := func(everSet, sinceSet schema.Ranges) schema.Ranges {
		return everSet.Intersect(fresh).Union(sinceSet.Intersect(again))
	}
	succeeded, repeated, filtered := among(ever.Succeeded, since.Succeeded), among(ever.Repeated, since.Repeated), among(ever.Filtered, since.Filtered)
	vacant := ever.Vacant.Intersect(wanted)
	remaining := wanted.Subtract(succeeded).Subtract(filtered).Subtract(vacant)
	waiting := ever.Deferred
	for _, records := range ever.DeadLettered {
		waiting = waiting.Union(records)
	}
	return Progress{
		Bounds: span.Bounds, Once: offsetsOf(succeeded.Subtract(repeated)), MoreThanOnce: offsetsOf(repeated), Filtered: offsetsOf(filtered),
		NoRecord: offsetsOf(vacant), Remaining: offsetsOf(remaining), Waiting: offsetsOf(remaining.Intersect(waiting)),
		Gone: offsetsOf(remaining.Subtract(h.held(era))), RanAgain: offsetsOf(since.Succeeded.Intersect(span.AlreadySucceeded.Ranges()).Subtract(wanted)),
	}, err
}

// firstArrivedAfter goes by the store's clock, so that no consumer's clock matters. An old span that is sent again is not new.
func firstArrivedAfter(moment time.Time, chunks []schema.Chunk) (late []schema.Chunk) {
	type spanID struct {
		trace [16]byte
		span  [8]byte
	}
	early := func(chunk schema.Chunk) bool { return chunk.Arrived <= moment.UnixNano() }
	fresh := map[spanID]bool{}
	for _, chunk := range chunks {
		for i := 0; i < len(chunk.Events) && !early(chunk); i++ {
			fresh[spanID{chunk.Events[i].TraceID, chunk.Events[i].SpanID}] = true
		}
	}
	for _, chunk := range chunks {
		for i := 0; i < len(chunk.Events) && early(chunk); i++ {
			delete(fresh, spanID{chunk.Events[i].TraceID, chunk.Events[i].SpanID})
		}
	}
	for _, chunk := range chunks {
		if !early(chunk) {
			chunk.Events = slices.DeleteFunc(slices.Clone(chunk.Events), func(e schema.Event) bool { return !fresh[spanID{e.TraceID, e.SpanID}] })
			late = append(late, chunk)
		}
	}
	return late
}

func (h *history) findingsOn(era schema.Coverage, span Span) (states []FindingState) {
	wanted := span.Wanted()
	for _, f := range h.findings {
		if f.Stream != era.Stream || f.Era != era.Era {
			continue
		}
		named := slices.ContainsFunc(span.Planned, func(part Planned) bool { return part.FindingID == f.ID })
		if named || ((f.Kind == schema.Lost || f.Kind == schema.Skipped) && f.State != schema.Retracted && slices.ContainsFunc(f.Ranges, wanted.Overlaps)) {
			states = append(states, FindingState{f.ID, f.Kind, f.State, f.Partition, offsetsOf(f.Ranges)})
		}
	}
	return states
}

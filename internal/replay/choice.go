package replay

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

// The reasons to plan for a record, beside the kinds lost and skipped.
const (
	DeadLettered = "dead_lettered"
	Requested    = "requested"
)

// Request says what to plan for: a finding, a range of one partition, or else the lost, skipped and dead-lettered records.
type Request struct {
	// Cluster may be empty. A Finding replaces all three names.
	Cluster, Group, Topic string
	Finding               *schema.Finding
	// Partition, if set, is the only one planned for.
	Partition *int32
	Range     *schema.Range
	// Rate is the most records a second that the replay may take, or 0 to have one proposed.
	Rate float64
}

// planner is a plan in the making.
type planner struct {
	*history
	Request
	plan Plan
	// commitRate sums that of the planned partitions.
	commitRate float64
	// doubts holds the ids of the further questions that the spans raise.
	doubts map[string]bool
}

// Make writes a plan from the store as it is now. The config gives the policies.
func Make(ctx context.Context, db *store.Store, config analyzers.Config, request Request) (Plan, error) {
	if f := request.Finding; f != nil {
		request.Cluster, request.Group, request.Topic, request.Partition = f.Cluster, f.Group, f.Topic, &f.Partition
	}
	h, err := readHistory(ctx, db, config, request.Cluster, request.Group, request.Topic)
	if err != nil {
		return Plan{}, err
	}
	if only := request.Partition; only != nil && !slices.ContainsFunc(h.eras, func(c schema.Coverage) bool { return c.Partition == *only }) {
		return Plan{}, noEvidence(request.Group, fmt.Sprintf("partition %d of %q", *only, request.Topic))
	}
	p := &planner{history: h, Request: request, doubts: map[string]bool{}, plan: Plan{
		FormatVersion: formatVersion, CreatedAt: h.now, Group: request.Group, Source: Incarnation{Topic: request.Topic},
		IntentPolicy: preserveOriginal, Reasons: []Reason{}, Spans: []Span{}, LeftOut: []string{},
	}}
	if clusters := h.clusters(); len(clusters) > 1 {
		p.object(OutsideModel, "several_clusters", "The clusters %q each have this group and topic, and their offsets do not compare. Plan for one at a time.", clusters)
	} else if err := p.addSpans(ctx); err != nil {
		return Plan{}, err
	}
	p.conclude()
	return p.plan, nil
}

func (p *planner) addSpans(ctx context.Context) error {
	p.plan.Source = p.incarnation()
	for _, era := range p.eras {
		if p.Partition != nil && era.Partition != *p.Partition {
			continue
		}
		p.ask(askBlindSpots, len(p.standing(era, schema.BlindSpot)) > 0 || (!era.Spans && !era.Superseded))
		findings, candidates := p.choose(era)
		if len(candidates) == 0 {
			continue
		}
		var fates analyzers.Fates
		err := p.read(ctx, era, candidates.Hull(), func(part schema.Extent, chunks []schema.Chunk) { p.auditor.AddFates(&fates, part, chunks) })
		if err != nil {
			return err
		}
		if planned := p.sortOut(era, findings, candidates, &fates); len(planned) > 0 {
			p.addSpan(era, planned, &fates)
		}
	}
	// Offsets are those of the topic that they were read from.
	if ids := p.plannedTopicIDs(); len(ids) == 1 {
		p.plan.Source.TopicID = ids[0]
	}
	return nil
}

func (p *planner) plannedTopicIDs() (ids []string) {
	for _, span := range p.plan.Spans {
		if era, _ := p.eraOf(span); topicID(era) != "" && !slices.Contains(ids, topicID(era)) {
			ids = append(ids, topicID(era))
		}
	}
	return ids
}

func (h *history) eraOf(span Span) (schema.Coverage, bool) {
	stream := h.eras[0].Stream
	stream.Partition = span.Partition
	for _, era := range h.erasOf(stream) {
		if era.Era == span.Era {
			return era, true
		}
	}
	return schema.Coverage{}, false
}

func (p *planner) given() bool { return p.Finding != nil || p.Range != nil }

// choose gives the offsets of an era that may be planned, and the findings that can say why.
func (p *planner) choose(era schema.Coverage) (findings []schema.Finding, candidates schema.Ranges) {
	findings = p.standing(era, schema.Lost, schema.Skipped)
	switch {
	case p.Finding != nil && p.Finding.Era == era.Era:
		return findings, p.Finding.Ranges
	case p.Finding != nil:
		return nil, nil
	case p.Range != nil:
		// Offsets of a topic that is gone still belong to its last era, which then blocks the plan.
		if own := p.living(era); !own.Empty() || era.Superseded {
			return findings, schema.SetOf(p.Range.Intersect(own))
		}
		return findings, schema.SetOf(*p.Range)
	}
	// Otherwise one old loss, on which a person has decided, would block every later plan.
	findings = slices.DeleteFunc(findings, func(f schema.Finding) bool {
		past := f.State == schema.Acknowledged && len(f.Ranges.Intersect(p.held(era))) == 0
		if past {
			p.plan.LeftOut = append(p.plan.LeftOut, f.ID)
		}
		return past
	})
	for _, f := range findings {
		candidates = append(candidates, f.Ranges...)
	}
	for _, owed := range era.Owed {
		if owed.Reason == DeadLettered {
			candidates = append(candidates, owed.Range)
		}
	}
	return findings, schema.Normalize(candidates)
}

// sortOut says why each candidate is planned. A finding can lag behind the evidence, so a record that it names may be done with.
func (p *planner) sortOut(era schema.Coverage, findings []schema.Finding, candidates schema.Ranges, fates *analyzers.Fates) (planned []Planned) {
	owed := candidates.Subtract(fates.Succeeded).Subtract(fates.Filtered).Subtract(fates.Deferred)
	var taken []schema.Range
	take := func(part Planned, records schema.Ranges) {
		part.Offsets = offsetsOf(records)
		if part.Count > 0 {
			planned, taken = append(planned, part), append(taken, records...)
		}
	}
	places := slices.SortedFunc(maps.Keys(fates.DeadLettered), func(a, b schema.Place) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	for _, place := range places {
		records := fates.DeadLettered[place].Intersect(candidates)
		take(Planned{Reason: DeadLettered, Copy: copyOf(era, place, records, fates.Letters)}, records)
	}
	if missing := deadLetterCount(era) - min(deadLetterCount(era), schema.Normalize(slices.Clone(taken)).Len()); missing > 0 && !p.given() {
		p.object(InsufficientEvidence, "dead_letters_not_found", "Partition %d: %d of the dead-lettered records are not planned, since their evidence has expired or has just changed.", era.Partition, missing)
	}
	owed = owed.Subtract(schema.Normalize(slices.Clone(taken)))
	for _, f := range findings {
		records := f.Ranges.Intersect(owed)
		take(Planned{Reason: string(f.Kind), FindingID: f.ID, Confidence: f.Confidence}, records)
		p.ask(askAcknowledged, len(records) > 0 && f.State == schema.Acknowledged)
	}
	if f := p.Finding; p.Range != nil || (f != nil && f.Kind != schema.Lost && f.Kind != schema.Skipped) {
		rest := Planned{Reason: Requested}
		if f != nil {
			rest.FindingID = f.ID
		}
		take(rest, candidates.Subtract(schema.Normalize(slices.Clone(taken))).Subtract(fates.Vacant))
	}
	return planned
}

func deadLetterCount(era schema.Coverage) (n uint64) {
	for _, owed := range era.Owed {
		if owed.Reason == DeadLettered {
			n += owed.Records
		}
	}
	return n
}

// copyOf is nil where no evidence names the place.
func copyOf(era schema.Coverage, place schema.Place, records schema.Ranges, letters []analyzers.Letter) *Copy {
	if place == (schema.Place{}) {
		return nil
	}
	var offsets []schema.Range
	for _, letter := range letters {
		if letter.Place == place && records.Contains(letter.Origin) {
			offsets = append(offsets, schema.Range{Start: letter.Offset, End: letter.Offset + 1})
		}
	}
	found := &Copy{Place: place, Letters: offsetsOf(schema.Normalize(offsets)), Clocks: []Clock{}}
	for _, owed := range era.Owed {
		if owed.Reason == DeadLettered && owed.Copy != nil && *owed.Copy == place {
			found.Clocks = clocksOf(owed.Clocks)
		}
	}
	return found
}

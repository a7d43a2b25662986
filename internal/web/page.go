package web

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/health"
	"github.com/commitaudit/commitaudit/internal/picture"
	"github.com/commitaudit/commitaudit/internal/query"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	findingsPerPage = 50
	// samplesAround is how long before and after a picture's spans the watcher's samples are looked for.
	samplesAround  = time.Hour
	namesSuggested = 200
	// eventsDrawn bounds the time and memory of one picture.
	eventsDrawn = 1_200_000
)

// page is the list, or one finding. Its whole state is in its URL.
func (s *site) page(w io.Writer, _ http.Header, r *http.Request) (err error) {
	ctx, p := r.Context(), paramsOf(r)
	filter, page := p.filter(), p.paging(findingsPerPage)
	id, offset, from, to := p.one("finding"), p.offset("offset"), p.offset("from"), p.offset("to")
	// Parameters that it does not know are left alone: mail and chat programs add their own to links.
	if p.mistake != nil {
		return p.mistake
	}
	v := view{Title: "Findings", Now: time.Now(), Live: true}
	if v.Alarms, err = s.alarms(ctx); err != nil {
		return err
	}
	if id == "" {
		v.Overview, err = s.overview(ctx, p, filter, page, v.Now)
	} else {
		var one *incident
		if one, err = s.incident(ctx, p, id, offset, from, to); err == nil {
			v.Title, v.Incidents = fmt.Sprintf("%s in %s", one.Kind, one.Group), []*incident{one}
		}
	}
	if err != nil {
		return err
	}
	return v.write(w)
}

func (s *site) alarms(ctx context.Context) (alarms []string, err error) {
	analysis, err := s.db.Analysis(ctx)
	if err != nil {
		return nil, err
	}
	if analysis.To.IsZero() {
		alarms = append(alarms, "The analysis has not run yet.")
	} else if analysis.Behind(analysis.Now) {
		alarms = append(alarms, render.Unjudged(analysis.To))
	}
	arriving, err := s.db.SpansArrivedWithin(ctx, health.SpanSilence)
	if !arriving {
		alarms = append(alarms, fmt.Sprintf("No consumer's span has arrived in the last %.0f minutes. Run commitaudit doctor to see why.", health.SpanSilence.Minutes()))
	}
	return alarms, err
}

func (s *site) overview(ctx context.Context, p *params, filter store.Filter, page *paging, now time.Time) (*overview, error) {
	audit, err := query.Audit(ctx, s.db, filter)
	if err != nil {
		return nil, err
	}
	listed := page.cut(audit.Findings, p)
	// A group's row and the counts tell of all its findings, whichever are listed.
	if audit.Narrowed {
		if audit.Findings, err = s.db.Findings(ctx, store.Filter{Groups: filter.Groups, Topics: filter.Topics, States: []string{string(schema.Open)}}); err != nil {
			return nil, err
		}
	}
	o := newOverview(audit, now)
	o.Page, o.Filtered = page, audit.Narrowed || len(filter.Groups)+len(filter.Topics) > 0
	o.Findings = entries(listed, audit.Coverage.Streams, func(id string) string { return p.with("finding", id) })

	groups, topics := map[string]bool{}, map[string]bool{}
	for _, stream := range audit.Coverage.Streams {
		groups[stream.Group], topics[stream.Topic] = true, true
	}
	some := func(names map[string]bool) []string {
		return slices.Sorted(maps.Keys(names))[:min(len(names), namesSuggested)]
	}
	given := func(name string) string { return strings.Join(p.Values[name], ",") }
	o.Fields = []field{
		{Name: "group", Value: p.Get("group"), Hint: "any", Known: some(groups)}, {Name: "topic", Value: given("topic"), Hint: "any", Known: some(topics)},
		choice("kind", given("kind"), analyzers.Kinds()), choice("severity", given("severity"), schema.Severities), choice("state", given("state"), stateChoices),
		{Name: "since", Value: given("since"), Hint: "2h"}, {Name: "until", Value: given("until"), Hint: "YYYY-MM-DD"},
	}
	return o, nil
}

func (s *site) incident(ctx context.Context, p *params, id string, offset, from, to *uint64) (*incident, error) {
	finding, err := query.Finding(ctx, s.db, id)
	if err != nil {
		return nil, err
	}
	whole := picture.Around(finding.Ranges)
	wanted := whole
	if from != nil && to != nil {
		wanted = schema.Range{Start: *from, End: *to + 1}
	}
	if (from == nil) != (to == nil) || wanted.Empty() {
		return nil, query.Mistake("from and to are the first and the last offset of the picture: give both, in that order")
	}
	release, err := s.turn(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	scene, err := s.scene(ctx, finding, wanted)
	if err != nil {
		return nil, err
	}

	zoom := func(r schema.Range) string {
		return p.with("from", fmt.Sprint(r.Start), "to", fmt.Sprint(r.End-1), "offset", "") + "#picture"
	}
	i := scene.draw(entries([]schema.Finding{finding}, scene.eras, func(id string) string { return "?finding=" + id })[0],
		func(offset uint64) string { return p.with("offset", fmt.Sprint(offset)) + "#picture" })
	i.Back, i.Kept = "./"+p.with("finding", "", "offset", "", "from", "", "to", ""), maps.Clone(p.Values)
	delete(i.Kept, "offset")
	shown := i.Picture.Offsets
	if shown.End < wanted.End {
		i.Moves = append(i.Moves, link{Text: fmt.Sprintf("The evidence is too much for one picture: go on from %d", shown.End), URL: zoom(schema.Range{Start: shown.End, End: wanted.End})})
	}
	if wanted != whole {
		i.Moves = append(i.Moves, link{Text: "Whole finding", URL: p.with("from", "", "to", "") + "#picture"})
	}
	if shown.Len() < schema.MaxEnd {
		wider := schema.Range{Start: shown.Start - min(shown.Start, shown.Len()), End: shown.End + min(schema.MaxEnd-shown.End, shown.Len())}
		i.Moves = append(i.Moves, link{Text: "Zoom out", URL: zoom(wider)})
	}

	if offset == nil {
		offset = &append(schema.SetOf(shown).Intersect(finding.Ranges), shown)[0].Start
	}
	evidence, err := query.Evidence(ctx, s.db, schema.Record{Stream: finding.Stream, Offset: *offset}, scene.findings)
	if err != nil {
		return nil, err
	}
	told := scene.tell(i, *offset, evidence)
	if told.Row != nil && told.Row.Len() > 1 {
		told.Zoom = zoom(told.Row.Range)
	}
	i.Stories = []story{told}
	return i, nil
}

func (s *site) scene(ctx context.Context, finding schema.Finding, offsets schema.Range) (at scene, err error) {
	var audit render.Audit
	if audit, err = query.Audit(ctx, s.db, store.Filter{Groups: []string{finding.Group}, Topics: []string{finding.Topic}}); err != nil {
		return at, err
	}
	at.eras, at.findings = query.Eras(audit.Coverage.Streams, finding.Stream), audit.Findings
	extent := schema.Extent{Stream: finding.Stream, Range: offsets}
	if extent.Range, at.evidence.Chunks, err = s.db.ReadStart(ctx, extent, eventsDrawn); err != nil {
		return at, err
	}
	// Samples are stored by arrival, which in an import has nothing to do with their times.
	arrivals := schema.Period{From: finding.FirstAt.UnixNano(), Until: finding.LastAt.UnixNano()}
	for _, chunk := range at.evidence.Chunks {
		if !chunk.Events[0].Intersect(offsets).Empty() || chunk.Imported {
			arrivals = arrivals.Extend(schema.Period{From: chunk.Arrived, Until: chunk.Arrived})
		}
	}
	if len(at.evidence.Chunks) == 0 {
		arrivals.Until = time.Now().UnixNano()
	}
	at.evidence.Offsets = extent.Range
	at.evidence.Samples, err = s.db.ReadSamples(ctx, extent, time.Unix(0, arrivals.From).Add(-samplesAround), time.Unix(0, arrivals.Until).Add(samplesAround))
	return at, err
}

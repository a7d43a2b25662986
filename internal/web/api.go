package web

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/commitaudit/commitaudit/internal/query"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/report"
	"github.com/commitaudit/commitaudit/schema"
)

// api has no sql: the handler's account can write, and no setting keeps every query from a server's files.
func (s *site) api() map[string]answer {
	return map[string]answer{
		"findings": s.findings, "findings/{id}": s.finding, "groups": s.groups, "windows": s.windows, "trace": s.trace, "report": s.report, "replay-plan": s.replayPlan,
		"": func(io.Writer, http.Header, *http.Request) error { return query.NotFound("the API has no such path") },
	}
}

func (s *site) findings(w io.Writer, header http.Header, r *http.Request) error {
	p := paramsOf(r)
	filter, page := p.filter(), p.paging(100)
	if err := p.done(); err != nil {
		return err
	}
	audit, err := query.Audit(r.Context(), s.db, filter)
	if err != nil {
		return err
	}
	audit.Findings = page.cut(audit.Findings, p)
	header.Set("X-Total-Count", strconv.Itoa(page.Total))
	if page.Next != "" {
		header.Set("Link", fmt.Sprintf(`<%s>; rel="next"`, page.Next))
	}
	return audit.Write(w, io.Discard, render.JSON)
}

func (s *site) finding(w io.Writer, _ http.Header, r *http.Request) error {
	if err := paramsOf(r).done(); err != nil {
		return err
	}
	finding, err := query.Finding(r.Context(), s.db, r.PathValue("id"))
	if err != nil {
		return err
	}
	return render.Indented(w, finding)
}

func (s *site) groups(w io.Writer, _ http.Header, r *http.Request) error {
	p := paramsOf(r)
	filter := p.streams()
	if err := p.done(); err != nil {
		return err
	}
	audit, err := query.Audit(r.Context(), s.db, filter)
	if err != nil {
		return err
	}
	return render.Groups(w, io.Discard, render.JSON, audit, false, time.Now())
}

func (s *site) windows(w io.Writer, _ http.Header, r *http.Request) error {
	p := paramsOf(r)
	filter := p.streams()
	if err := p.done(); err != nil {
		return err
	}
	coverage, err := query.Coverage(r.Context(), s.db, filter)
	if err != nil {
		return err
	}
	return render.Windows(w, io.Discard, render.JSON, coverage, time.Now())
}

func (s *site) trace(w io.Writer, _ http.Header, r *http.Request) error {
	p := paramsOf(r)
	p.require("group", "topic", "partition", "offset")
	stream := schema.Stream{Cluster: p.one("cluster"), Group: p.one("group"), Topic: p.one("topic"), Partition: int32(p.number("partition", 0, 0, math.MaxInt32))}
	offset := p.offset("offset")
	if err := p.done(); err != nil {
		return err
	}
	story, _, err := query.Trace(r.Context(), s.db, schema.Record{Stream: stream, Offset: *offset})
	if err != nil {
		return err
	}
	return render.Story(w, render.JSON, story)
}

func (s *site) report(w io.Writer, _ http.Header, r *http.Request) error {
	p := paramsOf(r)
	scope, err := query.ReportScope(p.time("since"), p.time("until"), p.all("group"))
	if err = cmp.Or(p.done(), err); err != nil {
		return err
	}
	result, err := report.Read(r.Context(), s.db, scope)
	if err != nil {
		return err
	}
	return result.Write(w, report.JSON)
}

func (s *site) replayPlan(w io.Writer, _ http.Header, r *http.Request) error {
	p := paramsOf(r)
	question := query.Plan{Groups: p.all("group"), Topics: p.all("topic"), Cluster: p.one("cluster"), Start: p.one("start"), End: p.one("end"), Finding: p.one("finding")}
	if partition := p.number("partition", 0, 0, math.MaxInt32); p.Has("partition") {
		question.Partition = new(int32(partition))
	}
	var err error
	if question.Rate, err = strconv.ParseFloat(cmp.Or(p.one("rate"), "0"), 64); err != nil {
		p.note(query.Mistake("rate is not a number"))
	}
	if err := p.done(); err != nil {
		return err
	}
	release, err := s.turn(r.Context())
	if err != nil {
		return err
	}
	defer release()
	plan, err := question.Make(r.Context(), s.db, s.analysis)
	if err != nil {
		return err
	}
	return render.ReplayPlan(w, render.JSON, plan)
}

package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/replay"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

func (s service) decode(path string, into any) http.Header {
	s.t.Helper()
	body, header := s.get(http.StatusOK, "api/v1/"+path)
	must.Succeed(s.t, json.Unmarshal([]byte(body), into))
	return header
}

func TestPagesHoldEveryFindingOnce(t *testing.T) {
	t.Parallel()
	history := newScript()
	for n := range 7 {
		history.in(fmt.Sprint("group-", n)).losing(0)
	}
	s := serve(t).load(history.in("early").poll(0, 1).commit(1).each(0, 1, schema.OK))
	var groups []string
	for next := "?kind=lost&limit=3"; next != ""; {
		var page render.Audit
		header := s.decode("findings"+next, &page)
		assert.Equal(t, "7", header.Get("X-Total-Count"), "total")
		for _, f := range page.Findings {
			groups = append(groups, strings.TrimPrefix(f.Group, "group-"))
		}
		groups = append(groups, "|")
		next = strings.TrimSuffix(strings.TrimPrefix(header.Get("Link"), "<"), `>; rel="next"`)
	}
	assert.Equal(t, "012|345|6|", strings.Join(groups, ""), "pages")
	assert.Contains(t, s.ok("api/v1/findings?page=9"), `"findings": []`)
	assert.Contains(t, s.ok("?page=9"), "past the last finding")

	var one schema.Finding
	s.decode("findings/"+s.only("group-4", schema.Lost).ID, &one)
	assert.Equal(t, "group-4 17-19", fmt.Sprint(one.Group, " ", one.Ranges), "one finding")
}

func TestReplayPlans(t *testing.T) {
	t.Parallel()
	s := serve(t).load(newScript().in("billing").losing(0).sampled(30, 30))
	for question, want := range map[string]string{
		"group=billing&topic=orders": "17-19", "finding=" + s.only("billing", schema.Lost).ID + "&rate=5": "17-19",
		"group=billing&topic=orders&partition=0&start=18&end=20": "18-19",
	} {
		plan, err := replay.Read(strings.NewReader(s.ok("api/v1/replay-plan?" + question)))
		must.Succeed(t, err)
		assert.Equal(t, "1 "+want, fmt.Sprint(len(plan.Spans), " ", plan.Spans[0].Range()), question)
	}
	for question, status := range map[string]int{
		"group=billing": 400, "group=billing&topic=orders&start=1&end=2": 400, "finding=a&rate=NaN": 400, "finding=a&rate=fast": 400,
		"finding=none": 404, "group=billing&topic=orders&partition=1": 404,
	} {
		s.get(status, "api/v1/replay-plan?"+question)
	}
}

func TestTheHighestOffsetStaysExact(t *testing.T) {
	t.Parallel()
	const last = schema.MaxEnd - 1
	s := serve(t).load(newScript().in("billing").poll(last-1, last+1).each(last-1, last+1, schema.OK).each(last, last+1, schema.OK))
	var story analyzers.Story
	s.decode("trace?group=billing&topic=orders&partition=0&offset=9223372036854775807", &story)
	assert.Equal(t, "9223372036854775807duplicate", fmt.Sprint(story.Offset, story.Verdict), "story")
	link := "?finding=" + story.Findings[0].ID
	rig.Contains(t, s.ok(link), "Offset 9223372036854775807, affected", "Offset 9223372036854775806<")
	assert.Contains(t, s.ok(link+"&from=0&to=9223372036854775807"), "-9223372036854775807, 1 affected")
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	s := serve(t).load(newScript().in("billing").losing(0))
	link := "?finding=" + s.only("billing", schema.Lost).ID
	for path, cause := range map[string]string{
		"api/v1/findings?kind=lots": `kind \"lots\" is not one of`, "api/v1/findings?grup=billing": "unknown parameter",
		"api/v1/findings?limit=1001": "limit is not", "api/v1/findings?page=0": "page is not", "api/v1/findings?since=soon": "not a time",
		"api/v1/findings?since=1h&since=2h": "given twice", "api/v1/groups?kind=lost": "unknown parameter", "api/v1/windows?group=%zz": "bad query string",
		"api/v1/trace?group=a&topic=b&offset=1": "partition is missing", "api/v1/trace?group=a&topic=b&partition=0": "offset is missing",
		"api/v1/trace?group=a&topic=b&partition=0&offset=9223372036854775808": "not a whole number", "api/v1/report?since=1h&until=2h": "must be before",
		"?state=<b>": "&lt;b&gt;", link + "&from=5": "give both", link + "&from=5&to=4": "in that order", link + "&offset=-1": "not a whole number",
	} {
		body, _ := s.get(http.StatusBadRequest, path)
		assert.Contains(t, body, cause)
	}
	for _, path := range []string{"api/v1/findings/none", "api/v1/sql?query=SELECT+1", "?finding=none", "elsewhere"} {
		_, header := s.get(http.StatusNotFound, path)
		rig.Contains(t, header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
		assert.Equal(t, "nosniff", header.Get("X-Content-Type-Options"), "sniffing")
	}
	response, err := http.Post(s.url+"api/v1/findings", "application/json", nil)
	must.Succeed(t, err)
	response.Body.Close()
	assert.Equal(t, http.StatusMethodNotAllowed, response.StatusCode, "POST")
}

func TestABrokenPipelineDoesNotLookClean(t *testing.T) {
	t.Parallel()
	s := serve(t).load(newScript().in("email").poll(0, 1).each(0, 1, schema.OK).commit(1))
	must.Succeed(t, s.db.SaveCheckpoint(t.Context(), nil, store.Cursor{At: time.Now().Add(-time.Hour)}))
	assert.Contains(t, s.ok(""), "The analysis is stopped or behind")
	must.Succeed(t, s.db.Close())
	for _, path := range []string{"", "api/v1/findings"} {
		body, _ := s.get(http.StatusServiceUnavailable, path)
		assert.Contains(t, body, "nothing is known")
	}
}

func TestAnOldErasPictureLeavesOutTheNewLog(t *testing.T) {
	t.Parallel()
	history := newScript().in("billing").sampled(0, 30).losing(0).sampled(30, 30).wait(10 * time.Minute)
	reset := history.clock.UnixNano()
	history.sampled(0, 30).Samples[2].Reset = &schema.LogReset{At: reset, OldEnd: 30}
	history.wait(10*time.Minute).by("worker-3", "node-3").poll(0, 30).each(0, 30, schema.OK).commit(30).sampled(30, 30)
	s := serve(t).load(history)
	page := s.ok("?finding=" + s.only("billing", schema.Lost).ID)
	rig.Contains(t, page, "17</span>: lost", "worker-2 on node-2")
	assert.NotContains(t, page, "worker-3", "the new log's consumer")
}

func TestCommitsThatOnlyTheBrokerSawAreDrawn(t *testing.T) {
	t.Parallel()
	history := newScript().in("billing").sampled(0, 900).poll(0, 10).each(0, 5, schema.OK).each(4, 10, schema.OK).sampled(10, 900).sampled(500, 900).sampled(900, 900)
	s := serve(t).load(history)
	page := s.ok("?finding=" + s.only("billing", schema.Duplicate).ID)
	rig.Contains(t, page, `<path class="stored"`, ">commit 10<", ">commit 500<")
	assert.NotContains(t, page, ">commit 900<", "a later commit")
}

func TestReadStartStopsAtItsLimit(t *testing.T) {
	t.Parallel()
	history := newScript().in("billing").each(0, 600_000, schema.OK)
	s := serve(t)
	must.Succeed(t, s.db.Append(t.Context(), history.Batch))
	read, chunks, err := s.db.ReadStart(t.Context(), schema.Extent{Stream: history.stream, Range: schema.Range{End: schema.MaxEnd}}, 1)
	must.Succeed(t, err)
	var named schema.Ranges
	for _, chunk := range chunks {
		named = named.Insert(chunk.Events[0].Hull(chunk.Events[len(chunk.Events)-1].Range))
	}
	if read.Empty() || read.End >= 600_000 || len(schema.SetOf(read).Subtract(named)) > 0 {
		t.Errorf("read %v, with evidence of %v", read, named)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err = s.db.ReadStart(cancelled, schema.Extent{Stream: history.stream, Range: read}, 1)
	assert.Error(t, err, "a cancelled read")
}

func BenchmarkFindingPage(b *testing.B) {
	for _, records := range []uint64{1000, 1_000_000} {
		history := repeated(records)
		s := serve(b).load(history)
		link := "?finding=" + s.only("billing", schema.Duplicate).ID
		result := render.Audit{Findings: analyzers.Check(config, history.Batch).Findings()}
		b.Run(fmt.Sprint("file/", records), func(b *testing.B) {
			var page bytes.Buffer
			for b.Loop() {
				page.Reset()
				must.Succeed(b, WriteFile(&page, result, history.Batch, time.Now()))
			}
			b.ReportMetric(float64(page.Len()), "bytes/page")
		})
		b.Run(fmt.Sprint("served/", records), func(b *testing.B) {
			var size int
			for b.Loop() {
				size = len(s.ok(link))
			}
			b.ReportMetric(float64(size), "bytes/page")
		})
	}
}

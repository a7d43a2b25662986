package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/browsertest"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestMain(m *testing.M) { enginetest.Main(m) }

const (
	day     = 24 * time.Hour
	hostile = "<img src=x onerror=alert(1)></title> [a](http://x.example) www.x.example a@x.example **b** _i_ ~~s~~ `c` a|b \\| &amp; \n# h\x1b[2J\u202e"
	spelled = "<img src=x onerror=alert(1)></title> [a](http://x.example) www.x.example a@x.example **b** _i_ ~~s~~ `c` a|b \\| &amp; " + `\n# h\x1b[2J\u202e`
)

var (
	now     = time.Date(2026, 12, 2, 9, 0, 0, 0, time.UTC)
	lastDay = Scope{Since: now.Add(-day)}
)

func written(t *testing.T, r *Report, format Format) string {
	t.Helper()
	var text strings.Builder
	must.Succeed(t, r.Write(&text, format))
	return text.String()
}

func stream(group string, partition int) schema.Stream {
	return schema.Stream{Cluster: schema.DefaultCluster, Group: group, Topic: "orders", Partition: int32(partition)}
}

// sound is a group that was watched and heard from all day, and has a record in flight.
func sound() *facts {
	f := &facts{Analysis: store.Analysis{Now: now, To: now.Add(-4 * time.Second)}, revised: map[string]time.Time{}}
	f.Coverage.Live, f.Coverage.Clusters = true, []schema.WatchReport{{Cluster: schema.DefaultCluster, At: now.UnixNano(), SeesEveryCommit: true}}
	f.Coverage.Streams = []schema.Coverage{{Stream: stream("billing", 0), Spans: true, Commits: true, Pending: 1}}
	f.arrivals = []store.Arrivals{{Cluster: schema.DefaultCluster, Group: "billing"}}
	for at := now.Add(-day); at.Before(now); at = at.Add(time.Minute) {
		f.arrivals[0].Minutes = append(f.arrivals[0].Minutes, at)
	}
	return f
}

func (f *facts) add(group string, state schema.State, began, revised time.Duration) *schema.Finding {
	id := fmt.Sprintf("%016x", schema.Hash(fmt.Sprint(len(f.Findings))))[:12]
	f.revised[id] = now.Add(-revised)
	f.Findings = append(f.Findings, schema.Finding{
		ID: id, Kind: schema.Lost, Severity: schema.Critical, State: state, Stream: stream(group, len(f.Findings)%200),
		Ranges: schema.Ranges{{Start: 106, End: 111}}, Records: 5, FirstAt: now.Add(-began), LastAt: now.Add(-began),
		Summary: group + "-1 committed 111 before processing, then went silent; 106-110 were never processed.",
		Advice:  "Commit after the handler returns. Replay these records before they expire.",
	})
	return &f.Findings[len(f.Findings)-1]
}

func (f *facts) owe(group string, state schema.ClockState, left time.Duration) {
	f.Coverage.Streams = append(f.Coverage.Streams, schema.Coverage{Stream: stream(group, len(f.Coverage.Streams)), Spans: true, Commits: true, Owed: []schema.Owed{{
		Reason: "lost", Range: schema.Range{Start: 106, End: 111}, Records: 5, Clocks: []schema.Clock{{Name: schema.ClockRetentionTime, State: state, Deadline: now.Add(left)}},
	}}})
}

func many(n int) *facts {
	f := sound()
	for i := range n {
		state := []schema.State{schema.Open, schema.Open, schema.Open, schema.Recovered, schema.Acknowledged}[i%5]
		finding := f.add(fmt.Sprint("shop.service-", i%37), state, time.Duration(i%61)*time.Hour, time.Duration(i%61)*20*time.Minute)
		finding.Records = uint64(1 + i%977)
		if i%7 > 0 {
			finding.Kind, finding.Severity = []schema.Kind{schema.Duplicate, schema.EarlyCommit, schema.Stalled}[i%3], schema.Warning
		}
		if i%100 == 0 {
			f.owe(finding.Group, schema.ClockRunning, time.Duration(n-i)*time.Minute)
		}
	}
	return f
}

func groupsOf(d Digest) string {
	var groups []string
	for _, e := range d.Examples {
		groups = append(groups, e.Group)
	}
	return strings.Join(groups, " ")
}

func TestWhatBelongsToAPeriod(t *testing.T) {
	f := sound()
	f.add("ahead", schema.Open, -time.Minute, 0)
	f.add("at-start", schema.Open, day, day)
	f.add("found-late", schema.Open, day+time.Second, day-time.Minute)
	f.add("ancient", schema.Open, 9*day, 9*day)
	f.add("brief", schema.Recovered, 2*time.Hour, time.Hour)
	f.add("mended", schema.Resolved, 9*day, time.Hour)
	f.add("yesterday", schema.Recovered, 30*time.Hour, 29*time.Hour)
	f.add("imported", schema.Recovered, 5*day+time.Hour, 3*day)
	f.add("decided", schema.Acknowledged, 9*day, 9*day)
	summary := func(scope Scope) string {
		r := f.report(scope)
		return fmt.Sprintf("new: %s; open: %s (%d revised); recovered: %s; %d open, %d acknowledged; before: %v %v",
			groupsOf(r.New), groupsOf(r.StillOpen), r.Revised, groupsOf(r.Recovered), r.Open, r.Acknowledged, r.Before, r.Kinds)
	}
	assert.Equal(t, "new: ahead at-start brief; open: ancient found-late (1 revised); recovered: brief mended; 4 open, 1 acknowledged; before: {2 1} [{lost 3 2}]",
		summary(lastDay), "the last day")
	assert.Equal(t, "new: imported; open: ancient (0 revised); recovered: imported; 1 open, 1 acknowledged; before: {0 0} [{lost 1 0}]",
		summary(Scope{Since: now.Add(-6 * day), Until: now.Add(-5 * day)}), "a day long past")
}

func TestMissingEvidenceNeverReadsAsClean(t *testing.T) {
	assert.Equal(t, Clean, sound().report(lastDay).Verdict, "a sound day")
	for want, spoil := range map[string]func(*facts){
		"has never run":               func(f *facts) { f.To = time.Time{} },
		"after 2026-12-02 08:00":      func(f *facts) { f.To = now.Add(-time.Hour) },
		"Nothing was audited":         func(f *facts) { f.Coverage.Streams = nil },
		"no spans arrived: billing":   func(f *facts) { f.Coverage.Streams[0].Spans = false },
		"no span in this period: old": func(f *facts) { f.owe("old", schema.ClockStopped, 0) },
		"billing (since 2026-12-01 09:59": func(f *facts) {
			f.arrivals[0].Minutes = f.arrivals[0].Minutes[:60]
		},
		"2026-12-01 10:00 UTC to 2026-12-01 11:00": func(f *facts) {
			f.arrivals[0].Minutes = append(f.arrivals[0].Minutes[:60], f.arrivals[0].Minutes[120:]...)
		},
		"files span: billing": func(f *facts) { f.arrivals[0].Imported = true },
		"are not watched":     func(f *facts) { f.Coverage.Clusters[0].At -= int64(time.Hour) },
		"default: no ACL":     func(f *facts) { f.Coverage.Clusters[0].Problems = []string{"no ACL"} },
		"Spans are missing":   func(f *facts) { f.Coverage.Streams[0].Gaps = 1 },
	} {
		f := sound()
		spoil(f)
		r := f.report(lastDay)
		for _, format := range []Format{Text, Markdown, JSON, HTML} {
			if text := written(t, r, format); !strings.Contains(text, "incomplete") || (format == Text && !strings.Contains(text, want)) {
				t.Errorf("no %q in\n%s", want, text)
			}
		}
	}
}

func TestExamplesAreRankedAndOneBugTakesOne(t *testing.T) {
	f := sound()
	for range 200 {
		f.add("wide", schema.Open, time.Hour, 0)
	}
	f.Findings[77].Records = math.MaxUint64
	for i := range 30 {
		finding := f.add(fmt.Sprint(i), schema.Open, time.Hour, 0)
		finding.Severity, finding.Records = schema.Warning, uint64(100+i)
		f.owe(finding.Group, schema.ClockRunning, time.Duration(30-i)*time.Hour)
	}
	f.owe("gone", schema.ClockExpired, -time.Hour)
	f.owe("unsure", schema.ClockUnknown, 0)
	r := f.report(lastDay)
	assert.Equal(t, "wide 29 28 27 26 25 24 23 22 21", groupsOf(r.New), "examples")
	assert.Equal(t, "77 199 21", fmt.Sprint(r.New.Examples[0].Partition, r.New.Examples[0].Similar, r.New.Unshown()), "the first")
	assert.Equal(t, uint64(math.MaxUint64), r.New.Records, "records")
	assert.Equal(t, "10 30 1 29 10h", fmt.Sprint(len(r.Deadlines), r.Running, r.Unknown, " "+r.Deadlines[0].Group, " "+r.timeLeft(r.Deadlines[9])), "deadlines")
}

func TestAFewFindingsAreEachNamedAndOldCriticalOnesMakeTheHeadline(t *testing.T) {
	f := sound()
	for range shown {
		f.add("billing", schema.Open, 2*day, 2*day)
	}
	r := f.report(lastDay)
	assert.Equal(t, "0 new findings, 10 still open from before (10 critical), 0 recovered", r.Headline(), "headline")
	for _, finding := range f.Findings {
		assert.Equal(t, 1, strings.Count(written(t, r, Text), finding.ID), "mentions of "+finding.ID)
	}
}

func withHostileNames() *Report {
	f := sound()
	f.add(hostile, schema.Open, time.Hour, 0)
	f.owe(hostile, schema.ClockRunning, time.Hour)
	return f.report(lastDay)
}

func TestNamesStayText(t *testing.T) {
	r := withHostileNames()
	for _, format := range []Format{Text, Markdown, JSON, HTML} {
		assert.False(t, strings.ContainsAny(written(t, r, format), "\x1b\u202e"), "terminal codes in "+string(format))
	}
	assert.Equal(t, 4, strings.Count(written(t, r, Text), spelled), "names in text")
	var decoded Report
	if err := json.Unmarshal([]byte(written(t, r, JSON)), &decoded); err != nil || decoded.New.Examples[0].Group != hostile {
		t.Errorf("JSON: %v", err)
	}
	var page bytes.Buffer
	must.Succeed(t, goldmark.New(goldmark.WithExtensions(extension.GFM)).Convert([]byte(written(t, r, Markdown)), &page))
	assert.Equal(t, 4, strings.Count(html.UnescapeString(page.String()), spelled), "names in rendered Markdown")
	assert.Empty(t, regexp.MustCompile(`<(a|img|em|del|!--)\b`).FindString(page.String()), "markup from names")
	assert.Equal(t, 3, strings.Count(page.String(), "<table>"), "tables")
}

func TestHTMLInABrowser(t *testing.T) {
	file := func(r *Report) string {
		path := filepath.Join(t.TempDir(), "report.html")
		must.Succeed(t, os.WriteFile(path, []byte(written(t, r, HTML)), 0o600))
		return path
	}
	p := browsertest.Open(t, file(withHostileNames()), browsertest.Light)
	assert.Equal(t, 4, strings.Count(p.Text("body"), spelled), "names")
	assert.Equal(t, 0, browsertest.Eval[int](p, `document.querySelectorAll("img, a, script").length`), "elements from names")
	for _, c := range []struct {
		name     string
		facts    *facts
		headline string
		rows     int
	}{
		{"clean", sound(), "Nothing new or open in 1 group, all audited", 0},
		{"empty", &facts{Analysis: store.Analysis{Now: now}}, "Nothing was audited", 0},
		{"10000", many(10_000), "4,100 new findings", 10},
	} {
		p.Go(file(c.facts.report(lastDay)))
		if headline := p.Text("h1"); !strings.HasPrefix(headline, c.headline) {
			t.Errorf("%s: %s", c.name, headline)
		}
		assert.Equal(t, c.rows, browsertest.Eval[int](p, `document.querySelectorAll("#new tbody tr").length`), "rows")
		for scheme, background := range map[browsertest.Scheme]string{browsertest.Light: "rgb(255, 255, 255)", browsertest.Dark: "rgb(20, 23, 28)"} {
			p.SetScheme(scheme)
			assert.Equal(t, background, browsertest.Eval[string](p, `getComputedStyle(document.body).backgroundColor`), "background")
			p.Screenshot("report-" + c.name + "-" + string(scheme))
		}
	}
	p.Resize(390, 800)
	assert.True(t, browsertest.Eval[bool](p, `document.documentElement.scrollWidth <= 390`), "fits a phone")
}

// BenchmarkReport reads from ClickHouse, as the command does.
func BenchmarkReport(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		db, err := store.Open(b.Context(), enginetest.DSN(b))
		must.Succeed(b, err)
		must.Succeed(b, db.Migrate(b.Context()))
		must.Succeed(b, db.SaveFindings(b.Context(), many(n).Findings))
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				r, err := Read(b.Context(), db, lastDay)
				must.Succeed(b, err)
				must.Succeed(b, r.Write(io.Discard, HTML))
			}
		})
		must.Succeed(b, db.Close())
	}
}

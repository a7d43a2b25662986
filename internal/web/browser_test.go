package web

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/browsertest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
	"github.com/commitaudit/commitaudit/test/size"
)

// look checks that the page fits its viewport and follows the scheme, and takes its screenshots.
func look(t *testing.T, p *browsertest.Page, name string) {
	t.Helper()
	for scheme, paper := range map[browsertest.Scheme]string{browsertest.Light: "rgb(255, 255, 255)", browsertest.Dark: "rgb(20, 23, 28)"} {
		p.SetScheme(scheme)
		p.Wait(fmt.Sprintf(`document.readyState == "complete" && getComputedStyle(document.body).backgroundColor == %q`, paper))
		p.Screenshot(name + "-" + string(scheme))
	}
	assert.False(t, browsertest.Eval[bool](p, `document.documentElement.scrollWidth > innerWidth`), name+" is too wide")
}

func count(p *browsertest.Page, selector string) int {
	return browsertest.Eval[int](p, fmt.Sprintf(`document.querySelectorAll(%q).length`, selector))
}

const shownStory = `[...document.querySelectorAll(".story")].filter(s => s.checkVisibility()).map(s => s.innerText).join("|")`

// storyOf waits until the one story in sight is this offset's.
func storyOf(p *browsertest.Page, offset uint64) string {
	p.Wait(fmt.Sprintf(`document.readyState == "complete" && %s.startsWith("Offset %d:")`, shownStory, offset))
	return browsertest.Eval[string](p, shownStory)
}

// row selects the link of a record in a live page or in a file.
func row(offset uint64) string {
	return fmt.Sprintf(`.row[href*="offset=%d#"], .row[href$="-%[1]d"]`, offset)
}

func TestFromTheListToARecordsStory(t *testing.T) {
	t.Parallel()
	// No float64 holds these offsets.
	const base = 1<<53 + 100
	history := newScript().in("shipping").poll(0, 10).each(0, 5, schema.OK).by("worker-2", "node-2").poll(0, 10).each(0, 10, schema.OK).commit(10)
	history.in("billing").losing(base).sampled(base+30, base+30)
	history.Stamps = []schema.Stamp{{Stream: history.stream, Offset: base + 17, At: history.clock.UnixNano(), Appended: time.Now().Add(-49*time.Hour - time.Minute).UnixNano()}}
	s := serve(t).load(history)
	lost := s.only("billing", schema.Lost)

	p := browsertest.Open(t, s.url, browsertest.Light)
	assert.Equal(t, 2, count(p, ".findings tbody tr"), "rows")
	look(t, p, "list")
	p.Click("input[name=group]")
	p.Press("billing" + kb.Enter)
	p.Wait(`location.search.includes("group=billing") && document.readyState == "complete"`)
	assert.Equal(t, 1, count(p, ".findings tbody tr"), "filtered rows")
	rig.Contains(t, p.Text(".findings tbody"), "critical", "9007199254741109-9007199254741111", "node-1", "4d22h")
	p.Click(".findings a")
	storyOf(p, base+17)

	for name, location := range map[string]string{"live": s.url + "?finding=" + lost.ID, "file": history.file(t)} {
		p.Go(location)
		rig.Contains(t, p.Text(".facts"), "9007199254741109-9007199254741111", "orders/0", "node-1", "worker-1", strings.ReplaceAll(string(lost.Cause), "_", " "), "4d22h", "retention time")
		const first = `document.querySelector(".incident")`
		assert.Equal(t, "9007199254741111,9007199254741110,9007199254741109",
			browsertest.Eval[string](p, `[...`+first+`.querySelectorAll(".row.affected text")].map(e => e.textContent).join()`), name+" marks")
		assert.Equal(t, "break,handover,poll,running,done,failed,committed,commit",
			browsertest.Eval[string](p, `[...`+first+`.querySelectorAll(".marks path:not(.frame)")].map(e => e.classList[0]).join()`), name+" layers")

		p.Click(row(base + 19))
		rig.Contains(t, storyOf(p, base+19), ": lost", "poll", "process failed", "commit 9007199254741112", "worker-1 on node-1", lost.ID)
		look(t, p, "loss-"+name)
		assert.True(t, browsertest.Eval[bool](p, fmt.Sprintf(`Math.abs(document.querySelector(%q).querySelector("rect").getBoundingClientRect().y -
			[...document.querySelectorAll(".cursor")].find(c => c.checkVisibility()).firstChild.getBoundingClientRect().y) < 2`, row(base+19))), name+" cursor is on its row")

		// The keyboard reaches the next row down.
		browsertest.Eval[any](p, fmt.Sprintf(`document.querySelector(%q).focus()`, row(base+22)))
		p.Press(kb.Tab + kb.Enter)
		rig.Contains(t, storyOf(p, base+21), ": processed", "worker-2 on node-2")
	}

	p.Go(s.url + "?group=billing&finding=" + lost.ID)
	p.Click("input[name=offset]")
	p.Press(fmt.Sprint(uint64(base+1)) + kb.Enter)
	assert.Contains(t, storyOf(p, base+1), ": processed")
	p.Resize(390, 800)
	look(t, p, "narrow")
	p.Click(".back a")
	p.Wait(`location.search == "?group=billing"`)
}

func TestAnEmptyListSaysWhatWasAudited(t *testing.T) {
	t.Parallel()
	s := serve(t)
	p := browsertest.Open(t, s.url, browsertest.Light)
	rig.Contains(t, p.Text("main"), "The analysis has not run yet", "No consumer's span has arrived", "Nothing is audited")
	look(t, p, "nothing")

	history := newScript().in("silent").sampled(5, 5)
	s.load(history)
	p.Go(s.url)
	rig.Contains(t, p.Text("main"), "No consumer's span has arrived", "Nothing is audited", "Not audited, since no spans arrived: silent")

	s.load(history.in("email").poll(0, 10).each(0, 10, schema.OK).commit(10).sampled(10, 10))
	for name, location := range map[string]string{"live": s.url, "file": history.file(t)} {
		p.Go(location)
		rig.Contains(t, p.Text("main"), "No findings.", "delivered records: 10", "unaudited")
		assert.Equal(t, 0, count(p, ".alarm"), "alarms")
		look(t, p, "clean-"+name)
	}
	p.Go(s.url + "?group=emial")
	assert.Contains(t, p.Text(".empty"), "Nothing is audited under this filter")
}

func TestThousandsOfFindings(t *testing.T) {
	t.Parallel()
	history, findings := newScript(), size.Pick(1200, 10_000)
	for n := range findings {
		history.in(fmt.Sprint("service-", n%40)).by(fmt.Sprint("worker-", n%7), fmt.Sprint("node-", n%7))
		history.stream.Partition = int32(n / 40)
		if history.poll(0, 10); n%400 == 0 {
			history.span(schema.OpProcess, 0, 10, schema.Failed).commit(10)
		} else {
			history.commit(10).span(schema.OpProcess, 0, 10, schema.OK)
		}
	}
	s := serve(t).load(history)
	assert.LessOrEqual(t, len(s.ok("")), 100_000, "the list's bytes")
	p := browsertest.Open(t, s.url, browsertest.Light)
	rig.Contains(t, p.Text("main"), render.Number(findings/400)+" critical open", render.Number(findings-findings/400)+" warning open",
		"1 to 50 of "+render.Number(findings), "20 more groups")
	look(t, p, "many-live")
	p.Click("a[rel=next]")
	p.Wait(`document.querySelector(".pages")?.innerText.startsWith("51 to 100 of")`)

	p.Go(history.file(t))
	rig.Contains(t, p.Text("#findings"), "1 to 1,000 of "+render.Number(findings), "no picture of the last "+render.Number(findings-50))
	assert.Equal(t, findingsDrawn, count(p, ".picture"), "pictures")
	p.Click(row(3))
	assert.Contains(t, storyOf(p, 3), ": lost")
}

func TestNamesStayText(t *testing.T) {
	t.Parallel()
	const name = `</title></text>"'><img src=x onerror=alert(1)><script>alert(2)</script>&amp;{{.}}\`
	long := name + "\u202e\x1b[2J" + strings.Repeat("w", 250)
	history := newScript().in(long).by(name, name)
	history.stream.Topic, history.stream.Cluster = name, name
	s := serve(t).load(history.losing(0))
	lost := s.only(long, schema.Lost)
	must.Succeed(t, s.db.Acknowledge(t.Context(), lost, name, name))

	p := browsertest.Open(t, s.url, browsertest.Light)
	inert := func(page string) {
		t.Helper()
		assert.Contains(t, p.Text("main"), name+`\u202e\x1b[2J`)
		assert.Equal(t, 0, count(p, "img, script"), "elements made from names")
		look(t, p, "names-"+page)
	}
	p.Click(".groups a")
	p.Wait(`location.search && document.readyState == "complete"`)
	assert.Equal(t, long, browsertest.Eval[string](p, `document.querySelector("[name=group]").value`), "the filter")
	inert("list")
	p.Click(".findings a")
	assert.Contains(t, storyOf(p, 17), name+" on "+name)
	rig.Contains(t, p.Text(".acknowledgement"), "by "+name, ": "+name)
	inert("live")
	p.Go(history.file(t))
	p.Click(row(18))
	storyOf(p, 18)
	inert("file")
}

// repeated processes this many records, each in a span of its own, and an hour later again in batches.
func repeated(records uint64) *script {
	history := newScript().in("billing")
	for start := uint64(0); start < records; start += 500 {
		history.poll(start, start+500).each(start, start+500, schema.OK)
	}
	history.wait(time.Hour).by("worker-2", "node-2")
	for start := uint64(0); start < records; start += 500 {
		history.poll(start, start+500).span(schema.OpProcess, start, start+500, schema.OK).wait(time.Second).commit(start + 500)
	}
	return history
}

func TestManyRecordsZoomDownToOne(t *testing.T) {
	t.Parallel()
	records, perRow := size.Pick[uint64](100_000, 1_000_000), size.Pick[uint64](1834, 18_334)
	history := repeated(records)
	s := serve(t).load(history)
	link := "?finding=" + s.only("billing", schema.Duplicate).ID
	assert.LessOrEqual(t, len(s.ok(link)), 100_000, "the page's bytes")
	p := browsertest.Open(t, s.url+link, browsertest.Light)
	rig.Contains(t, p.Text("main"), render.Quantity(records, "record"), "A row holds "+render.Quantity(perRow, "offset"))
	assert.Equal(t, 55, count(p, ".row.affected"), "affected rows")
	look(t, p, "many-records")
	p.Click(".row:nth-of-type(30)")
	p.Wait(`location.search.includes("offset") && document.readyState == "complete"`)
	for zooms := 0; count(p, ".zoom") > 0; zooms++ {
		require.NotEqual(t, 4, zooms, "zooming does not reach single records")
		to := browsertest.Eval[string](p, `document.querySelector(".zoom").href`)
		p.Click(".zoom")
		p.Wait(fmt.Sprintf(`location.href == %q && document.readyState == "complete"`, to))
	}
	rig.Contains(t, p.Text(".story"), ": duplicate", "Delivery 2", "worker-1", "worker-2")

	p.Go(history.file(t))
	p.Click(row(perRow * 30))
	rig.Contains(t, storyOf(p, perRow*30), ": duplicate", "Delivery 2", size.Pick("commit 55500", "commit 550500"))
}

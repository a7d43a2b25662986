package notify

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestOneFaultIsOneAlert(t *testing.T) {
	t.Parallel()
	s, h := newSite(t), newHook(t)
	yaml := s.everythingTo("webhook", h)
	step := s.byHand(yaml)
	expect := func(what, want string) {
		t.Helper()
		step()
		assert.Equal(t, want, h.titles(t), what)
	}
	var all []schema.Finding
	for partition := range 200 {
		all = append(all, finding("billing", partition, schema.Lost, schema.Warning, 5))
	}
	s.save(append(all, finding("billing", 0, schema.BlindSpot, schema.Info, 1))...)
	expect("200 partitions", "[warning] lost in billing: 200 findings on 200 partitions, 1,000 records")
	for records := range uint64(5) {
		s.skip(40 * time.Minute)
		s.save(finding("billing", 0, schema.Lost, schema.Warning, 6+records))
		expect("growing", "")
	}
	step = s.byHand(yaml)
	expect("after a restart", "")
	s.skip(41 * time.Minute)
	expect("after 4h", "[warning, reminder] lost in billing: 200 findings on 200 partitions, 1,005 records")

	all = append(all, finding("billing", 200, schema.Lost, schema.Warning, 5), finding("billing", 201, schema.Lost, schema.Warning, 5))
	s.save(all[200])
	expect("a new finding, much later", "[warning, updated] lost in billing: 201 findings on 201 partitions, 1,010 records")
	s.save(all[201])
	expect("another at once", "")
	s.skip(31 * time.Minute)
	expect("another, after 30m", "[warning, updated] lost in billing: 202 findings on 202 partitions, 1,015 records")
	s.skip(4 * time.Hour)
	expect("quiet", "[warning, reminder] lost in billing: 202 findings on 202 partitions, 1,015 records")
	s.save(finding("billing", 1, schema.Lost, schema.Warning, 6))
	expect("growth after quiet", "[warning, updated] lost in billing: 202 findings on 202 partitions, 1,016 records")

	s.save(finding("billing", 1, schema.Lost, schema.Critical, 6))
	expect("worse", "[critical, escalated] lost in billing: 202 findings on 202 partitions, 1,016 records")
	for _, severity := range []schema.Severity{schema.Warning, schema.Critical} {
		s.save(finding("billing", 1, schema.Lost, severity, 6))
		expect("wavering", "")
	}
	all[2].Cause = "swallowed_failure"
	s.save(all[2])
	expect("a new cause", "[critical, updated] lost in billing: 202 findings on 202 partitions, 1,016 records")

	for i := range all {
		all[i].State = schema.Recovered
	}
	s.save(all[1:]...)
	expect("all but one recovered", "")
	s.save(in(schema.Retracted, all[0]))
	step()
	closed := take[posted](t, h)
	if len(closed) != 1 || !strings.HasPrefix(closed[0].Text, "201 recovered: the records have since been processed.\n1 retracted: later") {
		t.Errorf("closing: %+v", closed)
	}
	s.skip(24 * time.Hour)
	expect("closed", "")
	left, err := s.db.Notifications(t.Context(), "ops")
	must.Succeed(t, err)
	assert.Empty(t, left, "subjects remembered")
}

func TestClosingSaysWhy(t *testing.T) {
	t.Parallel()
	s, h := newSite(t), newHook(t)
	step := s.byHand(s.everythingTo("webhook", h))
	a, b, c := finding("a", 0, schema.Stalled, schema.Warning, 1), finding("b", 0, schema.Lost, schema.Critical, 1), finding("c", 0, schema.Duplicate, schema.Warning, 1)
	s.save(a, b, c)
	step()
	assert.Equal(t, "b", take[posted](t, h)[0].Alert.Group, "the first message")
	must.Succeed(t, s.db.Acknowledge(t.Context(), b, "on-call", "refunded"))
	step()
	assert.Contains(t, take[posted](t, h)[0].Text, "Acknowledged by on-call: refunded", "acknowledged")
	s.save(in(schema.Resolved, a), finding("c", 0, schema.Duplicate, schema.Info, 1), finding("b", 0, schema.Lost, schema.Critical, 2))
	step()
	assert.Equal(t, "[closed] duplicate in c: unrouted\n[closed] stalled in a: resolved\n[critical] lost in b: 1 finding on 1 partition, 2 records", h.titles(t), "messages")
}

func TestPartitionsGatherBeforeTheFirstMessage(t *testing.T) {
	t.Parallel()
	s, h := newSite(t), newHook(t)
	n, err := s.notifier(s.everythingTo("webhook", h))
	must.Succeed(t, err)
	c, now := n.couriers[0], time.Now()
	n.now = func() time.Time { return now }
	must.Succeed(t, c.resume(t.Context(), s.db))
	var open []schema.Finding
	for partition := range 3 {
		open, now = append(open, finding("billing", partition, schema.Lost, schema.Critical, 1)), now.Add(time.Second)
		n.open.Store(new(open))
		must.Succeed(t, c.planAlerts(t.Context()))
		c.deliver(t.Context())
	}
	assert.Equal(t, "[critical] lost in billing: 3 findings on 3 partitions, 3 records", h.titles(t), "messages")
}

func TestRoutes(t *testing.T) {
	t.Parallel()
	s, pager, shop := newSite(t), newHook(t), newHook(t)
	s.save(finding("shop.cart", 0, schema.Duplicate, schema.Info, 1), finding("shop.cart", 0, schema.Lost, schema.Critical, 1),
		finding("billing", 0, schema.Lost, schema.Critical, 1), finding("billing", 0, schema.Rewind, schema.Warning, 1))
	receivers := "receivers:\n" + s.receiver("pager", "webhook", pager) + s.receiver("shop", "webhook", shop)
	s.byHand(receivers + "alerts: [{to: pager, severity: critical}, {to: pager, match: bill*, severity: critical}, {to: pager, cluster: west}]")()
	s.byHand(receivers + "alerts: [{to: shop, match: shop.*, severity: info}]")()
	const one = ": 1 finding on 1 partition, 1 record"
	assert.Equal(t, "[critical] lost in billing"+one+"\n[critical] lost in shop.cart"+one, pager.titles(t), "pager")
	assert.Equal(t, "[critical] lost in shop.cart"+one+"\n[info] duplicate in shop.cart"+one, shop.titles(t), "shop")
}

func TestMissedReportsAreCaughtUpOnce(t *testing.T) {
	t.Parallel()
	s, h := newSite(t), newHook(t)
	yaml := "receivers:\n" + s.receiver("ops", "webhook", h) + `reports: [{name: daily, cron: "0 9 * * *", time-zone: Asia/Kolkata, match: billing, to: ops}]`
	day, first := 24*time.Hour, time.Date(2026, 6, 1, 3, 30, 0, 0, time.UTC)
	s.skip(time.Until(first.Add(-time.Hour)))
	mine, other := finding("billing", 0, schema.Lost, schema.Critical, 1), finding("shop", 0, schema.Lost, schema.Critical, 1)
	mine.FirstAt, other.FirstAt = first.Add(2*day), first.Add(2*day)
	s.save(mine, other)
	step := s.byHand(yaml)
	step()
	assert.Equal(t, 0, h.count(), "before it is due")
	expect := func(since, until time.Time, fresh int) {
		t.Helper()
		step()
		step()
		got := take[posted](t, h)
		if len(got) != 1 || !got[0].Report.Since.Equal(since) || !got[0].Report.Until.Equal(until) || got[0].Report.New.Findings != fresh {
			t.Fatalf("want one report from %s to %s with %d new: %+v", since, until, fresh, got)
		}
	}
	s.skip(time.Hour + time.Second)
	expect(first.Add(-day), first, 0)
	s.skip(5*day + time.Hour)
	step = s.byHand(yaml)
	expect(first, first.Add(5*day), 1)
	s.byHand(yaml)()
	assert.Equal(t, 0, h.count(), "after another restart")
}

func TestALossWaitsBrieflyForItsDeadline(t *testing.T) {
	t.Parallel()
	s, h := newSite(t), newHook(t)
	timed, untimed := finding("billing", 0, schema.Lost, schema.Critical, 1), finding("shop", 0, schema.Lost, schema.Critical, 1)
	cover := func(f schema.Finding, owed ...schema.Owed) {
		must.Succeed(t, s.db.SaveCheckpoint(t.Context(), func(save func(schema.Saved) error) error {
			return save(schema.Saved{Kind: "stream", ID: f.Stream.ID(), Coverage: &schema.Coverage{Stream: f.Stream, Broker: true, Owed: owed}})
		}, store.Cursor{}))
	}
	s.save(timed, untimed)
	cover(timed)
	cover(untimed)
	tick := s.byHand(s.everythingTo("webhook", h))
	tick()
	assert.Empty(t, h.titles(t), "before the clocks are read")

	deadline := time.Date(2031, 5, 6, 7, 8, 9, 0, time.UTC)
	cover(timed, schema.Owed{Finding: timed.ID, Clocks: []schema.Clock{{Name: schema.ClockRetentionTime, State: schema.ClockRunning, Deadline: deadline}}})
	tick()
	s.skip(clocksWait)
	tick()
	messages := take[posted](t, h)
	if len(messages) != 2 || !messages[0].Alert.Deadline.Equal(deadline) || messages[1].Alert.Group != "shop" {
		t.Errorf("got %+v", messages)
	}
}

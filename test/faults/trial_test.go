//go:build linux

package faults

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
	"github.com/commitaudit/commitaudit/test/simulator"
)

const (
	grace = 5 * time.Second
	// outage is how long a lasting fault lasts.
	outage = grace + 2*time.Second
)

// trial sends a load to a serve that the test disturbs.
type trial struct {
	t *testing.T
	// serve receives, and analyst publishes the findings. Most trials have one process for both.
	serve, analyst *serve
	load           *load
	scripts        []script
	random         *rand.Rand
	// stopWatching returns every record that the API has shown as lost.
	stopWatching func() verdicts
}

// newTrial starts a serve with these flags, and returns once it is under load.
func newTrial(t *testing.T, flags ...string) *trial {
	t.Helper()
	s := newServe(t, flags...)
	return startTrial(t, s, s)
}

func startTrial(t *testing.T, receiver, analyst *serve) *trial {
	t.Helper()
	tr := &trial{t: t, serve: receiver, analyst: analyst, random: rand.New(rand.NewPCG(*seed, 0))}
	receiver.Start()
	if analyst != receiver {
		analyst.Start()
	}
	began := time.Now()
	tr.scripts = consumers(loadSize(2, 3), loadSize[uint64](5, 50), began)
	for i := range loadSize[uint64](1, 3) {
		tr.scripts = slices.Insert(tr.scripts, int(3*i), script(&histories{firstSeed: (*seed*10 + i) * 100_000}))
	}
	tr.load = startLoad(t, receiver, began, tr.scripts)
	tr.watchLosses()
	analyst.AwaitLog("kind=early_commit")
	return tr
}

func (tr *trial) watchLosses() {
	var seen verdicts
	stop := repeat(tr.t, time.Duration(times(2000, 500))*time.Millisecond, func() {
		// It cannot answer during most faults.
		if got, err := tr.analyst.audit(tr.t.Context(), "kind=lost&state=all"); err == nil {
			seen.addLosses(got.Findings)
		}
	})
	tr.stopWatching = func() verdicts { stop(); return seen }
}

// pause lets the load run for a random time up to longest.
func (tr *trial) pause(longest time.Duration) {
	time.Sleep(time.Duration(tr.random.Int64N(int64(longest))))
}

// interrupt repeats a lasting fault, and lets every backlog arrive after each.
func (tr *trial) interrupt(rounds int, length time.Duration, begin, end func()) {
	tr.t.Helper()
	for range rounds {
		tr.pause(time.Second)
		begin()
		before := tr.load.done[0].Load()
		time.Sleep(length)
		passed := tr.load.done[0].Load() - before
		end()
		assert.Less(tr.t, passed, int64((length-grace)/stepInterval)+stepsPerRequest, "the fault did not hold the senders up for longer than the grace")
		tr.load.catchUp()
	}
}

// verify ends the load. The serve must agree with the truth and with an undisturbed analysis of the same
// spans, and must never have called a record lost that this one does not.
func (tr *trial) verify() {
	t := tr.t
	t.Helper()
	steps := tr.load.finish()
	// Only a grace that runs out can show this last loss.
	last := consumer{group: "last", topic: "events", began: time.Now(), partitions: 1, batch: 5, early: true}
	planted := append(last.request(0, false), last.request(1, false)...)
	tr.load.deliver(t.Context(), transports[0], planted, longestPause)
	want := tr.undisturbed(steps, planted)
	rig.Await(t, "the grace to run out", func() string { return rig.Unless(slices.Contains(tr.analyst.announcedLosses(), last.group)) })
	var got audit
	tr.analyst.awaitAudit("", func(all audit) (wrong string) {
		got = all.ofLoad()
		for _, s := range tr.scripts {
			wrong += s.wrong(steps, got)
		}
		return got.diff(want) + wrong
	})
	losses := tr.requireNoFalseLoss(want)
	t.Logf("%d requests acknowledged, %d tries failed; %d findings on %d streams as undisturbed; losses on %d streams",
		tr.load.acknowledged.Load(), tr.load.failed.Load(), len(got.Findings), len(got.Coverage.Streams), losses)
}

// undisturbed is what check makes of the scripts' steps and one more request.
func (tr *trial) undisturbed(steps int, extra []byte) (result audit) {
	var requests [][]byte
	for step := range steps {
		for _, s := range tr.scripts {
			requests = append(requests, s.request(step, step == steps-1))
		}
	}
	rig.Decode(tr.t, &result, "check", rig.File(tr.t, string(simulator.JSONLines(append(requests, extra)...))), "--fail-on", "never")
	return result
}

var announcedLoss = regexp.MustCompile(`kind=lost .*group=(\S+)`)

// announcedLosses lists the group of each loss in the log.
func (s *serve) announcedLosses() (groups []string) {
	for line := range strings.Lines(s.Log()) {
		if loss := announcedLoss.FindStringSubmatch(line); loss != nil {
			groups = append(groups, loss[1])
		}
	}
	return groups
}

func (tr *trial) requireNoFalseLoss(undisturbed audit) (streams int) {
	t := tr.t
	t.Helper()
	seen := tr.stopWatching()
	everything, err := tr.analyst.audit(t.Context(), "kind=lost&state=all")
	must.Succeed(t, err)
	seen.addLosses(everything.Findings)
	var actual verdicts
	actual.addLosses(undisturbed.Findings)
	assert.Empty(t, seen.beyond(actual, "published on the way"), "false losses")
	for _, group := range tr.analyst.announcedLosses() {
		lost := func(f schema.Finding) bool { return f.Kind == schema.Lost && f.Group == group }
		assert.True(t, slices.ContainsFunc(undisturbed.Findings, lost), "a false loss was logged for %s", group)
	}
	return len(actual)
}

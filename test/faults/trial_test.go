//go:build linux

package faults

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

const (
	grace = 5 * time.Second
	// outage is how long a lasting fault lasts.
	outage = grace + 2*time.Second
)

// trial sends the same load to two serves. The test disturbs one of them.
type trial struct {
	t *testing.T
	// serve receives, and analyst publishes the findings. Most trials have one process for both.
	serve, analyst, undisturbed *serve
	load, undisturbedLoad       *load
	scripts                     []script
	random                      *rand.Rand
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
	watchSources(t)
	tr := &trial{t: t, serve: receiver, analyst: analyst, undisturbed: newServe(t, "--data", t.TempDir()), random: rand.New(rand.NewPCG(*seed, 0))}
	tr.undisturbed.start()
	if receiver.start(); analyst != receiver {
		analyst.start()
	}
	began := time.Now()
	tr.scripts = consumers(3, 25, began)
	for i := range uint64(3) {
		tr.scripts = slices.Insert(tr.scripts, int(3*i), script(&histories{firstSeed: (*seed*10 + i) * 100_000}))
	}
	tr.load, tr.undisturbedLoad = startLoad(t, receiver, began, tr.scripts), startLoad(t, tr.undisturbed, began, tr.scripts)
	tr.watchLosses()
	eventually(t, func() string { return unless(analyst.logged("kind=early_commit"), "the analysis has found nothing") })
	return tr
}

func (tr *trial) watchLosses() {
	var seen verdicts
	stop := repeat(tr.t, 500*time.Millisecond, func() {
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
		stalled := tr.load.done[0].Load()-before < int64((length-grace)/stepInterval)+stepsPerRequest
		if end(); !stalled {
			tr.t.Error("the fault did not hold the senders up for longer than the grace")
		}
		tr.load.catchUp()
	}
}

// verify ends the load. The two serves must agree with each other and with the truth,
// and the disturbed one must never have called a record lost that the other does not.
func (tr *trial) verify() {
	t := tr.t
	t.Helper()
	steps := finish(tr.load, tr.undisturbedLoad)
	tr.outlastGrace()
	var got, want audit
	eventually(t, func() (wrong string) {
		var errs [2]error
		got, errs[0] = tr.analyst.audit(t.Context(), "")
		want, errs[1] = tr.undisturbed.audit(t.Context(), "")
		for _, err := range errs {
			if err != nil {
				return err.Error()
			}
		}
		got = got.ofLoad()
		for _, s := range tr.scripts {
			wrong += s.wrong(steps, got)
		}
		return got.diff(want) + wrong
	})
	losses := tr.requireNoFalseLoss(want)
	t.Logf("%d requests acknowledged, %d tries failed; %d findings on %d streams as undisturbed; losses on %d streams",
		tr.load.acknowledged.Load(), tr.load.failed.Load(), len(got.Findings), len(got.Coverage.Streams), losses)
}

// outlastGrace plants a last loss, which only a grace that runs out can show.
func (tr *trial) outlastGrace() {
	tr.t.Helper()
	last := consumer{group: "last", topic: "events", began: time.Now(), partitions: 1, batch: 5, early: true}
	body := append(last.request(0, false), last.request(1, false)...)
	tr.load.deliver(tr.t.Context(), transports[0], body, longestPause)
	tr.undisturbedLoad.deliver(tr.t.Context(), transports[0], body, longestPause)
	for _, s := range []*serve{tr.analyst, tr.undisturbed} {
		eventually(tr.t, func() string { return unless(slices.Contains(s.announcedLosses(), last.group), "grace never runs out") })
	}
}

var announcedLoss = regexp.MustCompile(`kind=lost .*group=(\S+)`)

// announcedLosses lists the group of each loss in the log.
func (s *serve) announcedLosses() (groups []string) {
	for _, line := range s.lines() {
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
	if diff := seen.beyond(actual, "published on the way"); diff != "" {
		t.Errorf("false losses:\n%s", diff)
	}
	for _, group := range tr.analyst.announcedLosses() {
		if !slices.ContainsFunc(undisturbed.Findings, func(f schema.Finding) bool { return f.Kind == schema.Lost && f.Group == group }) {
			t.Errorf("a false loss was logged for %s", group)
		}
	}
	return len(actual)
}

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/rig"
)

// incident is what happens to one group on one topic, and the verdict that it deserves.
type incident struct {
	name string
	// cluster defaults to the shared broker.
	cluster string
	// topic holds Kafka's settings. policy and topicPolicy hold keys of the configuration file, as "key: value, key: value".
	topic               map[string]string
	policy, topicPolicy string
	play                func(*staging)
	// want holds every finding that is left at the end, as brief gives it.
	want []string
	// strict forbids any finding besides those, however briefly it stood.
	strict bool
	// unverified is the offsets that nobody can account for. The watcher has to have read every other hole.
	unverified string
	// unwatched is set where the watcher has nothing to tell of the group.
	unwatched bool
}

// patient is the policy for an incident that leaves records waiting, and is not about the stall.
const patient = "stall-after: 1h"

// TestIncidents plays every incident at once against one serve, which it restarts in the middle.
func TestIncidents(t *testing.T) {
	t.Parallel()
	incidents := slices.Concat(commitFaults, repeatFaults, skipFaults, logFaults, stallFaults, lookAlikes(), groupIncidents, clusterIncidents, windowIncidents, policyIncidents)
	site := newSite(t, incidents)

	var beforeRestart, beforeGrace, beforeEnd, running sync.WaitGroup
	restarted, ended := make(chan struct{}), make(chan struct{})
	restart, end := sync.OnceFunc(func() { close(restarted) }), sync.OnceFunc(func() { close(ended) })
	defer running.Wait()
	defer end()
	defer restart()
	var last *report
	for _, incident := range incidents {
		beforeRestart.Add(1)
		beforeGrace.Add(1)
		beforeEnd.Add(1)
		paused, played, judged := sync.OnceFunc(beforeRestart.Done), sync.OnceFunc(beforeGrace.Done), sync.OnceFunc(beforeEnd.Done)
		// Not t.Parallel, which would let only a few run until they wait for the others.
		running.Go(func() {
			defer judged()
			defer played()
			defer paused()
			t.Run(incident.name, func(t *testing.T) {
				s := site.stage(t, incident)
				s.awaitRestart = func() { paused(); <-restarted }
				incident.play(s)
				if !incident.unwatched {
					s.awaitWatcher()
				}
				played()
				first := s.awaitVerdict()
				s.awaitRestart()
				judged()
				if <-ended; last != nil {
					s.requireVerdict(first, *last)
				}
			})
		})
	}

	beforeRestart.Wait()
	site.restart()
	restart()
	awaitStallLimit := site.plantStall(t)
	beforeGrace.Wait()
	site.awaitGrace(t)
	awaitStallLimit()
	beforeEnd.Wait()
	// A sentinel closes after its grace, which confirms its loss. The export below will show that, so the findings must.
	rig.Await(t, "the sentinels' ends", func() string {
		last = new(site.findings(t))
		return rig.Unless(!slices.ContainsFunc(last.Findings, func(f schema.Finding) bool {
			return f.Topic == sentinelTopic && f.Confidence != schema.Confirmed
		}))
	})

	exported := rig.File(t, rig.Run(t, "export", "--data", site.serve.Dir))
	for name, args := range map[string][]string{
		"check agrees with serve":  {"check", "--fail-on", "never"},
		"import agrees with serve": {"import", "--data", t.TempDir()},
	} {
		t.Run(name, func(t *testing.T) {
			var offline report
			rig.Decode(t, &offline, slices.Concat(args, []string{exported}, site.verdictFlags)...)
			assert.ElementsMatch(t, standing(*last), standing(offline), "findings")
		})
	}
}

// brief gives a finding as "kind offsets severity confidence cause", with any partition but 0 and any state but open.
func brief(f schema.Finding) string {
	line := fmt.Sprint(f.Kind, " ", f.Ranges, " ", f.Severity, " ", f.Confidence, " ", f.Cause)
	if f.Partition != 0 {
		line += fmt.Sprint(" in partition ", f.Partition)
	}
	return strings.TrimSuffix(line+" "+string(f.State), " open")
}

// standing lists the open and recovered findings of every group. The others tell of the past, which a file does not have.
func standing(r report) (lines []string) {
	for _, f := range r.Findings {
		if f.State == schema.Open || f.State == schema.Recovered {
			lines = append(lines, fmt.Sprint(f.Cluster, " ", f.Group, " era ", f.Era, " ", f.Instances, ": ", brief(f)))
		}
	}
	return lines
}

// difference says how two lists differ, in any order. It is empty if they do not.
func difference(got, want []string) string {
	var text string
	missing := slices.Clone(want)
	for _, line := range got {
		if i := slices.Index(missing, line); i >= 0 {
			missing = slices.Delete(missing, i, i+1)
		} else {
			text += "\n  unexpected: " + line
		}
	}
	for _, line := range missing {
		text += "\n     missing: " + line
	}
	return text
}

package simulator

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
)

// Each answer was worked out by hand from the rules.
func TestTruthOfScriptedHistories(t *testing.T) {
	for _, c := range []struct{ name, script, want string }{
		{"process, then commit", "A; poll 0 3; ok 0 3; commit 3", ""},
		{"commit, then crash", "A; poll 0 5; commit 5; ok 0 2; crash; B; poll 5 6; ok 5 6; commit 6",
			"early_commit open 0-1; lost open 2-4"},
		{"commit before the poll", "A; commit 1; poll 0 1; ok 0 1", "early_commit open 0"},
		{"refused commit", "A; poll 0 3; refused 3; ok 0 3; commit 3", ""},
		{"swallowed failure", "A; poll 0 3; ok 0 1; failed 1 3; filtered 2 3; commit 3", "lost open 1"},
		{"disposed of by the last owner", "A; poll 0 2; filtered 0 1; crash; B; poll 0 2; commit 2; ok 0 2", "early_commit open 1"},
		{"replay", "A; poll 0 3; ok 0 1; commit 3; wait 6; B; poll 1 3; commit 3; ok 1 2", "lost open 2; lost recovered 1"},
		{"replay within the skew", "A; poll 0 3; commit 3; B; poll 0 3; ok 0 3", "undecided 0-2"},
		{"withdrawn cover", "A; poll 0 4; commit 4; ok 0 1; commit 1; B; poll 1 4; ok 1 4; commit 4",
			"early_commit open 0; rewind open 1-3"},
		{"seek back much later", "A; poll 0 2; commit 2; wait 6; seek; commit 0; poll 0 2; ok 0 2; commit 2",
			"lost recovered 0-1; rewind open 0-1"},
		{"gap", "A; poll 0 3; ok 0 1; ok 1 2 hidden; ok 2 3; commit 3", "blind_spot open 1"},
		{"gap before the failure", "A; poll 0 2; ok 0 1 hidden; failed 1 2; commit 2", "blind_spot open 0; lost open 1"},
		{"gap long after", "A; poll 0 1; commit 1; wait 12; poll 1 3; ok 1 2 hidden; ok 2 3", "lost open 0"},
		{"gap at the edge", "A; poll 0 1; commit 1; wait 10; poll 1 3; ok 1 2 hidden; ok 2 3", "undecided 0"},
		{"silent tail", "A; poll 0 2; ok 0 2 hidden; commit 2 hidden; crash; B; poll 2 3; ok 2 3; commit 3", "blind_spot open 0-1"},
		{"silent tail in a group that commits early", "A; poll 0 2; commit 2 hidden; crash; B; poll 2 3; commit 3; ok 2 3",
			"early_commit open 2; lost open 0-1"},
		{"silent poll", "A; poll 0 2 hidden; commit 2 hidden; crash; B; poll 2 3; ok 2 3; commit 3", ""},
		{"regained after a release", "A; poll 0 2; release 2; B; commit 2 hidden; crash; A; poll 2 3; ok 2 3; commit 3",
			"blind_spot open 0-1"},
		{"regained without one", "A; poll 0 2; B; commit 2 hidden; crash; A; poll 2 3; ok 2 3; commit 3", "undecided 0-1"},
		{"crash", "A; poll 0 2; ok 0 2; crash; B; poll 0 2; ok 0 2; commit 2", "duplicate open crash_before_commit 0-1"},
		{"rebalance", "A; poll 0 2; ok 0 2; release 2; B; poll 0 2; ok 0 2; commit 2", "duplicate open rebalance 0-1"},
		{"rebalance or crash", "A; poll 0 2; ok 0 2; B; poll 0 2; ok 0 2; commit 2", "duplicate open 0-1"},
		{"failed commit", "A; poll 0 2; ok 0 2; refused 2; B; poll 0 2; ok 0 2; commit 2", "duplicate open failed_commit 0-1"},
		{"stale commit", "A; poll 0 2; ok 0 2; commit 2; commit 1; B; poll 1 2; ok 1 2; commit 2",
			"duplicate open rewind 1; rewind open 1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			assert.Equal(t, c.want, summarize(enact(c.script).truth().history(0)))
		})
	}
}

// enact plays a script on one partition. A capital letter names the next owner.
func enact(script string) *world {
	w := &world{dice: dice{rand.New(rand.NewPCG(1, 1))}, features: map[string]bool{}}
	log := &partition{accounts: map[uint64][]*span{}}
	w.partitions = []*partition{log}
	w.produce(log, 10)
	processes := map[string]*process{}
	var t *tenure
	step := func(words []string) {
		var n [2]uint64
		for i, word := range words[1:min(len(words), 3)] {
			n[i], _ = strconv.ParseUint(word, 10, 64)
		}
		outcome, isAttempt := schema.ParseOutcome(words[0])
		switch verb := words[0]; {
		case isAttempt:
			t.attempt(log.records[n[0]:n[1]], outcome)
		case verb == "poll":
			t.poll(log.records[n[0]:n[1]])
		case verb == "commit":
			t.send(n[0], schema.OK)
		case verb == "refused":
			t.send(n[0], schema.Failed)
		case verb == "release":
			t.do(span{op: schema.OpRelease, offset: n[0]}, 0)
		case verb == "seek":
			t.seek(0)
		case verb == "wait":
			w.sleep(time.Duration(n[0]) * time.Minute)
		case verb == "crash":
			t.ending = crashed
		default:
			if processes[verb] == nil {
				processes[verb] = &process{instance: instance{numbersSpans: true}}
				processes[verb].identity = processes[verb]
			}
			t = &tenure{world: w, process: processes[verb], partition: log, ending: revoked}
			t.seek(0)
		}
		if slices.Contains(words, "hidden") {
			w.ledger[len(w.ledger)-1].exported = false
		}
	}
	w.spawn(func() {
		for line := range strings.SplitSeq(script, ";") {
			step(strings.Fields(line))
		}
	})
	w.run()
	return w
}

func summarize(h History) string {
	offsets := map[string][]uint64{}
	for _, v := range h.Truth {
		heading := strings.TrimSpace(fmt.Sprint(v.Kind, " ", v.State, " ", v.Cause))
		offsets[heading] = append(offsets[heading], v.Offset)
	}
	for _, offset := range h.partitions[0].records {
		loss := h.partitions[0].verdict(schema.Lost, offset)
		if h.tolerated[loss] != "" && !slices.Contains(h.Truth, loss) {
			offsets["undecided"] = append(offsets["undecided"], offset)
		}
	}
	var parts []string
	for _, heading := range slices.Sorted(maps.Keys(offsets)) {
		parts = append(parts, heading+" "+spell(rangesOf(offsets[heading])))
	}
	return strings.Join(parts, "; ")
}

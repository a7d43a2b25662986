package instance

import (
	"fmt"
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/checkpoint"
	"github.com/commitaudit/commitaudit/schema"
)

// maxRunning bounds the runs of offsets that one instance can name as running.
const maxRunning = 1 << 16

// Kill is what an instance's journal said of its death. The journal completes the evidence, except for
// two things: the effects of the handlers that were running, and the fate of a commit that was in flight.
type Kill struct {
	Seen bool
	// Unsure is set where any unfinished record may have been running.
	Unsure bool

	running map[string]schema.Ranges
	runs    int
}

func (k *Kill) Fields(list checkpoint.Fields) checkpoint.Fields {
	return append(list, "Seen", &k.Seen, "Unsure", &k.Unsure, "Running", &k.running, "Runs", &k.runs)
}

// runningKey leaves out the group and the cluster, of which a run has one, and which the configuration may rename.
func runningKey(topic string, partition int32) string { return fmt.Sprint(topic, "/", partition) }

func (k *Kill) observe(p schema.Presence) {
	k.Seen = k.Seen || p.Killed
	for _, r := range p.Running {
		k.Unsure = k.Unsure || len(r.Offsets) == 0 || k.runs > maxRunning
		if k.Unsure {
			return
		}
		if k.running == nil {
			k.running = map[string]schema.Ranges{}
		}
		key := runningKey(r.Topic, r.Partition)
		known := k.running[key]
		k.running[key] = schema.Normalize(slices.Concat(known, r.Offsets))
		k.runs += len(k.running[key]) - len(known)
	}
}

// Running is the records of a stream whose handlers the kill caught.
func (k Kill) Running(on schema.Stream) schema.Ranges {
	if len(k.running) == 0 {
		return nil
	}
	return k.running[runningKey(on.Topic, on.Partition)]
}

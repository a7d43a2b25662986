//go:build linux

package faults

import (
	"fmt"
	"slices"
	"strings"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/rig"
)

type verdict struct {
	schema.Stream
	kind  schema.Kind
	state schema.State
}

// verdicts holds the records that findings name, however they are shared out among them.
type verdicts map[verdict]schema.Ranges

func (v *verdicts) add(findings ...schema.Finding) {
	if *v == nil {
		*v = verdicts{}
	}
	for _, f := range findings {
		key := verdict{f.Stream, f.Kind, f.State}
		(*v)[key] = schema.Normalize(slices.Concat((*v)[key], f.Ranges))
	}
}

// addLosses takes the records of lost findings, whatever their state.
func (v *verdicts) addLosses(findings []schema.Finding) {
	for _, f := range findings {
		if f.Kind == schema.Lost {
			f.State = ""
			v.add(f)
		}
	}
}

// beyond lists the records that other lacks, a line for each verdict.
func (v verdicts) beyond(other verdicts, label string) string {
	var lines []string
	for key, records := range v {
		if extra := records.Subtract(other[key]); len(extra) > 0 {
			lines = append(lines, fmt.Sprintf("%s: %s %s %s/%s/%d %s\n", label, key.kind, key.state, key.Group, key.Topic, key.Partition, extra))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

func (v verdicts) diff(want verdicts) string {
	return v.beyond(want, "extra") + want.beyond(v, "missing")
}

// diff compares the findings, and how many records each stream has delivered.
func (a audit) diff(undisturbed audit) string {
	var have, want verdicts
	have.add(a.Findings...)
	want.add(undisturbed.Findings...)
	diff, surplus := have.diff(want), map[schema.Stream]int64{}
	for _, c := range a.Coverage.Streams {
		surplus[c.Stream] += int64(c.Delivered)
	}
	for _, c := range undisturbed.Coverage.Streams {
		surplus[c.Stream] -= int64(c.Delivered)
	}
	for stream, records := range surplus {
		diff += rig.Unless(records == 0, fmt.Sprintf("%v: %+d delivered records\n", stream, records))
	}
	return diff
}

package analyzers

import (
	"cmp"
	"fmt"

	"github.com/commitaudit/commitaudit/schema"
)

// markAborted marks the records of an aborted transaction that an attempt acted on.
func (j *join) markAborted(records schema.Range, all []delivery) {
	for i := range all {
		if d := &all[i]; d.successes > 0 {
			j.marks.add(seenAt(d.last.Ended, fact{Kind: markAborted, Holder: d.by.id, Day: d.day}), records)
		}
	}
}

func (j *judgement) abortedReads() {
	for _, m := range j.Marks {
		if m.Kind != markAborted {
			continue
		}
		c := claim{kind: schema.AbortedRead, severity: schema.Warning, cause: causeReadUncommitted}
		if cmp.Or(j.consult(m.Holder).Isolation, j.policy.Isolation) == schema.ReadCommitted {
			c.cause = causeFaultyFilter
		}
		j.claim(c, m, m.Ranges)
	}
}

func describeAbortedRead(d *draft) string {
	return fmt.Sprintf("%s processed %s, which a producer wrote in a transaction that it then aborted.", names(d.holders), d.ranges)
}

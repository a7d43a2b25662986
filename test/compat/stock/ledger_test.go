package stock

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	skew = 200 * time.Millisecond
	// surelyLate allows for the skew, and for a slow commit on a loaded machine.
	surelyLate = 2500 * time.Millisecond
)

// entry is a step of a program: begin, done, dead-letter, or commit with the next offset to read.
type entry struct {
	step   string
	offset uint64
	millis int64
}

type ledger []entry

const entryFormat = "ledger %s %d %d\n"

// readLedger picks the entries out of a program's output.
func readLedger(output string) (l ledger) {
	for line := range strings.Lines(output) {
		var e entry
		if _, err := fmt.Sscanf(line, entryFormat, &e.step, &e.offset, &e.millis); err == nil {
			l = append(l, e)
		}
	}
	return l
}

func (l ledger) String() string {
	var text strings.Builder
	for _, e := range l {
		fmt.Fprintf(&text, entryFormat, e.step, e.offset, e.millis)
	}
	return text.String()
}

func (l ledger) where(step string, picks func(entry) bool) schema.Ranges {
	var records []schema.Range
	for _, e := range l {
		if e.step == step && (picks == nil || picks(e)) {
			records = append(records, schema.Range{Start: e.offset, End: e.offset + 1})
		}
	}
	return schema.Normalize(records)
}

func (l ledger) begunAfterCommit(by time.Duration) schema.Ranges {
	return l.where("begin", func(begin entry) bool {
		return slices.ContainsFunc(l[:slices.Index(l, begin)], func(e entry) bool {
			return e.step == "commit" && e.offset > begin.offset && begin.millis-e.millis >= by.Milliseconds()
		})
	})
}

func (l ledger) dropped() schema.Ranges {
	return l.where("begin", nil).Subtract(l.where("done", nil)).Subtract(l.where("dead-letter", nil))
}

func (l ledger) repeated() schema.Ranges {
	times := map[uint64]int{}
	return l.where("done", func(e entry) bool {
		times[e.offset]++
		return times[e.offset] > 1
	})
}

package simulator

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/commitaudit/commitaudit/schema"
)

// String tells the story, one span a line in the order they began, and then the truth.
// Times are seconds since the history began.
func (h History) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "seed %d, %s: %s\n", h.Seed, h.Group, strings.Join(h.Features, ", "))
	const row = "%12s %12s %12s  %-16s %5s  %-10s  %s\n"
	fmt.Fprintf(&b, row, "true start", "true end", "local start", "instance", "seq", "export", "event")
	for _, s := range h.ledger {
		p := s.process
		ended, seq, export := "-", "-", "unfinished"
		if s.ended != 0 {
			ended, export = seconds(s.ended.Seconds()), "LOST"
		}
		if s.ended != 0 && p.numbersSpans {
			seq = strconv.FormatUint(s.seq, 10)
		}
		if s.exported {
			export = "exported"
		}
		who := strings.ReplaceAll(strings.TrimSpace(p.name+" "+p.runID), h.Group+"-", "")
		fmt.Fprintf(&b, row, seconds(s.began.Seconds()), ended, seconds((s.began + p.skew).Seconds()), who, seq, export, s.describe())
	}
	truth := complaints{}
	for _, v := range h.Truth {
		truth.add("truth:", v)
	}
	return b.String() + truth.String()
}

func seconds(s float64) string { return strconv.FormatFloat(s, 'f', 6, 64) }

func (s *span) describe() string {
	if s.op == opClose {
		return s.name()
	}
	stream := s.delivery.tenure.partition.stream
	head := fmt.Sprintf("%s/%d delivery %d: %s", stream.Topic, stream.Partition, s.delivery.number, either(s.forwarding, "forward", s.name()))
	switch s.op {
	case schema.OpPoll:
		return fmt.Sprintf("%s %s", head, spell(rangesOf(s.records)))
	case schema.OpProcess:
		return fmt.Sprintf("%s %s %s%s", head, spell(rangesOf(s.records)), s.outcome, s.describeTies())
	case schema.OpCommit:
		return fmt.Sprintf("%s %d %s", head, s.offset, s.outcome)
	default:
		return fmt.Sprintf("%s at %d", head, s.offset)
	}
}

func (s *span) describeTies() string {
	m := s.message
	if m == nil {
		return ""
	}
	words := []string{m.key, m.operation, either(s.inDoubt(), "in doubt", ""), either(s.void, "void", "")}
	if m.origin != nil {
		words = append(words, fmt.Sprintf("from %s/%d@%d", topic, m.origin.partition.stream.Partition, m.origin.offset))
	}
	if s.copy != nil {
		words = append(words, fmt.Sprintf("to %s@%d", s.copy.partition.stream.Topic, s.copy.offset))
	}
	return " " + strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

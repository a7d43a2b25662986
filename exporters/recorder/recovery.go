package recorder

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/commitaudit/commitaudit/exporters/internal/journal"
	"github.com/commitaudit/commitaudit/schema"
)

// remains is the evidence in the journal of a run that has ended. It follows from
// the file alone, so whoever reads that, however often, gets the same spans and ids.
type remains struct {
	run   run
	spans []span
	// doubt says why the run's last moments are left out.
	doubt string
}

func readRemains(path string) (*remains, error) {
	contents, err := journal.Read(path)
	if err != nil {
		return nil, fmt.Errorf("journal %s: %w", path, err)
	}
	left := &remains{doubt: contents.Doubt}
	var loose []span
	if err = json.Unmarshal(contents.Owner, &left.run); err == nil {
		left.spans, loose, err = readEntries(contents.Entries)
	}
	if err != nil {
		return nil, fmt.Errorf("journal %s: %w", path, err)
	}
	// A numbered span never changes. Any other entry of a doubtful file may have become something else since.
	at := state(contents.Word(journal.State))
	if at&sealed != 0 || slices.ContainsFunc(left.spans, func(s span) bool { return s.op == opClose }) {
		left.doubt = ""
	} else if left.doubt == "" {
		left.finish(loose, at, int64(contents.Word(journal.Count)), int64(contents.Word(journal.Clock)))
	}
	return left, nil
}

func readEntries(entries [][]byte) (numbered, loose []span, err error) {
	for _, entry := range entries {
		r := entryReader{rest: entry}
		s := r.span()
		if s.op == opRunning {
			s.offsets = r.running()
		} else if len(r.rest) > 0 {
			s = r.batch(s)
		}
		switch {
		case r.err != nil:
			return nil, nil, r.err
		case s.seq != 0:
			numbered = append(numbered, s)
		default:
			loose = append(loose, s)
		}
	}
	slices.SortFunc(numbered, func(a, b span) int { return cmp.Compare(a.seq, b.seq) })
	slices.SortStableFunc(loose, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return numbered, loose, nil
}

// finish numbers the spans that the kill caught on their way to the queue, and ends the run's evidence.
func (left *remains) finish(loose []span, at state, seq, last int64) {
	// No two events of a partition share a time, so this is the same at each stage of the way.
	type identity struct {
		Partition
		op    schema.Op
		start int64
	}
	known := map[identity]bool{}
	for _, s := range left.spans {
		known[identity{s.partition, s.op, s.start}] = true
		seq = max(seq, s.seq)
	}
	for _, s := range slices.Concat(left.spans, loose) {
		last = max(last, s.end)
	}
	add := func(s span) {
		seq++
		s.seq = seq
		left.spans = append(left.spans, s)
	}
	transaction := schema.RolledBack
	if at&endSent != 0 && at&aborted == 0 {
		transaction = schema.Unknown
	}
	undone := at&inTransaction != 0 && transaction == schema.RolledBack
	for _, s := range loose {
		id := identity{s.partition, s.op, s.start}
		// A gap grows under one identity.
		if known[id] && s.op != schema.OpDropped {
			continue
		}
		known[id] = true
		switch {
		case s.op == opRunning && (len(s.offsets) == 0 || undone || at&startsKnown == 0):
			continue
		case s.op == opRunning:
			s.start, s.end = last, last
		case s.op == schema.OpProcess && at&inTransaction != 0:
			s.endTransaction(transaction)
		case s.op == schema.OpCommit && at&aborted != 0:
			s.outcome, s.end = schema.RolledBack, last
		case s.op == schema.OpCommit:
			s.outcome, s.end = schema.Unknown, last
		}
		add(s)
	}
	if last == 0 {
		return // The run never had a record.
	}
	if at&startsKnown == 0 && !undone {
		add(span{op: opRunning, start: last, end: last})
	}
	add(span{op: opKilled, start: last, end: last})
}

// requests parts the spans as the queue would.
func (left *remains) requests(yield func([]span) bool) {
	for rest := left.spans; len(rest) > 0; {
		n := firstRequest(rest)
		if !yield(rest[:n]) {
			return
		}
		rest = rest[n:]
	}
}

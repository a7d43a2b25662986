package sweep

import (
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// readRun works out the deliveries and the journey of the records at hand, and marks them.
func (s *Sweep) readRun() {
	spans, read := partition(s.Evidence, func(w Entry) bool { return w.By == nil })
	spans, links := partition(spans, func(w Entry) bool { return w.Op.Links() })
	all := s.deliveriesOf(s.Records.Start, withoutShadows(spans))
	s.Read = read
	s.settleDoubts(all)
	s.Journey.trace(all, links, s.Stream.Group)
	if slices.ContainsFunc(s.Journey.Attempts, Entry.Resolves) {
		s.Resolved = s.Resolved.Append(s.Records)
	} else {
		s.markForwarded()
	}
	disposed, delivered := s.Journey.LinkedDisposal() != nil, false
	for i := range all {
		disposed, delivered = disposed || all[i].Disposal != nil, delivered || all[i].Op != schema.OpDropped
	}
	if delivered {
		s.Seen = s.Seen.Append(s.Records)
	}
	if delivered || len(read) > 0 {
		s.Accounted = s.Accounted.Append(s.Records)
	}
	if disposed {
		s.Disposed = s.Disposed.Append(s.Records)
	}
	if s.verifying {
		s.compareWithLog(disposed)
	}
	recovered := false
	for i := range all {
		// A delivery that its holder repeated without committing leaves the record to the repeat.
		if d := &all[i]; d.Disposal == nil && !d.Undone && (d.Cover != nil || d.Until == schema.Never) {
			recovered = s.markUndisposed(d) || recovered
		}
	}
	for i := range all {
		switch d := &all[i]; {
		case recovered || d.Disposal == nil || d.Cover == nil || !s.precedesDisposal(d.Cover, d):
		case d.Disposal.Flags&schema.Stock != 0 && d.Cover.Began >= d.Disposal.Began:
			s.Undecided = s.Undecided.Append(s.Records)
		default:
			d.CommittedFirst = true
		}
	}
}

// partition moves the entries that match to the end, and returns both parts.
func partition(evidence []Entry, match func(Entry) bool) (rest, matching []Entry) {
	n := len(evidence)
	for i := n - 1; i >= 0; i-- {
		if match(evidence[i]) {
			n--
			evidence[i], evidence[n] = evidence[n], evidence[i]
		}
	}
	return evidence[:n], evidence[n:]
}

// withoutShadows leaves out the stock spans of a process that also reports the
// record itself, as an agent does beside our exporter. It moves them to the end.
func withoutShadows(spans []Entry) []Entry {
	shadows := func(own, stock Entry) bool {
		if own.By == stock.By {
			return own.Op == schema.OpProcess && own.Flags&schema.Stock == 0
		}
		ours, theirs := own.By.Instance, stock.By.Instance
		return ours.Run != "" && theirs.Run == "" && ours.Host == theirs.Host && ours.Host != ""
	}
	nearest := spans[:min(len(spans), 4*RivalsCompared)]
	kept, _ := partition(spans, func(w Entry) bool {
		return w.Flags&schema.Stock != 0 && slices.ContainsFunc(nearest, func(own Entry) bool { return shadows(own, w) })
	})
	return kept
}

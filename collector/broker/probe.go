package broker

import "github.com/commitaudit/commitaudit/schema"

// probe is what reading the log from an offset has shown so far.
type probe struct {
	from uint64
	// next is the first offset that is not known to be a marker, aborted or compacted away.
	next uint64
	// deliverable says that a consumer would be handed next, which was appended at stamp.
	deliverable bool
	stamp       int64
	// met says that a record was seen, aborted or not. The first was appended at firstStamp.
	met        bool
	firstStamp int64

	served int64
	// kept and queued say that this pass has a use for it, and wants it read.
	kept, queued bool
}

func (p *probe) turn() *int64 { return &p.served }

func (p *probe) wants(log *partitionLog) schema.Range {
	if p.deliverable || p.next < log.start {
		return schema.Range{}
	}
	// The longer the run without a record has been, the more is read at once.
	return schema.Range{Start: p.next, End: min(p.next+1+(p.next-p.from), log.stable)}
}

func (p *probe) take(read *page) {
	if p.deliverable || !read.Contains(p.next) {
		return
	}
	for _, r := range read.within(schema.Range{Start: p.next, End: read.End}) {
		if r.kind != marker && !p.met {
			p.met, p.firstStamp = true, r.stamp
		}
		if r.kind == deliverable {
			p.next, p.deliverable, p.stamp = r.offset, true, r.stamp
			return
		}
	}
	p.next = read.End
}

// probe keeps a position's probe for another pass, and adds it to the errands if it is to be read.
func (r *reader) probe(at position, read bool, errands map[partition][]errand) {
	p := r.probes[at]
	if p == nil && !read {
		return
	}
	if p == nil {
		// It starts at the back of the queue, so that ever new errands cannot starve the old.
		p = &probe{from: at.offset, next: at.offset, served: r.turns}
		r.probes[at] = p
	}
	p.kept = true
	if read && !p.queued && !p.deliverable {
		p.queued, errands[at.partition] = true, append(errands[at.partition], p)
	}
}

func (r *reader) sweepProbes() {
	for at, p := range r.probes {
		if !p.kept {
			delete(r.probes, at)
		}
		p.kept, p.queued = false, false
	}
}

// needsProbe reports whether a verdict could turn on what the log holds at the commit:
// the consumer has stopped there, the offset is growing old, or its age is unknown.
func (s *stream) needsProbe(log *partitionLog) bool {
	if s.committed >= log.stable {
		return false
	}
	for _, e := range log.edges {
		if e.below > s.committed {
			return true
		}
	}
	return s.still || log.growth.appended(s.committed) == 0
}

// fill sets what a sample says of the next record, so that a trailing marker never looks like one. The probe may be nil.
func (p *probe) fill(sample *schema.Sample, log *partitionLog) {
	switch {
	case p != nil && p.deliverable:
		sample.Probed, sample.NextRecord, sample.OldestAt = true, p.next, p.stamp
	case p != nil && p.next > p.from && (p.next >= log.stable || p.next < log.start):
		// What left the log unread may have been records.
		sample.Probed, sample.NextRecord = true, min(p.next, log.stable)
	}
	if from := max(sample.Committed, sample.NextRecord); sample.OldestAt == 0 && from < log.stable {
		sample.OldestAt = log.growth.appended(from)
	}
}

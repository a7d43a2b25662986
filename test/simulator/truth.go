package simulator

import (
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// verdicts gathers what an audit must say of a history, and what it may.
type verdicts struct {
	*world
	demanded []Verdict
	// tolerated holds the verdicts that an audit may give, each with the highest confidence that it may have.
	tolerated map[Verdict]schema.Confidence
}

// decide allows a verdict that the ledger bears out, and demands it if the evidence shows it too.
func (j *verdicts) decide(v Verdict, happened, shown bool, cause schema.Cause) {
	if happened {
		j.tolerated[v] = schema.Confirmed
	}
	if happened && shown {
		v.Cause = cause
		j.demanded = append(j.demanded, v)
	}
}

// suspect allows a verdict that the ledger denies and missing spans suggest, as long as it is not confirmed.
func (j *verdicts) suspect(v Verdict) {
	if j.tolerated[v] == "" {
		j.tolerated[v] = schema.Probable
	}
}

// truth reads each partition twice: with the deliveries and processes that there were, and
// with those that the spans show. A record's truth is exact where both readings decide it alike.
func (w *world) truth() *verdicts {
	j := &verdicts{world: w, tolerated: map[Verdict]schema.Confidence{}}
	type judged struct {
		*partition
		offset uint64
		fate   fate
	}
	var faults []judged
	var seenEarly, perhapsSeenEarly bool
	for _, p := range w.partitions {
		actual, apparent := w.actualReading(p), w.apparentReading(p)
		for _, offset := range p.records {
			f := actual.fateOf(offset)
			if f != apparent.fateOf(offset) || f == lost && slices.ContainsFunc(p.accounts[offset], w.looksReceiptOnly) {
				f = undecided
			}
			if f != sound {
				faults = append(faults, judged{p, offset, f})
			}
			seenEarly = seenEarly || f == early
			perhapsSeenEarly = perhapsSeenEarly || f == undecided && apparent.looksEarly(offset)
			if repeats := successes(p.accounts[offset]); len(repeats) > 1 {
				j.decide(p.verdict(schema.Duplicate, offset), true, true, causeOf(offset, repeats))
			}
		}
		// A restart's lower commit is a rewind too, but the spans may not show whose.
		byOneProcess := actual.rewinds()
		for _, rewound := range apparent.rewinds() {
			for offset := rewound.Start; offset < rewound.End; offset++ {
				j.decide(p.verdict(schema.Rewind, offset), true, byOneProcess.Contains(offset), "")
			}
		}
	}
	for _, f := range faults {
		settled := f.fate.given(seenEarly)
		if settled != f.fate.given(seenEarly || perhapsSeenEarly) {
			settled = undecided
		}
		j.conclude(f.partition, f.offset, settled)
	}
	return j
}

// conclude demands the verdict of a record's fate, or allows any where that is undecided.
// Either way, only a verdict that the ledger bears out may be confirmed.
func (j *verdicts) conclude(p *partition, offset uint64, f fate) {
	for one, v := range map[fate]Verdict{
		early: p.verdict(schema.EarlyCommit, offset), blind: p.verdict(schema.BlindSpot, offset),
		lost: p.verdict(schema.Lost, offset), recovered: p.verdict(schema.Lost, offset).recovered(),
	} {
		if f == one {
			j.demanded = append(j.demanded, v)
		}
		if f == one || f == undecided {
			j.tolerated[v] = either(p.bearsOut(one, offset), schema.Confirmed, schema.Probable)
		}
	}
}

// bearsOut asks the ledger, which also knows the spans that were never exported, whether a record met a fate.
func (p *partition) bearsOut(f fate, offset uint64) bool {
	disposals := where(p.accounts[offset], (*span).disposes)
	return slices.ContainsFunc(p.commits, func(c *span) bool {
		if c.offset <= offset || slices.ContainsFunc(disposals, func(s *span) bool { return s.ended < c.began }) {
			return false
		}
		own := slices.ContainsFunc(disposals, func(s *span) bool { return s.delivery == c.delivery })
		return f == either(own, early, either(len(disposals) > 0, recovered, lost))
	})
}

func (p *partition) verdict(kind schema.Kind, offset uint64) Verdict {
	return Verdict{Kind: kind, State: schema.Open, Stream: p.stream, Offset: offset}
}

func (v Verdict) recovered() Verdict {
	v.State = schema.Recovered
	return v
}

// reading divides a partition's exported spans into deliveries.
type reading struct {
	partition *partition
	// passages is indexed like the ledger.
	passages []*passage
	// commits holds the effective ones, in the order they were sent.
	commits []*span
}

// passage is a delivery under some reading.
type passage struct {
	holder   *process
	commits  []*span
	released bool
	position uint64
}

func (w *world) read(p *partition, passageOf func(*span) *passage) reading {
	r := reading{partition: p, passages: make([]*passage, len(w.ledger))}
	for _, s := range w.ledger {
		if !s.exported || s.op == opClose || s.delivery.tenure.partition != p {
			continue
		}
		in := passageOf(s)
		r.passages[s.index] = in
		switch {
		case s.commits():
			in.commits, r.commits = append(in.commits, s), append(r.commits, s)
		case s.op == schema.OpPoll:
			in.position = after(s.records)
		case s.op == schema.OpRelease:
			in.released = true
		}
	}
	return r
}

func (w *world) actualReading(p *partition) reading {
	passages := map[*delivery]*passage{}
	return w.read(p, func(s *span) *passage {
		if passages[s.delivery] == nil {
			passages[s.delivery] = &passage{holder: s.process}
		}
		return passages[s.delivery]
	})
}

// apparentReading sees a new delivery only after a release, or in a read that goes back.
func (w *world) apparentReading(p *partition) reading {
	current := map[*process]*passage{}
	return w.read(p, func(s *span) *passage {
		who := s.process.identity
		if in := current[who]; in == nil || in.released || s.op == schema.OpPoll && s.records[0] < in.position {
			current[who] = &passage{holder: who}
		}
		return current[who]
	})
}

// looksEarly reports whether the spans show an instance covering a record and disposing of it afterwards.
func (r reading) looksEarly(offset uint64) bool {
	return slices.ContainsFunc(r.partition.accounts[offset], func(s *span) bool {
		return s.exported && s.disposes() && slices.ContainsFunc(r.commits, func(c *span) bool {
			return c.process.identity == s.process.identity && c.offset > offset && c.began < s.ended
		})
	})
}

// looksReceiptOnly reports whether a span's instance went on after a restart that nothing shows, and never reported any work.
func (w *world) looksReceiptOnly(s *span) bool {
	p := s.process
	return p.namesake && !p.numbersSpans && !slices.ContainsFunc(w.ledger, func(work *span) bool {
		return work.exported && work.op == schema.OpProcess && work.process.identity == p.identity
	})
}

// successes picks the exported attempts that ended ok.
func successes(account []*span) []*span {
	var found []*span
	for _, s := range account {
		if s.exported && s.op == schema.OpProcess && s.outcome == schema.OK {
			found = append(found, s)
		}
	}
	return found
}

// rewinds is the offsets that one holder committed past, and later did not.
func (r reading) rewinds() schema.Ranges {
	highest := map[*process]uint64{}
	var found []schema.Range
	for _, c := range r.commits {
		who := r.passages[c.index].holder
		if c.offset < highest[who] {
			found = append(found, schema.Range{Start: c.offset, End: highest[who]})
		}
		highest[who] = max(highest[who], c.offset)
	}
	return schema.Normalize(found)
}

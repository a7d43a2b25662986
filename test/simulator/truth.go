package simulator

import (
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// truth works out the verdicts twice: with the deliveries and processes that
// there were, and with those that the spans show. Unless both readings decide
// every record, and alike, the history proves nothing about an analyzer.
func (w *world) truth() (verdicts []Verdict, decided bool) {
	actual, decided := w.verdicts(w.actualReading)
	if !decided {
		return nil, false
	}
	apparent, decided := w.verdicts(w.apparentReading)
	return actual, decided && slices.Equal(actual, apparent)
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

func (w *world) verdicts(read func(*partition) reading) (verdicts []Verdict, decided bool) {
	type judged struct {
		stream schema.Stream
		offset uint64
		fate   fate
	}
	var faults []judged
	commitsEarly := false
	for _, p := range w.partitions {
		r := read(p)
		for _, offset := range p.records {
			if f := r.fateOf(offset); f != sound {
				faults = append(faults, judged{p.stream, offset, f})
				commitsEarly = commitsEarly || f == early
			}
			if repeats := successes(p.accounts[offset]); len(repeats) > 1 {
				verdicts = append(verdicts, Verdict{schema.Duplicate, schema.Open, p.stream, offset, causeOf(offset, repeats)})
			}
		}
		for _, rewound := range r.rewinds() {
			for offset := rewound.Start; offset < rewound.End; offset++ {
				verdicts = append(verdicts, Verdict{Kind: schema.Rewind, State: schema.Open, Stream: p.stream, Offset: offset})
			}
		}
	}
	for _, f := range faults {
		v := Verdict{State: schema.Open, Stream: f.stream, Offset: f.offset}
		switch f.fate.given(commitsEarly) {
		case early:
			v.Kind = schema.EarlyCommit
		case lost:
			v.Kind = schema.Lost
		case recovered:
			v.Kind, v.State = schema.Lost, schema.Recovered
		case blind:
			v.Kind = schema.BlindSpot
		default:
			return nil, false
		}
		verdicts = append(verdicts, v)
	}
	return verdicts, true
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

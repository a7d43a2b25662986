package analyzers

import (
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// Fates says what became of some offsets of one era, attempts at their copies included.
type Fates struct {
	// Records holds the offsets that a span or the broker shows a record at, and Vacant those that the broker shows none at.
	Records, Vacant schema.Ranges
	// Succeeded holds the records with an attempt that ended ok, and Repeated those with several.
	// Work in a transaction whose end is not known is no success.
	Succeeded, Repeated schema.Ranges
	// Filtered holds the records that were disposed of with no success and no copy left waiting.
	Filtered schema.Ranges
	// DeadLettered and Deferred hold the records that wait at a copy, by its place. The zero Place is an unknown one.
	DeadLettered map[schema.Place]schema.Ranges
	Deferred     schema.Ranges
	// Letters lists the dead letters of the records that wait.
	Letters []Letter
	// Foreign holds the records with a copy or an origin in another cluster.
	Foreign schema.Ranges
}

// Letter is the dead letter of the record at Origin.
type Letter struct {
	Origin uint64
	schema.Place
	Offset uint64
}

// AddFates joins a window as Join does, and adds its offsets to f, above those that f has. It changes no verdict.
func (a *Auditor) AddFates(f *Fates, window schema.Extent, chunks []schema.Chunk) {
	s := a.era(window.Stream, window.Era)
	j, inDoubt := newJoin(s, window.Range, a.chunksOf(s, chunks), a.skew(s)), s.inDoubt()
	j.policy = a.policy(s.ID)
	var succeeded, repeated schema.Ranges
	j.sweep(func(records schema.Range, evidence []witness) {
		j.markRecords(records, evidence)
		switch {
		case slices.ContainsFunc(evidence, func(w witness) bool { return w.Op == schema.OpLogged || (w.by != nil && w.Op != schema.OpDropped) }):
			f.Records = f.Records.Append(records)
		case slices.ContainsFunc(evidence, func(w witness) bool { return w.by == nil }):
			f.Vacant = f.Vacant.Append(records)
		}
		if slices.ContainsFunc(evidence, func(w witness) bool { return w.Op.Links() && w.by.peer.Cluster != s.ID.Cluster }) {
			f.Foreign = f.Foreign.Append(records)
		}
		sure, doubtful, filtered := j.outcomes()
		// The broker or a later owner settles a doubt for part of a run.
		for times, set := range []*schema.Ranges{&succeeded, &repeated} {
			if sure > times {
				*set = set.Append(records)
			} else if sure+doubtful > times {
				for _, settled := range schema.SetOf(records).Subtract(inDoubt) {
					*set = set.Append(settled)
				}
			}
		}
		if sure+doubtful == 0 && filtered {
			f.Filtered = f.Filtered.Append(records)
		}
		for _, copied := range j.journey.copies {
			if at := copied.peer(); copied.Outcome == schema.DeadLettered && at.Cluster == s.ID.Cluster && !j.resolved.Contains(records.Start) {
				f.Letters = append(f.Letters, Letter{records.Start, schema.Place{Topic: at.Topic, Partition: at.Partition}, at.Offset})
			}
		}
	})
	f.Succeeded, f.Repeated = f.Succeeded.Union(succeeded), f.Repeated.Union(repeated)
	f.addParked(j.marks.done())
}

// outcomes sums up the attempts at the records at hand. Doubtful successes were in a transaction that got no answer.
func (j *join) outcomes() (sure, doubtful int, filtered bool) {
	for i := range j.deliveries {
		if d := &j.deliveries[i]; d.doubtful {
			doubtful += d.successes
		} else {
			sure, filtered = sure+d.successes, filtered || (d.disposal != nil && d.disposal.Outcome == schema.Filtered)
		}
	}
	for _, w := range j.journey.attempts {
		if w.linked() && w.Outcome == schema.OK {
			sure++
		}
		filtered = filtered || w.Outcome == schema.Filtered
	}
	return sure, doubtful, filtered
}

func (f *Fates) addParked(marks []*mark) {
	if f.DeadLettered == nil {
		f.DeadLettered = map[schema.Place]schema.Ranges{}
	}
	for _, m := range marks {
		var place schema.Place
		if m.Parking != nil {
			place = m.Parking.Place
		}
		if m.Kind == markParked && string(m.Cause) == schema.Deferred.String() {
			f.Deferred = append(f.Deferred, m.Ranges...)
		} else if m.Kind == markParked {
			f.DeadLettered[place] = append(f.DeadLettered[place], m.Ranges...)
		}
	}
	f.Deferred = schema.Normalize(f.Deferred)
	for place, records := range f.DeadLettered {
		f.DeadLettered[place] = schema.Normalize(records)
	}
}

package story

import (
	"slices"

	"github.com/commitaudit/commitaudit/analyzers/internal/stream"
	"github.com/commitaudit/commitaudit/analyzers/internal/sweep"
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

// Add sweeps an extent of an era, and adds its offsets above those that f has.
func (f *Fates) Add(era *stream.Era, extent schema.Extent, chunks []schema.Chunk) {
	var swept sweep.Sweep
	era.Start(&swept, extent.Range, era.Own(chunks))
	inDoubt := era.InDoubt()
	var succeeded, repeated schema.Ranges
	for run := range swept.Runs {
		records, evidence := run.Records, run.Evidence
		switch {
		case slices.ContainsFunc(evidence, func(w sweep.Entry) bool { return w.Op == schema.OpLogged || (w.By != nil && w.Op != schema.OpDropped) }):
			f.Records = f.Records.Append(records)
		case len(run.Read) > 0:
			f.Vacant = f.Vacant.Append(records)
		}
		if slices.ContainsFunc(evidence, func(w sweep.Entry) bool { return w.Op.Links() && w.By.Peer.Cluster != run.Stream.Cluster }) {
			f.Foreign = f.Foreign.Append(records)
		}
		sure, doubtful, filtered := outcomes(run)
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
		for _, copied := range run.Journey.Copies {
			if at := copied.PeerRecord(); copied.Outcome == schema.DeadLettered && at.Cluster == run.Stream.Cluster && !swept.Resolved.Contains(records.Start) {
				f.Letters = append(f.Letters, Letter{records.Start, schema.Place{Topic: at.Topic, Partition: at.Partition}, at.Offset})
			}
		}
	}
	f.Succeeded, f.Repeated = f.Succeeded.Union(succeeded), f.Repeated.Union(repeated)
	f.Deferred = f.Deferred.Union(sweep.Forwarded.Where(&swept.Marks, func(at sweep.Forwarding) bool { return at.Outcome == VerdictDeferred }))
	if f.DeadLettered == nil {
		f.DeadLettered = map[schema.Place]schema.Ranges{}
	}
	for _, m := range sweep.Forwarded.All(&swept.Marks) {
		if m.Fact.Outcome == VerdictDeadLettered {
			f.DeadLettered[m.Fact.Place] = f.DeadLettered[m.Fact.Place].Union(m.Ranges)
		}
	}
}

// outcomes sums up the attempts at the records at hand. Doubtful successes were in a transaction that got no answer.
func outcomes(run *sweep.Run) (sure, doubtful int, filtered bool) {
	for i := range run.Deliveries {
		if d := &run.Deliveries[i]; d.Doubtful {
			doubtful += d.Successes
		} else {
			sure, filtered = sure+d.Successes, filtered || (d.Disposal != nil && d.Disposal.Outcome == schema.Filtered)
		}
	}
	for _, w := range run.Journey.Attempts {
		if w.Linked() && w.Outcome == schema.OK {
			sure++
		}
		filtered = filtered || w.Outcome == schema.Filtered
	}
	return sure, doubtful, filtered
}

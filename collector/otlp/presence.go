package otlp

import (
	"cmp"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

// maxRejectedPeriods bounds Presence.Rejected in one request.
const maxRejectedPeriods = 16

// presences indexes the Presence of a batch by instance.
type presences map[schema.Instance]int

func (p *presences) add(batch *schema.Batch, seen schema.Presence) {
	index, known := (*p)[seen.Instance]
	if !known {
		if *p == nil {
			*p = presences{}
		}
		(*p)[seen.Instance] = len(batch.Presence)
		batch.Presence = append(batch.Presence, seen)
		return
	}
	presence := &batch.Presence[index]
	presence.Runs = append(presence.Runs, seen.Runs...)
	presence.Rejected = append(presence.Rejected, seen.Rejected...)
	presence.Sends = append(presence.Sends, seen.Sends...)
	presence.Closed = presence.Closed || seen.Closed
	presence.Killed, presence.Running = presence.Killed || seen.Killed, append(presence.Running, seen.Running...)
	presence.Isolation = cmp.Or(seen.Isolation, presence.Isolation)
	presence.ResetPolicy = cmp.Or(seen.ResetPolicy, presence.ResetPolicy)
}

// appendSeq extends the last run if seq is its next number, and starts a run otherwise.
// Runs are never sorted together: a restarted instance repeats its numbers at other times.
func appendSeq(runs []schema.SeqRun, seq uint64, period schema.Period) []schema.SeqRun {
	if n := len(runs); n > 0 && runs[n-1].Seqs.End == seq {
		last := &runs[n-1]
		last.Seqs.End++
		last.From, last.Until = min(last.From, period.From), max(last.Until, period.Until)
		return runs
	}
	return append(runs, schema.SeqRun{Seqs: schema.Range{Start: seq, End: seq + 1}, Period: period})
}

// coverPeriods returns a few periods that cover all the given ones, by closing the narrowest gaps.
func coverPeriods(periods []schema.Period) []schema.Period {
	slices.SortFunc(periods, func(a, b schema.Period) int { return cmp.Compare(a.From, b.From) })
	periods = closeGaps(periods, 0)
	if len(periods) > maxRejectedPeriods {
		gaps := make([]int64, len(periods)-1)
		for i := range gaps {
			gaps[i] = periods[i+1].From - periods[i].Until
		}
		slices.Sort(gaps)
		periods = closeGaps(periods, gaps[len(gaps)-maxRejectedPeriods])
	}
	return periods
}

// closeGaps joins sorted periods that are at most width apart.
func closeGaps(periods []schema.Period, width int64) []schema.Period {
	var joined []schema.Period
	for _, p := range periods {
		if last := len(joined) - 1; last >= 0 && (p.From <= joined[last].Until || p.From-joined[last].Until <= width) {
			joined[last].Until = max(joined[last].Until, p.Until)
		} else {
			joined = append(joined, p)
		}
	}
	return joined
}

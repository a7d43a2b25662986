package broker

import (
	"context"
	"time"
)

// horizon is how long before its deletion a record counts as expiring.
func horizon(retentionMs int64) time.Duration {
	return time.Duration(min(retentionMs/4, (24*time.Hour).Milliseconds())) * time.Millisecond
}

// expiry says that time retention may delete the offsets below by a time, in
// Unix nanoseconds. It is zero if there are none.
type expiry struct {
	below       uint64
	by          int64
	retentionMs int64
}

// expiryOf describes the offsets below, none of them stamped later than newestMs.
func expiryOf(below uint64, newestMs, retentionMs int64) expiry {
	return expiry{below, time.UnixMilli(newestMs + retentionMs).UnixNano(), retentionMs}
}

// updateExpiries keeps a partition's earlier verdict while it still holds, if the
// search failed or found the same offsets: their deadline does not move.
func (w *Watcher) updateExpiries(ctx context.Context, v view) {
	fresh, expiries := w.searchExpiries(ctx, v), map[partition]expiry{}
	for p := range w.partitions() {
		e, searched := fresh[p]
		earlier := w.expiries[p]
		if earlier.retentionMs == w.retentions[p.topic].ms && (!searched || e.below == earlier.below) {
			e = earlier
		}
		if start, end, known := v.bounds(p); !known || start < e.below && e.below <= end {
			expiries[p] = e
		}
	}
	w.expiries = expiries
}

// searchExpiries finds the first record that is too young to be expiring. Kafka
// deletes from the front only, so it shields everything behind it, whatever its age.
//
// A search by time passes over records that have no timestamp as if they were
// old. So nothing counts as expiring without a record that is known to be old.
func (w *Watcher) searchExpiries(ctx context.Context, v view) map[partition]expiry {
	const step = "search logs by time"
	cutoffs := map[partition]int64{}
	for p := range v.ends {
		kept, known := w.retentions[p.topic]
		cutoff := time.Unix(0, v.at).Add(horizon(kept.ms)).UnixMilli() - kept.ms
		if start, end, ok := v.bounds(p); ok && start < end && known && kept.ms >= 0 && cutoff > 0 {
			cutoffs[p] = cutoff
		}
	}

	expiries, suspects := map[partition]expiry{}, map[partition]bool{}
	young := w.kafka.listOffsets(ctx, step, cutoffs)
	for p, first := range young {
		if first.found && first.offset <= v.starts[p].offset {
			expiries[p] = expiry{}
		} else {
			suspects[p] = true
		}
	}
	allOld := map[partition]bool{}
	for p, stamped := range w.kafka.listOffsets(ctx, step, all(suspects, 0)) {
		switch {
		case !stamped.found || stamped.ms >= cutoffs[p]:
			expiries[p] = expiry{}
		case young[p].found:
			expiries[p] = expiryOf(min(young[p].offset, v.ends[p].offset), cutoffs[p], w.retentions[p.topic].ms)
		default:
			allOld[p] = true
		}
	}

	// Records after the newest one either share its age or have no timestamp. The last one tells which.
	newest := w.kafka.listOffsets(ctx, step, all(allOld, newestRecord))
	lasts := map[position]bool{}
	for p, record := range newest {
		end := v.ends[p].offset
		if !record.found || record.ms >= cutoffs[p] {
			delete(newest, p)
		} else if record.offset+1 < end {
			lasts[position{p, end - 1}] = true
		}
	}
	w.atEnds.update(ctx, w.kafka, v, lasts)
	for p, record := range newest {
		end := v.ends[p].offset
		below, newestMs := min(record.offset+1, end), record.ms
		if last := w.atEnds[position{p, end - 1}]; 0 < last.lastMs && last.lastMs < cutoffs[p] {
			below, newestMs = end, max(newestMs, last.lastMs)
		}
		expiries[p] = expiryOf(below, newestMs, w.retentions[p.topic].ms)
	}
	return expiries
}

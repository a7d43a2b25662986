package broker

import (
	"context"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// edge is where the records of at least some age end. Kafka deletes from the front
// only, so the first younger record shields all that follow it, whatever their age.
type edge struct {
	below uint64
	// shield is that record, if there was one, when the log had these bounds.
	shield     listed
	start, end uint64
	wanted     bool
}

// stale reports whether a search could find anything new.
func (e *edge) stale(log *partitionLog, cutoff int64) bool {
	if e.shield.found {
		// A shield that was written after the log end was read left the edge at that end.
		return e.shield.ms < cutoff || e.shield.offset < log.start || (e.end < e.shield.offset && e.end < log.end)
	}
	return log.start < log.end && (e.start != log.start || e.end != log.end)
}

// ages lists the ages that a stream's samples follow, the topic's retention first.
func (w *Watcher) ages(key schema.Stream) []time.Duration {
	var ages []time.Duration
	if settings := w.topics[key.Topic].settings; settings != nil && settings.Retention >= 0 {
		ages = append(ages, settings.Retention)
	}
	if w.cfg.Ages != nil {
		for _, age := range w.cfg.Ages(key) {
			if age > 0 && !slices.Contains(ages, age) {
				ages = append(ages, age)
			}
		}
	}
	return ages
}

func nearAge(age time.Duration) time.Duration { return age - schema.Horizon(age) }

func (l *partitionLog) edge(age time.Duration) *edge {
	if l.edges == nil {
		l.edges = map[time.Duration]*edge{}
	}
	if l.edges[age] == nil {
		l.edges[age] = &edge{}
	}
	return l.edges[age]
}

func (l *partitionLog) boundary(age time.Duration) schema.AgeBoundary {
	past := l.edge(age).below
	return schema.AgeBoundary{Age: age, PastBelow: past, NearBelow: max(past, l.edge(nearAge(age)).below)}
}

// updateEdges searches the logs in rounds, since a request can name a partition only once.
func (w *Watcher) updateEdges(ctx context.Context, at int64) {
	for key, s := range w.streams {
		if log := w.logs[partitionOf(key)]; s.exists {
			for _, age := range w.ages(key) {
				log.edge(age).wanted, log.edge(nearAge(age)).wanted = true, true
			}
		}
	}
	var rounds []map[partition]search
	for p, log := range w.logs {
		round := 0
		for age, e := range log.edges {
			// The earliest timestamp that is younger than age.
			cutoff := time.Unix(0, at).Add(-age).UnixMilli() + 1
			if !e.wanted {
				delete(log.edges, age)
				continue
			}
			e.wanted = false
			if log.current && cutoff > 0 && e.stale(log, cutoff) {
				if round == len(rounds) {
					rounds = append(rounds, map[partition]search{})
				}
				rounds[round][p] = search{e, cutoff}
				round++
			}
		}
	}
	for _, round := range rounds {
		w.search(ctx, round)
	}
}

type search struct {
	*edge
	cutoff int64
}

// search passes over records without a timestamp as if they were old. So an edge
// moves only in a log that holds, or held, a record that is known to be old.
func (w *Watcher) search(ctx context.Context, searches map[partition]search) {
	cutoffs, unproven := map[partition]int64{}, map[partition]bool{}
	for p, s := range searches {
		cutoffs[p] = s.cutoff
	}
	shields := w.kafka.listOffsets(ctx, searchByTime, readUncommitted, cutoffs)
	for p, shield := range shields {
		if start := w.logs[p].start; searches[p].below <= start && (!shield.found || shield.offset > start) {
			unproven[p] = true
		}
	}
	firsts := w.kafka.listOffsets(ctx, searchByTime, readUncommitted, all(unproven, firstStamped))
	for p, shield := range shields {
		s, log := searches[p], w.logs[p]
		first, answered := firsts[p]
		if unproven[p] && !answered {
			continue
		}
		s.shield, s.start, s.end = shield, log.start, log.end
		below := log.end
		if shield.found {
			below = min(shield.offset, log.end)
		}
		if below > log.start && (!unproven[p] || first.found && first.ms < s.cutoff) {
			s.below = max(s.below, below)
		}
	}
}

package main

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/dashboards"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/grafanasql"
)

// question is asked of commitaudit. The peer is asked the nearest that its table can answer.
type question struct {
	name string
	ours func(context.Context, *side) error
	peer string
}

const (
	inGroup = " WHERE consumer_group = '" + group + "'"

	peerRecords = "SELECT Timestamp, Duration, TraceId, instance FROM " + peerSpans + inGroup +
		" AND topic = '" + topic + "' AND partition = 0 AND position BETWEEN 100 AND 109"
	peerTimeline = "SELECT toStartOfInterval(Timestamp, INTERVAL 10 SECOND) AS step, max(position), avg(Duration) FROM " + peerSpans + inGroup + " GROUP BY step"
	// peerPositions stands in for the panels on lag, windows and health, of which the peer knows no more than this.
	peerPositions = "SELECT consumer_group, topic, partition, max(position), max(Timestamp) FROM " + peerSpans + " GROUP BY ALL"
)

func questions() []question {
	all := []question{
		{"`findings`", printing("duplicate", "findings"), peerDuplicates},
		{"`trace`", printing("worker-0", "trace", group, topic, "0", "100"), peerRecords},
	}
	view := grafanasql.View{From: firstSpan, To: time.Now(), Interval: time.Minute, Variables: map[string]string{
		"cluster": schema.DefaultCluster, "group": group, "topic": topic, "partition": "0", "first": "100", "last": "109",
	}}
	for _, panel := range dashboards.Queries() {
		q := question{name: panel.Board + ": " + panel.Title, peer: peerPositions, ours: func(ctx context.Context, s *side) error {
			query, err := view.Expand(panel.SQL)
			if err != nil {
				return err
			}
			return s.store.Query(ctx, query, func([]string) {}, func([]any) error { return nil })
		}}
		switch {
		case strings.Contains(panel.SQL, "_between("):
			q.peer = peerRecords
		case strings.Contains(panel.SQL, "findings"):
			q.peer = peerDuplicates
		case strings.Contains(panel.SQL, "progress"):
			q.peer = peerTimeline
		}
		all = append(all, q)
	}
	return all
}

// printing runs a command, whose start is part of the time.
func printing(word string, args ...string) func(context.Context, *side) error {
	return func(ctx context.Context, s *side) error {
		var out strings.Builder
		_, err := s.db.execute(ctx, &out, args...)
		if err == nil && !strings.Contains(out.String(), word) {
			err = fmt.Errorf("%s did not print %q: %s", args[0], word, &out)
		}
		return err
	}
}

// queries asks both sides about the same records.
func queries(ctx context.Context, r *rig) (results []result, err error) {
	all, records := questions(), 10*r.records
	ours, err := timeHistories(ctx, r, (*rig).startOurs, records, all)
	peer := [][]float64{make([]float64, len(all))}
	if err == nil && r.peer {
		peer, err = timeHistories(ctx, r, (*rig).startPeer, records, all)
	}
	for i := 0; i < len(all) && err == nil; i++ {
		results = append(results, lower(fmt.Sprintf("%s over %s records, ms", all[i].name, figure(float64(records))), ours[0][i], peer[0][i], 10))
	}
	return results, err
}

// history asks commitaudit alone, about 10 and 100 million records at the default scale.
func history(ctx context.Context, r *rig) (results []result, err error) {
	all := questions()
	times, err := timeHistories(ctx, r, (*rig).startOurs, r.records, all, 10, 10)
	for i := 0; i < len(all) && err == nil; i++ {
		measure := fmt.Sprintf("%s over %s records against a tenth, ms", all[i].name, figure(100*float64(r.records)))
		results = append(results, growth(measure, times[2][i], times[1][i], 2))
	}
	return results, err
}

// timeHistories loads a side and times its answers, and does so again after each multiplying of its history.
func timeHistories(ctx context.Context, r *rig, start starter, records int, all []question, factors ...int) (times [][]float64, err error) {
	s, err := start(r, ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	planted := faults{}
	if err := (transport{}).send(ctx, s, agentRequests(steady.polls(records, planted), 500, 0), spansInFlight/500); err != nil {
		return nil, err
	}
	if err := s.awaitFaults(ctx, planted); err != nil {
		return nil, err
	}
	s.stop()
	times, err = make([][]float64, len(factors)+1), s.db.settle(ctx)
	for i := 0; i < len(times) && err == nil; i++ {
		if times[i], err = timeAnswers(ctx, s, all); err == nil && i < len(factors) {
			err = s.db.multiply(ctx, factors[i])
		}
	}
	return times, err
}

func timeAnswers(ctx context.Context, s *side, all []question) (times []float64, err error) {
	best := map[string]float64{}
	for _, q := range all {
		key, ask := q.name, func() error { return q.ours(ctx, s) }
		if s.store == nil {
			key, ask = q.peer, func() error { return s.db.conn.Exec(s.peerContext(ctx), q.peer+" FORMAT Null") }
		}
		if best[key] == 0 {
			best[key], err = bestOfThree(func() (milliseconds float64, err error) {
				began := time.Now()
				err = ask()
				return 1000 * time.Since(began).Seconds(), err
			})
			if err != nil {
				return nil, fmt.Errorf("%s: %w", q.name, err)
			}
		}
		times = append(times, best[key])
	}
	return times, nil
}

func bestOfThree(measure func() (float64, error)) (least float64, err error) {
	least = math.Inf(1)
	for i := 0; i < 3 && err == nil; i++ {
		var cost float64
		cost, err = measure()
		least = min(least, cost)
	}
	return least, err
}

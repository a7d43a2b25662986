package main

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"
)

// question is asked of commitaudit, and of the peer's table.
type question struct {
	name string
	ours func(context.Context, *side) error
	peer func(context.Context, *side) error
}

func questions() []question {
	return []question{
		{"`findings`", printing("duplicate", "findings"), askForFaults},
		{"`trace`", printing("worker-0", "trace", group, topic, "0", "100"), askPeer(
			"SELECT Timestamp, Duration, TraceId, instance FROM " + peerSpans +
				" WHERE consumer_group = '" + group + "' AND topic = '" + topic + "' AND partition = 0 AND position = 100")},
	}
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

func askForFaults(ctx context.Context, s *side) error {
	_, err := s.peerFaults(ctx, false)
	return err
}

func askPeer(query string) func(context.Context, *side) error {
	return func(ctx context.Context, s *side) error { return s.db.conn.Exec(s.peerContext(ctx), query) }
}

// queries asks both sides at the given scale, and commitaudit again with ten times the history.
func queries(ctx context.Context, r *rig) (results []result, err error) {
	all := questions()
	peer := make([]float64, len(all))
	small, err := timeAnswers(ctx, r, (*rig).startOurs, r.records, all)
	if err != nil {
		return nil, err
	}
	large, err := timeAnswers(ctx, r, (*rig).startOurs, 10*r.records, all)
	if err == nil && r.peer {
		peer, err = timeAnswers(ctx, r, (*rig).startPeer, r.records, all)
	}
	if err != nil {
		return nil, err
	}
	for i, q := range all {
		results = append(results,
			lower(fmt.Sprintf("%s over %s records, ms", q.name, figure(float64(r.records))), small[i], peer[i], 10),
			growth(q.name+" over ten times as many, ms", large[i], small[i], 2))
	}
	return results, nil
}

// timeAnswers gives the best of three times for each question, in milliseconds.
func timeAnswers(ctx context.Context, r *rig, start starter, records int, all []question) (times []float64, err error) {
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
	if err := s.db.settle(ctx); err != nil {
		return nil, err
	}
	for _, q := range all {
		ask, best := q.ours, math.Inf(1)
		if s.store == nil {
			ask = q.peer
		}
		for range 3 {
			began := time.Now()
			if err := ask(ctx, s); err != nil {
				return nil, fmt.Errorf("%s: %w", q.name, err)
			}
			best = min(best, 1000*time.Since(began).Seconds())
		}
		times = append(times, best)
	}
	return times, nil
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	days               = 30
	partitionsPerGroup = 25
)

// day30 measures a round of evidence on every group-partition, until it has been judged and checkpointed.
// The days are simulated: between the measurements, the store gets a copy of every stream's first row
// on each of 29 earlier days. The analyzers' own tests show that their state does not grow.
func day30(ctx context.Context, r *rig) ([]result, error) {
	s, err := r.startOurs(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	// The default scale has 50,000 group-partitions.
	agents := make([]*agent, r.records/20/partitionsPerGroup)
	for i := range agents {
		agents[i] = newAgent(fmt.Sprint("group-", i), 0)
	}
	var offset uint64
	round := func() [][]byte {
		var requests [][]byte
		for _, a := range agents {
			for partition := range int32(partitionsPerGroup) {
				a.process(partition, offset)
				a.commit(partition, offset)
			}
			requests = append(requests, a.request())
		}
		offset++
		return requests
	}
	send := func(requests [][]byte) error {
		return transport{}.send(ctx, s, slices.Values(requests), spansInFlight/(2*partitionsPerGroup))
	}
	planted := faults{}
	// measure ends a round with a fault, and waits for a checkpoint that is later than that.
	measure := func() (float64, error) {
		requests := round()
		agents[0].process(0, offset-1)
		planted.add(schema.Duplicate, 0, offset-1)
		before := s.cpu() + r.clickhouse.cpu()
		err := send(append(requests, agents[0].request()))
		if err == nil {
			err = s.awaitCheckpoint(ctx)
		}
		if err != nil {
			return 0, err
		}
		spent := s.cpu() + r.clickhouse.cpu() - before
		return spent.Seconds(), cmp.Or(s.awaitFaults(ctx, planted), s.db.settle(ctx))
	}

	first, err := bestOfThree(measure)
	if err == nil {
		err = r.conn.Exec(ctx, fmt.Sprintf(`INSERT INTO %s.evidence SELECT * EXCEPT (day) REPLACE (arrived - toIntervalDay(day) AS arrived)
			FROM (SELECT *, arrayJoin(range(1, %d)) AS day FROM %[1]s.evidence WHERE kind = 'events' AND low = 0)`, s.db.name, days))
	}
	if err != nil {
		return nil, err
	}
	last, err := bestOfThree(measure)
	return []result{
		growth(fmt.Sprintf("A round on %s group-partitions, day 30 against day 1, CPU-seconds", figure(float64(len(agents)*partitionsPerGroup))), last, first, 1.25),
		limit("Peak memory of `serve`, MB", s.peakMB(), 0),
	}, err
}

func (s *side) awaitCheckpoint(ctx context.Context) error {
	stored, err := s.store.Now(ctx)
	if err != nil {
		return err
	}
	return s.await(ctx, 500*time.Millisecond, func() error {
		cursor, err := s.store.Cursor(ctx)
		if err == nil && !cursor.At.After(stored) {
			err = fmt.Errorf("the analysis has reached only %v", cursor.At)
		}
		return err
	})
}

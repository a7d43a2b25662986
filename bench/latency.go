package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/commitaudit/commitaudit/internal/store"
)

const (
	// The rates are in spans a second, and steadyRequest in spans.
	loadRate      = 100_000
	trickleRate   = 10_000
	steadyRequest = 500
	probeEvery    = 50 * time.Millisecond
	probeGroup    = "probe"
)

func sendSteadily(ctx context.Context, to *side, load [][]byte, rate time.Duration) error {
	began := time.Now()
	return transport{}.send(ctx, to, func(yield func([]byte) bool) {
		for i, request := range load {
			time.Sleep(time.Until(began.Add(time.Duration(i) * steadyRequest * time.Second / rate)))
			if !yield(request) {
				return
			}
		}
	}, 4*spansInFlight/steadyRequest)
}

// trickle measures a low rate, at which the cost is that of the inserts and passes, and hardly of their spans.
func trickle(ctx context.Context, r *rig) ([]result, error) {
	planted := faults{}
	load := slices.Collect(agentRequests(steady.polls(r.records/5, planted), steadyRequest, 0))
	s, err := r.startOurs(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	began, before := time.Now(), s.cpu()+r.clickhouse.cpu()
	if err := sendSteadily(ctx, s, load, trickleRate); err != nil {
		return nil, err
	}
	cores := (s.cpu() + r.clickhouse.cpu() - before).Seconds() / time.Since(began).Seconds()
	return []result{limit(fmt.Sprintf("Cores busy at %s spans a second", figure(trickleRate)), cores, 0)}, s.awaitFaults(ctx, planted)
}

// latency sends a steady load, and beside it probes: each a duplicate on a partition of its own.
// A probe's time runs from before its request until a query shows its finding.
func latency(ctx context.Context, r *rig) ([]result, error) {
	load := slices.Collect(agentRequests(steady.polls(r.records, faults{}), steadyRequest, 0))
	s, err := r.startOurs(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()

	began := time.Now()
	probes := max(int(time.Duration(r.records)*time.Second/loadRate/probeEvery), 1)
	due := func(probe int) time.Time { return began.Add(time.Duration(probe) * probeEvery) }
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return sendSteadily(ctx, s, load, loadRate) })
	running.Go(func() error {
		prober := newAgent(probeGroup, 0)
		for probe := range probes {
			prober.process(int32(probe), 0)
			prober.process(int32(probe), 0)
			request := prober.request()
			time.Sleep(time.Until(due(probe)))
			running.Go(func() error { return transport{}.post(ctx, s, request) })
		}
		return nil
	})
	var waits []float64
	seen := map[int32]bool{}
	running.Go(func() error {
		return s.await(ctx, probeEvery, func() error {
			findings, err := s.store.Findings(ctx, store.Filter{Groups: []string{probeGroup}})
			for _, f := range findings {
				if !seen[f.Partition] {
					seen[f.Partition], waits = true, append(waits, time.Since(due(int(f.Partition))).Seconds())
				}
			}
			if err == nil && len(seen) < probes {
				err = fmt.Errorf("%d of %d probes were found", len(seen), probes)
			}
			return err
		})
	})
	if err := running.Wait(); err != nil {
		return nil, err
	}
	slices.Sort(waits)
	return []result{
		limit(fmt.Sprintf("From evidence to finding at %s spans a second, p99 of %d, s", figure(loadRate), probes), waits[probes*99/100], 2),
		limit("The median, s", waits[probes/2], 0),
	}, nil
}

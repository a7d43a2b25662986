package main

import (
	"cmp"
	"context"
	"log"
	"slices"
	"time"
)

// ingest is a load that both sides take in, until they have found its faults.
type ingest struct {
	name string
	shape
	transport
	// perRequest is the spans in a request, if not 500. Each record's span has so many unrelated ones beside it.
	perRequest, unrelated int
	// exporter gives commitaudit the evidence of its own exporter, for ten times the records. The peer still gets a span for each.
	exporter bool
	// long doubles the records.
	long bool
	// speed and disk are the targets as ratios, and bytes and megabytes as limits.
	speed, disk, bytes, megabytes float64
}

func ingestScenarios() (all []scenario) {
	loads := []ingest{
		{name: "agent", shape: steady, long: true, speed: 10, disk: 3, megabytes: 200},
		{name: "grpc", shape: steady, transport: transport{grpc: true}, speed: 4},
		{name: "gzip", shape: steady, transport: transport{gzip: true}, speed: 4},
		{name: "small-requests", shape: steady, perRequest: 10, speed: 4},
		{name: "unrelated", shape: steady, unrelated: 9, speed: 4},
		{name: "json", shape: steady, transport: transport{json: true}, speed: 2},
		{name: "exporter", shape: steady, exporter: true, long: true, speed: 100, bytes: 4},
	}
	// The hostile shapes are held to the target of the other variations.
	for _, hostile := range []ingest{
		{name: "pool", shape: shape{partitions: 32, pollSize: 125, pool: true}},
		{name: "compacted", shape: shape{partitions: 32, pollSize: 125, compacted: true}},
		{name: "hot-partition", shape: shape{partitions: 32, pollSize: 125, hot: true}},
		{name: "idle-partitions", shape: shape{partitions: 10_000, pollSize: 10}},
		{name: "replay", shape: shape{partitions: 1, pollSize: 125, replay: true}, long: true},
		{name: "early-commits", shape: shape{partitions: 32, pollSize: 125, commitFirst: true}},
	} {
		hostile.speed = 4
		own := hostile
		own.name, own.exporter = hostile.name+"-exporter", true
		loads = append(loads, hostile, own)
	}
	for _, load := range loads {
		all = append(all, scenario{load.name, load.run})
	}
	return all
}

// input is a load as it goes on the wire. It is made beforehand, so that the sender takes little of the machine.
type input struct {
	requests [][]byte
	planted  faults
	// units counts the records, and any unrelated spans.
	units int
}

// intake is what a side spent on an input.
type intake struct{ perCPUSecond, clickhouseShare, bytesEach, megabytes float64 }

// peerLoad is what the peer gets of an ingest. It takes in each only once.
type peerLoad struct {
	shape
	transport
	perRequest, unrelated, units int
}

func (in ingest) run(ctx context.Context, r *rig) ([]result, error) {
	in.perRequest = cmp.Or(in.perRequest, 500)
	spans := input{planted: faults{}, units: r.records}
	if in.long {
		spans.units *= 2
	}
	same := peerLoad{in.shape, in.transport, in.perRequest, in.unrelated, spans.units}
	peer, measured := r.peerIntakes[same]
	if (r.peer && !measured) || !in.exporter {
		for request := range agentRequests(in.polls(spans.units/(1+in.unrelated), spans.planted), in.perRequest, in.unrelated) {
			encoded, err := in.encode(request)
			if err != nil {
				return nil, err
			}
			spans.requests = append(spans.requests, encoded)
		}
	}
	own, unit := spans, "span"
	var err error
	if in.exporter {
		own, unit = input{planted: faults{}, units: 10 * spans.units}, "record"
		if own.requests, err = exporterRequests(ctx, in.polls(own.units, own.planted)); err != nil {
			return nil, err
		}
	}
	ours, err := in.measure(ctx, r, (*rig).startOurs, own)
	if err == nil && r.peer && !measured {
		peer, err = in.measure(ctx, r, (*rig).startPeer, spans)
		r.peerIntakes[same] = peer
	}
	size := lower("Bytes on disk a "+unit, ours.bytesEach, peer.bytesEach, in.disk)
	if in.bytes > 0 {
		size = limit(size.measure, ours.bytesEach, in.bytes)
	}
	return []result{
		higher("Taken in per CPU-second, "+unit+"s", ours.perCPUSecond, peer.perCPUSecond, in.speed),
		limit("ClickHouse's share of the CPU, %", 100*ours.clickhouseShare, 0),
		size,
		limit("Peak memory of `serve`, MB", ours.megabytes, in.megabytes),
	}, err
}

func (in ingest) measure(ctx context.Context, r *rig, start starter, load input) (intake, error) {
	s, err := start(r, ctx)
	if err != nil {
		return intake{}, err
	}
	defer s.close()
	began, receiver, clickhouse := time.Now(), s.cpu(), r.clickhouse.cpu()
	if err := in.send(ctx, s, slices.Values(load.requests), spansInFlight/in.perRequest); err != nil {
		return intake{}, err
	}
	if err := s.awaitFaults(ctx, load.planted); err != nil {
		return intake{}, err
	}
	if err := s.db.settle(ctx); err != nil {
		return intake{}, err
	}
	receiver, clickhouse = s.cpu()-receiver, r.clickhouse.cpu()-clickhouse
	total, units := (receiver + clickhouse).Seconds(), float64(load.units)
	spent := intake{perCPUSecond: units / total, clickhouseShare: clickhouse.Seconds() / total, megabytes: s.peakMB()}
	log.Printf("%s used %.2f CPU-seconds and %.0f MB, and ClickHouse %.2f, in %.1f s",
		s.cmd.Args[0][len(r.dir)+1:], receiver.Seconds(), spent.megabytes, clickhouse.Seconds(), time.Since(began).Seconds())
	// Stopping writes the last checkpoint.
	s.stop()
	disk, err := s.db.disk(ctx)
	spent.bytesEach = float64(disk) / units
	return spent, err
}

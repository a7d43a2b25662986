package main

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	group     = "order-service"
	topic     = "orders.v1"
	instances = 8
	// faultEvery is the number of records from one planted duplicate to the next.
	faultEvery = 25_000
)

// shape is how a group consumes. Partition p belongs to instance p modulo instances.
type shape struct {
	partitions, pollSize int
	// pool finishes each poll's records in any order.
	pool bool
	// compacted has no record at every second offset.
	compacted bool
	// hot sends nine polls in ten to partition 0.
	hot bool
	// replay goes back to the start halfway through.
	replay      bool
	commitFirst bool
}

var steady = shape{partitions: 32, pollSize: 125}

// poll is some records of one partition, and what their consumer did with them.
type poll struct {
	partition       int32
	delivered, done []uint64
	commitFirst     bool
}

func (p poll) instance() int { return int(p.partition) % instances }
func (p poll) last() uint64  { return p.delivered[len(p.delivered)-1] }

// polls plays at least so many records, always the same ones, and notes its faults in planted.
// The last record of all is one of them, so that finding it shows that the analysis has caught up.
func (s shape) polls(records int, planted faults) iter.Seq[poll] {
	return func(yield func(poll) bool) {
		random := rand.New(rand.NewPCG(1, 1))
		next, reached := make([]uint64, s.partitions), make([]uint64, s.partitions)
		count := (records + s.pollSize - 1) / s.pollSize
		for i := range count {
			p := poll{partition: int32(i % s.partitions), commitFirst: s.commitFirst}
			if s.hot && random.IntN(10) > 0 {
				p.partition = 0
			}
			if s.replay && i == count/2 {
				copy(reached, next)
				clear(next)
			}
			for range s.pollSize {
				offset := next[p.partition]
				next[p.partition]++
				if s.compacted {
					next[p.partition]++
				}
				p.delivered = append(p.delivered, offset)
				if offset < reached[p.partition] {
					planted.add(schema.Duplicate, p.partition, offset)
				}
			}
			p.done = slices.Clone(p.delivered)
			if s.pool {
				random.Shuffle(len(p.done), func(a, b int) { p.done[a], p.done[b] = p.done[b], p.done[a] })
			}
			if (i+1)*s.pollSize%faultEvery < s.pollSize || i == count-1 {
				p.done = append(p.done, p.last())
				planted.add(schema.Duplicate, p.partition, p.last())
			}
			if s.commitFirst {
				planted.add(schema.EarlyCommit, p.partition, p.delivered...)
			}
			if !yield(p) {
				return
			}
		}
	}
}

// faults holds the offsets of each kind of fault, by partition.
type faults map[schema.Kind]map[int32]schema.Ranges

func (f faults) add(kind schema.Kind, partition int32, offsets ...uint64) {
	for _, offset := range offsets {
		f.addRange(kind, partition, schema.Range{Start: offset, End: offset + 1})
	}
}

func (f faults) addRange(kind schema.Kind, partition int32, r schema.Range) {
	if f[kind] == nil {
		f[kind] = map[int32]schema.Ranges{}
	}
	if ranges := f[kind][partition]; len(ranges) > 0 && ranges[len(ranges)-1].End == r.Start {
		ranges[len(ranges)-1].End = r.End
	} else {
		f[kind][partition] = append(ranges, r)
	}
}

func faultsOf(findings []schema.Finding) faults {
	found := faults{}
	for _, finding := range findings {
		// A replay's commits go back, which only some evidence shows.
		if finding.Kind == schema.Rewind {
			continue
		}
		for _, r := range finding.Ranges {
			found.addRange(finding.Kind, finding.Partition, r)
		}
	}
	return found
}

// match fails if a planted fault is missing, or if there is any other.
func (f faults) match(planted faults) error {
	for _, either := range []faults{planted, f} {
		for kind, partitions := range either {
			for partition := range partitions {
				got, want := schema.Normalize(slices.Clone(f[kind][partition])), schema.Normalize(slices.Clone(planted[kind][partition]))
				if !slices.Equal(got, want) {
					return fmt.Errorf("%s on partition %d: found [%.200s], planted [%.200s]", kind, partition, got, want)
				}
			}
		}
	}
	return nil
}

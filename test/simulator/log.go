package simulator

import (
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

// partition is the broker's side of a stream.
type partition struct {
	stream schema.Stream
	// records holds the offsets that a consumer can be handed, ascending.
	records []uint64
	// accounts holds each record's polls and attempts, in the order they began.
	accounts map[uint64][]*span
	// commits holds those that the broker took, exported or not.
	commits        []*span
	end, committed uint64
	holey          bool
	owner          *tenure
	deliveries     int
	// messages is set in a history with detours, where a copy is due a delay after it is written.
	messages map[uint64]*message
	delay    time.Duration
}

func (w *world) createPartition(number int) *partition {
	var start uint64
	switch w.IntN(3) {
	case 0:
		w.note("offsets from zero")
	case 1:
		w.note("offsets from anywhere")
		start = 1 + w.Uint64N(1<<w.between(4, 44))
	default:
		// Just below a power of two, so that the records straddle it.
		w.note("offsets near 2^62")
		start = 1<<62 - w.Uint64N(40)
	}
	return &partition{
		stream:   schema.Stream{Cluster: schema.DefaultCluster, Group: w.group, Topic: topic, Partition: int32(number)},
		accounts: map[uint64][]*span{}, end: start, committed: start, holey: w.chance(35),
	}
}

func (w *world) produce(p *partition, count int) {
	for range count {
		p.records = append(p.records, p.end)
		p.end++
		if p.holey && w.chance(20) {
			w.note("holes in the log")
			p.end += uint64(w.between(1, 4))
		}
	}
}

// from returns the records at or after an offset.
func (p *partition) from(offset uint64) []uint64 {
	i, _ := slices.BinarySearch(p.records, offset)
	return p.records[i:]
}

// pastHole moves an offset on to the next record, or to the end of the log.
func (p *partition) pastHole(offset uint64) uint64 {
	if rest := p.from(offset); len(rest) > 0 {
		return rest[0]
	}
	return p.end
}

// after is the offset that follows some records.
func after(records []uint64) uint64 { return records[len(records)-1] + 1 }

func rangesOf(offsets []uint64) schema.Ranges {
	var set schema.Ranges
	for _, offset := range offsets {
		set = set.Append(schema.Range{Start: offset, End: offset + 1})
	}
	return set
}

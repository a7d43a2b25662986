package simulator

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// Request is one OTLP export request.
type Request struct {
	seed  uint64
	group string
	spans []*span
}

// Requests returns the exported spans as a collector might get them. With seed
// 0 each instance sends its spans in order, in small requests that interleave by
// true time. Any other seed disorders them, from mildly to wholly, in requests
// of any size and of mixed instances, and sends some of them again.
func (h History) Requests(arrivalSeed uint64) []Request {
	d := dice{rand.New(rand.NewPCG(h.Seed, arrivalSeed))}
	spans := slices.DeleteFunc(slices.Clone(h.ledger), func(s *span) bool { return !s.exported || s.carried })
	slices.SortFunc(spans, func(a, b *span) int { return cmp.Compare(a.reported, b.reported) })

	var batches [][]*span
	if arrivalSeed == 0 {
		batches = batchByProcess(d, spans, 8)
	} else {
		batches = disorder(d, spans)
	}
	requests := make([]Request, len(batches))
	for i, batch := range batches {
		requests[i] = Request{h.Seed, h.Group, batch}
	}
	return requests
}

func disorder(d dice, spans []*span) [][]*span {
	largest := pick(d, 3, 10, 40, 200)
	var batches [][]*span
	if d.chance(50) {
		batches = batchByProcess(d, spans, largest)
	} else {
		displace(d, spans, pick(d, 3, 20, len(spans)))
		batches = batch(d, spans, largest)
	}
	var rebatched []*span
	for _, original := range slices.Clone(batches) {
		switch d.IntN(12) {
		case 0:
			batches = slices.Insert(batches, d.IntN(len(batches)+1), original)
		case 1:
			rebatched = append(rebatched, original...)
		}
	}
	for _, resent := range batch(d, rebatched, largest) {
		batches = slices.Insert(batches, d.IntN(len(batches)+1), resent)
	}
	displace(d, batches, pick(d, 1, 4, len(batches)))
	if d.chance(15) {
		slices.Reverse(batches)
	}
	return batches
}

// displace swaps each item with one at most reach places on. A reach of the whole length is a fair shuffle.
func displace[T any](d dice, items []T, reach int) {
	for i := range items {
		j := d.between(i, min(i+reach, len(items)-1))
		items[i], items[j] = items[j], items[i]
	}
}

func batch(d dice, spans []*span, largest int) [][]*span {
	var batches [][]*span
	for len(spans) > 0 {
		n := min(d.between(1, largest), len(spans))
		batches, spans = append(batches, spans[:n]), spans[n:]
	}
	return batches
}

// batchByProcess sends each batch when its last span ends.
func batchByProcess(d dice, spans []*span, largest int) [][]*span {
	var batches [][]*span
	for _, own := range byProcess(spans) {
		batches = append(batches, batch(d, own, largest)...)
	}
	slices.SortFunc(batches, func(a, b []*span) int { return cmp.Compare(a[len(a)-1].reported, b[len(b)-1].reported) })
	return batches
}

// byProcess groups spans and keeps their order.
func byProcess(spans []*span) [][]*span {
	var groups [][]*span
	for _, s := range spans {
		i := slices.IndexFunc(groups, func(group []*span) bool { return group[0].process == s.process })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], s)
	}
	return groups
}

package otlp

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/commitaudit/commitaudit/schema"
)

// maxLinks is how many links schema.Link can make of one attempt.
const maxLinks = 3

// ties are the records that an attempt names besides its own. Their clusters and groups may still be empty.
type ties struct {
	origin, copied schema.Record
	// problem is why one of them was dropped.
	problem error
}

func (s *span) ties(oneRecord bool) *ties {
	if !oneRecord {
		return &ties{problem: errors.New("an origin or a copy needs a span that names one record")}
	}
	var t ties
	var badOrigin, badCopy error
	if s.present&originFields != 0 {
		t.origin, badOrigin = s.record(fieldOriginCluster, fieldOriginGroup, fieldOriginTopic, fieldOriginPartition, fieldOriginOffset)
	}
	if s.present&copyFields != 0 {
		t.copied, badCopy = s.record(fieldCopyCluster, fieldGroup, fieldCopyTopic, fieldCopyPartition, fieldCopyOffset)
	}
	t.problem = cmp.Or(badOrigin, badCopy)
	return &t
}

// record is none if it fails.
func (s *span) record(cluster, group, topic, partition, offset field) (schema.Record, error) {
	var names [3]string
	for i, f := range [...]field{cluster, group, topic} {
		var buffer [64]byte
		name, err := s.appendName(buffer[:0], f)
		if err != nil {
			return schema.Record{}, err
		}
		names[i] = string(name)
	}
	if names[2] == "" {
		return schema.Record{}, missing(topic)
	}
	p, badPartition := s.natural(partition, math.MaxInt32)
	n, badOffset := s.natural(offset, math.MaxInt64)
	if err := cmp.Or(badPartition, badOffset); err != nil {
		return schema.Record{}, err
	}
	return schema.Record{Stream: schema.Stream{Cluster: names[0], Group: names[1], Topic: names[2], Partition: int32(p)}, Offset: n}, nil
}

type linkKey struct {
	chunkKey
	peer schema.Stream
}

// addLinks adds the links of an accepted statement's only event.
func (b *builder) addLinks(st *statement, attempt *schema.Event) {
	t, own, instance := st.ties, b.batch.Chunks[st.chunk].Stream, b.batch.Chunks[st.chunk].Instance
	if t.problem != nil {
		b.tally.Unlinked++
		if b.tally.Unlinked == 1 {
			b.tally.FirstUnlinked = fmt.Sprintf("span %x was kept without its link: %v", attempt.SpanID, t.problem)
		}
	}
	for _, r := range [...]*schema.Record{&t.origin, &t.copied} {
		if r.Topic != "" {
			r.Cluster, r.Group = cmp.Or(r.Cluster, own.Cluster), cmp.Or(r.Group, own.Group)
		}
	}
	if b.linkIndex == nil {
		b.linkIndex = map[linkKey]int{}
	}
	schema.Link(attempt, own, t.origin, t.copied, func(on, peer schema.Stream, link schema.Event) {
		key := linkKey{chunkKey{on, instance}, peer}
		index, known := b.linkIndex[key]
		if !known {
			index = len(b.batch.Chunks)
			b.linkIndex[key] = index
			b.batch.Chunks = append(b.batch.Chunks, schema.Chunk{Stream: on, Instance: instance, Peer: peer, Imported: b.fromFile})
		}
		b.batch.Chunks[index].Events = append(b.batch.Chunks[index].Events, link)
	})
}

package otlp

import (
	"cmp"
	"math"

	"github.com/commitaudit/commitaudit/schema"
)

// spanStream is a stream as spans name it, so its group may be empty.
type spanStream struct {
	schema.Stream
	// chunk is where its events go while builder.resources equals resource.
	chunk, resource int
}

var nameFields = [...]field{fieldCluster, fieldGroup, fieldTopic}

// streamTable numbers the streams of one request.
type streamTable struct {
	streams []spanStream
	// names holds each cluster, group and topic as spans spell them.
	names     [][len(nameFields)]string
	nameIndex map[string]int
	// last indexes the names of the last span, which the next one most likely shares.
	last int
	// streamIndex is keyed by the index of the names, and below it the partition.
	streamIndex map[uint64]int
	key         []byte
}

func (t *streamTable) forgetStreams() {
	clear(t.nameIndex)
	clear(t.streamIndex)
	t.streams, t.names, t.last = t.streams[:0], t.names[:0], 0
}

// internStream finds the span's stream, and allocates only for new names.
func (t *streamTable) internStream(s *span) (int, error) {
	if !t.repeatsNames(s) {
		if err := t.internNames(s); err != nil {
			return 0, err
		}
	}
	partition, err := s.natural(fieldPartition, math.MaxInt32)
	if err != nil {
		return 0, err
	}
	key := uint64(t.last)<<32 | partition
	index, known := t.streamIndex[key]
	if !known {
		index = len(t.streams)
		t.streamIndex[key] = index
		names := &t.names[t.last]
		t.streams = append(t.streams, spanStream{Stream: schema.Stream{
			Cluster: cmp.Or(names[0], schema.DefaultCluster), Group: names[1], Topic: names[2], Partition: int32(partition),
		}})
	}
	return index, nil
}

func (t *streamTable) repeatsNames(s *span) bool {
	if len(t.names) == 0 {
		return false
	}
	names := &t.names[t.last]
	for i, f := range nameFields {
		if string(s.word(f)) != names[i] || s.has(f) && s.values[f].kind != textValue {
			return false
		}
	}
	return true
}

func (t *streamTable) internNames(s *span) (err error) {
	// 0xff ends each name in the key, since valid UTF-8 never holds it.
	const separator = 0xff
	var ends [len(nameFields)]int
	key := t.key[:0]
	for i, f := range nameFields {
		if key, err = s.appendName(key, f); err != nil {
			return err
		}
		ends[i] = len(key)
		key = append(key, separator)
	}
	t.key = key
	if ends[2] == ends[1]+1 {
		return missing(fieldTopic)
	}
	index, known := t.nameIndex[string(key)]
	if !known {
		all := string(key)
		index = len(t.names)
		t.nameIndex[all] = index
		t.names = append(t.names, [...]string{all[:ends[0]], all[ends[0]+1 : ends[1]], all[ends[1]+1 : ends[2]]})
	}
	t.last = index
	return nil
}

package schema

import (
	"encoding/binary"
	"strconv"

	"github.com/cespare/xxhash/v2"
)

// ID is a short key for a stream or an instance. IDs are stored, so Hash never changes.
type ID uint64

// Hash is the ID of a list of names.
func Hash(names ...string) ID {
	text := make([]byte, 0, 256)
	for _, name := range names {
		text = append(binary.AppendUvarint(text, uint64(len(name))), name...)
	}
	return ID(xxhash.Sum64(text))
}

// TraceKey is the ID of a trace.
func TraceKey(trace [16]byte) ID { return ID(xxhash.Sum64(trace[:])) }

// ID is the stream's key.
func (s Stream) ID() ID { return Hash(s.Cluster, s.Group, s.Topic, strconv.Itoa(int(s.Partition))) }

// ID is the instance's key.
func (i Instance) ID() ID { return Hash(i.Service, i.Name, i.Host, i.Run) }

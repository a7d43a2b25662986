package schema

import (
	"encoding/binary"
	"errors"
)

// Attempt is one entry of AttrAttempts: a record that keeps its own times within a span of many.
type Attempt struct {
	Offset uint64
	// Began and Ended are nanoseconds from the span's start.
	Began, Ended int64
	// Key and Operation are hashes, or 0.
	Key, Operation uint64
}

const (
	hasKey = 1 << iota
	hasOperation
)

var errAttempts = errors.New("an entry is cut off or malformed")

// AppendAttempt packs next after previous, which is zero for the first: a byte of presence bits, the zigzag varints
// of its offset and its end less previous's, the varint of its duration, then any key and operation, little-endian.
func AppendAttempt(packed []byte, previous, next Attempt) []byte {
	at := len(packed)
	packed = binary.AppendVarint(append(packed, 0), int64(next.Offset-previous.Offset))
	packed = binary.AppendVarint(packed, next.Ended-previous.Ended)
	packed = binary.AppendUvarint(packed, uint64(next.Ended-next.Began))
	if next.Key != 0 {
		packed[at] |= hasKey
		packed = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint32(packed, uint32(next.Key)), uint16(next.Key>>32))
	}
	if next.Operation != 0 {
		packed[at] |= hasOperation
		packed = binary.LittleEndian.AppendUint64(packed, next.Operation)
	}
	return packed
}

// NextAttempt undoes AppendAttempt. The caller checks the offset and the times against their bounds.
func NextAttempt(packed []byte, previous Attempt) (next Attempt, rest []byte, err error) {
	if len(packed) == 0 || packed[0] > hasKey|hasOperation {
		return next, nil, errAttempts
	}
	has, rest := packed[0], packed[1:]
	var numbers [3]uint64
	for i := range numbers {
		number, n := binary.Uvarint(rest)
		if n <= 0 {
			return next, nil, errAttempts
		}
		numbers[i], rest = number, rest[n:]
	}
	signed := func(zigzag uint64) int64 { return int64(zigzag>>1) ^ -int64(zigzag&1) }
	next.Offset, next.Ended = previous.Offset+uint64(signed(numbers[0])), previous.Ended+signed(numbers[1])
	next.Began = next.Ended - int64(numbers[2])
	if len(rest) < int(has&hasKey)*keyBytes+int(has/hasOperation)*8 {
		return next, nil, errAttempts
	}
	if has&hasKey != 0 {
		next.Key, rest = uint64(binary.LittleEndian.Uint32(rest))|uint64(binary.LittleEndian.Uint16(rest[4:]))<<32, rest[keyBytes:]
	}
	if has&hasOperation != 0 {
		next.Operation, rest = binary.LittleEndian.Uint64(rest), rest[8:]
	}
	return next, rest, nil
}

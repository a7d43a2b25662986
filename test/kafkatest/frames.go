package kafkatest

import (
	"encoding/binary"
	"io"
	"iter"
)

// Frames yields a connection's requests or answers, each with its length, until it closes.
func Frames(from io.Reader) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for {
			frame := make([]byte, 4)
			if _, err := io.ReadFull(from, frame); err != nil {
				return
			}
			frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
			if _, err := io.ReadFull(from, frame[4:]); err != nil || !yield(frame) {
				return
			}
		}
	}
}

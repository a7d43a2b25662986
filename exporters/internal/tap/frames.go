package tap

import "encoding/binary"

// frames follows one direction of a Kafka connection: messages that each start
// with their length. It copies only the ones that are wanted.
type frames struct {
	// wanted is given a message's first four bytes: a request's key and version,
	// or a response's correlation id.
	wanted func(lead uint32) bool
	found  func(message []byte)

	buffer  []byte // the length, then the lead, then the rest if wanted
	missing int    // bytes of the message that are still to come
	judged  bool   // wanted has been asked
	skip    bool
}

const lengthSize, leadSize = 4, 4

func (f *frames) feed(data []byte) {
	for len(data) > 0 {
		if len(f.buffer) < lengthSize {
			n := min(lengthSize-len(f.buffer), len(data))
			f.buffer, data = append(f.buffer, data[:n]...), data[n:]
			if len(f.buffer) < lengthSize {
				return
			}
			f.missing = int(binary.BigEndian.Uint32(f.buffer) &^ (1 << 31))
		}
		n := min(f.missing, len(data))
		if !f.judged {
			n = min(n, lengthSize+leadSize-len(f.buffer))
		}
		if !f.skip {
			f.buffer = append(f.buffer, data[:n]...)
		}
		f.missing, data = f.missing-n, data[n:]
		if !f.judged && len(f.buffer) == lengthSize+leadSize {
			f.judged, f.skip = true, !f.wanted(binary.BigEndian.Uint32(f.buffer[lengthSize:]))
		}
		if f.missing == 0 {
			f.finish()
		}
	}
}

func (f *frames) finish() {
	if f.judged && !f.skip {
		f.found(f.buffer[lengthSize:])
		f.buffer = nil // It may be large, and what was decoded from it may point into it.
	}
	f.buffer, f.judged, f.skip = f.buffer[:0], false, false
}
